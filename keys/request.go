package keys

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/jsonpath"
)

// Request is all that placeholders can read. Fields that do not apply stay nil.
type Request struct {
	HTTP     *http.Request
	Replacer *caddy.Replacer

	// PathNames and PathValues are the params of the pattern that matched.
	PathNames, PathValues []string

	Session        *Document
	Response       *Document
	ResponseHeader http.Header
	Message        *Document // an event, or an item of a prefetch list

	gates    map[string]*Document
	frozen   map[string]Value // Caddy's placeholders, by name
	rawBody  []byte
	body     *Document
	bodyRead bool // body is the parsed form of rawBody
}

// SetGate gives the answer of a gate that has passed.
func (r *Request) SetGate(name string, answer *Document) {
	if r.gates == nil {
		r.gates = map[string]*Document{}
	}
	r.gates[name] = answer
}

// Freeze keeps the request as it is now, with those of Caddy's placeholders that the
// sources read: the next handlers rewrite it in place.
func (r *Request) Freeze(sources []Source) {
	r.HTTP, r.frozen = r.HTTP.Clone(r.HTTP.Context()), map[string]Value{}
	for _, s := range sources {
		if s.kind == FromCaddy {
			r.frozen[s.name] = r.Value(&s)
		}
	}
}

// SetBody gives the request's whole body.
func (r *Request) SetBody(data []byte) { r.rawBody, r.body, r.bodyRead = data, nil, false }

// SetBodyUnknown says that the body was too large or could not be read.
func (r *Request) SetBodyUnknown() { r.rawBody, r.body, r.bodyRead = nil, UnknownDocument(), true }

func (r *Request) bodyDocument() *Document {
	if !r.bodyRead {
		r.body, r.bodyRead = bodyDocument(r.HTTP.Header.Get("Content-Type"), r.rawBody), true
	}
	return r.body
}

func (r *Request) bodyMember(path jsonpath.Path) Value {
	body := r.bodyDocument()
	value := body.Member(path...)
	if value.State == Missing && body.IsObject() && path.Miscased(body.json) {
		return Value{State: Ambiguous}
	}
	return value
}

// Value reads a source. What a client sent is never expanded again.
func (r *Request) Value(s *Source) Value {
	switch s.kind {
	case FromLiteral:
		return Text(s.name)
	case FromParam:
		if i := slices.Index(r.PathNames, s.name); i >= 0 {
			return Text(r.PathValues[i])
		}
	case FromQuery:
		return queryValue(r.HTTP.URL.RawQuery, s.name)
	case FromHeader:
		if s.name == "Host" { // net/http moves it out of the header
			return Text(r.HTTP.Host)
		}
		return oneOf(r.HTTP.Header[s.name])
	case FromCookie:
		return Cookie(r.HTTP.Header, s.name)
	case FromCaddy:
		if value, ok := r.frozen[s.name]; ok {
			return value
		}
		text, _ := r.Replacer.GetString(s.name)
		return Text(text)
	case FromBody:
		return r.bodyMember(s.path)
	case FromSession:
		return r.Session.Member(s.path...)
	case FromGate:
		return r.gates[s.name].Member(s.path...)
	case FromResponse:
		return r.Response.Member(s.path...)
	case FromResponseHeader:
		return oneOf(r.ResponseHeader[s.name])
	case FromEvent, FromItem:
		return r.Message.Member(s.path...)
	}
	return Value{}
}

// pair is one name=value of a query or form: the name decoded, and the whole as sent.
type pair struct{ name, raw string }

func nextPair(query string) (p pair, rest string) {
	p.raw, rest, _ = strings.Cut(query, "&")
	p.name, _, _ = strings.Cut(p.raw, "=")
	if decoded, err := url.QueryUnescape(p.name); err == nil {
		p.name = decoded
	}
	return p, rest
}

func queryValue(query, name string) (value Value) {
	seen := false
	for query != "" {
		var p pair
		p, query = nextPair(query)
		if strings.Contains(p.raw, ";") && (p.name == name || behindSemicolon(p.raw, name)) {
			return Value{State: Ambiguous}
		}
		if p.name != name {
			continue
		}
		_, raw, _ := strings.Cut(p.raw, "=")
		text, err := url.QueryUnescape(raw)
		if seen || err != nil {
			return Value{State: Ambiguous}
		}
		seen, value = true, Text(text)
	}
	return value
}

// behindSemicolon finds a name as a backend would that splits there too. Others drop the whole pair.
func behindSemicolon(raw, name string) bool {
	for part := range strings.SplitSeq(raw, ";") {
		if p, _ := nextPair(part); p.name == name {
			return true
		}
	}
	return false
}

// cookies yields each cookie as sent. net/http's parser drops those that it
// finds malformed, which a backend may still accept.
func cookies(header http.Header) func(yield func(name, value string) bool) {
	return func(yield func(name, value string) bool) {
		for _, line := range header["Cookie"] {
			for cookie := range strings.SplitSeq(line, ";") {
				name, value, _ := strings.Cut(cookie, "=")
				name, value = strings.Trim(name, " \t"), strings.Trim(value, " \t")
				if (name != "" || value != "") && !yield(name, value) {
					return
				}
			}
		}
	}
}

// Cookie reads one cookie. It is ambiguous if its name occurs twice, in any letter case.
func Cookie(header http.Header, name string) (value Value) {
	alike := 0
	for cookie, text := range cookies(header) {
		if strings.EqualFold(cookie, name) {
			alike++
		}
		if cookie == name {
			value = Text(text)
		}
	}
	if alike > 1 {
		return Value{State: Ambiguous}
	}
	return value
}

var overrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// MethodOverrides lists the methods that headers ask the backend to use instead.
func MethodOverrides(header http.Header) (methods []string) {
	for _, name := range overrideHeaders {
		for _, method := range header[name] {
			methods = append(methods, strings.ToUpper(method))
		}
	}
	return methods
}

// Misleading reports whether the backend may act on another request than the one that we see.
func Misleading(header http.Header) bool {
	return HidesHeaders(header) || MethodOverrides(header) != nil
}

// HidesHeaders reports whether Connection names headers, which a proxy drops after we have read them.
func HidesHeaders(header http.Header) bool {
	for _, line := range header["Connection"] {
		for option := range strings.SplitSeq(line, ",") {
			if !slices.ContainsFunc(plainConnectionOptions, func(plain string) bool { return strings.EqualFold(plain, strings.TrimSpace(option)) }) {
				return true
			}
		}
	}
	return false
}

var plainConnectionOptions = []string{"keep-alive", "close", "upgrade", "te", "http2-settings", ""}
