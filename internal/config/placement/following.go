package placement

import (
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
)

// HasBackend reports whether some handler after the place can answer.
func (p *Place) HasBackend() bool {
	return anyHandler(p.after(), func(h handler) bool { return IsBackend(h.module) })
}

// MissesProxy reports whether the site has a reverse_proxy that answers before the place, and none after it.
func (p *Place) MissesProxy() bool {
	sameSite := slices.DeleteFunc(p.before(), func(b branch) bool { return b.terminal })
	return anyHandler(sameSite, handler.isProxy) && !anyHandler(p.after(), handler.isProxy)
}

// LaterAccessRules names the handlers after the place that turn some requests away.
func (p *Place) LaterAccessRules() (words []string) {
	for h := range handlersIn(p.after()) {
		if word := h.accessWord(); word != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

// accessWord is empty for a handler that is no access rule, such as a last respond 404 for all other paths.
func (h guarded) accessWord() string {
	var word, status string
	switch module := h.module.(type) {
	case *caddyhttp.StaticResponse:
		status = string(module.StatusCode)
		word = "respond " + status
		if module.Abort {
			status = "403"
			word = "abort"
		}
	case *caddyhttp.StaticError:
		status = string(module.StatusCode)
		word = strings.TrimSpace("error " + status)
	default:
		return h.authWord()
	}
	isOfClient := func(read string) bool { return read != readsPath && read != readsHost && read != readsMethod }
	refuses := (status == "401" || status == "403") && h.guards != nil
	hides := strings.HasPrefix(status, "4") && slices.ContainsFunc(readsOf(h.guards...), isOfClient)
	if refuses || hides {
		return word
	}
	return ""
}

// HeaderValue is a placeholder that a handler after the directive puts in a header.
type HeaderValue struct {
	// Word is the Caddyfile's: header_up, header_down, request_header or header.
	Word        string
	Placeholder string
}

// LackingHeaderValues lists the request's values that later handlers put in headers, and that a route's variant lacks.
// They do not count by themselves, since most are like the client's address, which few backends answer by.
func (d *Decisions) LackingHeaderValues(r *route.Route) (values []HeaderValue) {
	c := newCover(r, d.defined)
	for h := range handlersIn(slices.Concat(d.after...)) {
		for _, value := range headerValuesOf(h.module) {
			name := value.Placeholder
			_, isSet := d.defined[canonical(name)]
			ofRequest := isSet || strings.HasPrefix(name, "http.")
			if ofRequest && c.gapOfValue(name) == lacking && !slices.Contains(values, value) {
				values = append(values, value)
			}
		}
	}
	return values
}

func headerValuesOf(module any) []HeaderValue {
	switch module := module.(type) {
	case *headers.Handler:
		return slices.Concat(valuesIn("request_header", module.Request), valuesIn("header", module.Response))
	case *reverseproxy.Handler:
		if ops := module.Headers; ops != nil {
			return slices.Concat(valuesIn("header_up", ops.Request), valuesIn("header_down", ops.Response))
		}
	}
	return nil
}

func valuesIn(word string, ops any) (values []HeaderValue) {
	for _, placeholder := range placeholdersIn(ops) {
		values = append(values, HeaderValue{Word: word, Placeholder: placeholder})
	}
	return values
}
