package keys

import (
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
)

// Request is all that placeholders can read. Fields that do not apply stay nil.
type Request struct {
	HTTP     *http.Request
	Replacer *caddy.Replacer
	// Replaced, if set, is the request that the Replacer reads.
	Replaced *http.Request

	// PathNames and PathValues are the params of the pattern that matched.
	PathNames, PathValues []string

	Session        *Document
	Claims         *Document // of a verified token
	Purpose        Variant   // a digest of what that token is for
	Response       *Document
	ResponseHeader http.Header
	Message        *Document                               // an event, or an item of a prefetch list
	Row            interface{ Value(column string) Value } // of a changed table

	gates    map[string]*Document
	frozen   map[string]Value // Caddy's placeholders, by name
	rawBody  []byte
	body     *Document
	bodyRead bool // body is the parsed form of rawBody
	// bodyOpaque says that rawBody is as it was sent, and counts byte for byte.
	bodyOpaque bool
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
	r.HTTP = r.HTTP.Clone(r.HTTP.Context())
	r.frozen = map[string]Value{}
	for _, s := range sources {
		if s.kind == FromCaddy {
			r.frozen[s.name] = r.Value(&s)
		}
	}
}

// replace reads one of Caddy's placeholders. The Replacer allocates for each, so those in the
// key of a catch-all are read from the request.
func (r *Request) replace(name string) string {
	if r.Replaced != nil {
		switch name {
		case "http.request.hostport":
			return r.Replaced.Host
		case "http.request.uri.path":
			return r.Replaced.URL.Path
		case "http.request.uri.query":
			return r.Replaced.URL.RawQuery
		}
	}
	text, _ := r.Replacer.GetString(name)
	return text
}

// SetBody gives the request's whole body.
func (r *Request) SetBody(data []byte) {
	r.rawBody = data
	r.body = nil
	r.bodyRead = false
	r.bodyOpaque = false
}

// SetBodyUnknown says that the body was too large or could not be read.
func (r *Request) SetBodyUnknown() {
	r.rawBody = nil
	r.body = UnknownDocument()
	r.bodyRead = true
}

// SetOpaqueBody gives a whole body that nothing reads. It is neither decoded nor parsed.
func (r *Request) SetOpaqueBody(data []byte) {
	r.SetBodyUnknown()
	r.rawBody = data
	r.bodyOpaque = true
}

// Body returns what SetBody gave.
func (r *Request) Body() []byte {
	if r.bodyOpaque {
		return nil
	}
	return r.rawBody
}

func (r *Request) bodyDocument() *Document {
	if !r.bodyRead {
		r.body = bodyDocument(r.HTTP.Header.Get("Content-Type"), r.rawBody)
		r.bodyRead = true
	}
	return r.body
}

func (r *Request) bodyMember(path jsonpath.Path) Value {
	body := r.bodyDocument()
	value := body.at(path)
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
		return Text(r.replace(s.name))
	case FromBody:
		return r.bodyMember(s.path)
	case FromSession:
		return r.Session.at(s.path)
	case FromJWT:
		return r.Claims.at(s.path)
	case FromGate:
		return r.gates[s.name].at(s.path)
	case FromResponse:
		return r.Response.at(s.path)
	case FromResponseHeader:
		return oneOf(r.ResponseHeader[s.name])
	case FromEvent, FromItem:
		return r.Message.at(s.path)
	case FromRow:
		return r.Row.Value(s.name)
	}
	return Value{}
}
