package placement

import (
	"maps"
	"net/textproto"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// HeaderValue is a placeholder that a handler after the directive puts in a header.
type HeaderValue struct {
	// Word is the Caddyfile's: header_up, header_down, request_header or header.
	Word        string
	Placeholder string
}

// LackingHeaderValues lists the request's values that later handlers put in headers, and that a route's variant lacks.
// They do not count by themselves, since most are like the client's address, which few backends answer by.
func (d *Decisions) LackingHeaderValues(r *route.Route) (values []HeaderValue) {
	c := d.wholeCover(r)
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

// laterHeaders lists the request headers that later handlers set from a value which a route's variant lacks.
// The cache cannot match a Vary that names one, since it sees the request before they are set.
func (d *Decisions) laterHeaders(r *route.Route) (names keys.Globs) {
	c := d.wholeCover(r)
	for h := range handlersIn(slices.Concat(d.after...)) {
		ops := requestOpsOf(h.module)
		if ops == nil {
			continue
		}
		for _, field := range fieldsOf(ops) {
			name := textproto.CanonicalMIMEHeaderKey(field)
			isLacking := func(read string) bool {
				return canonical(read) != headerPrefix+name && c.gapOfValue(read) == lacking
			}
			reads := placeholdersIn([]any{ops.Add[field], ops.Set[field], ops.Replace[field]})
			if slices.ContainsFunc(reads, isLacking) {
				names = append(names, name)
			}
		}
	}
	return names
}

// wholeCover also knows that the route's unknown headers count.
func (d *Decisions) wholeCover(r *route.Route) *cover {
	c := newCover(r, d.defined)
	c.withUnknown = true
	return c
}

func requestOpsOf(module any) *headers.HeaderOps {
	switch module := module.(type) {
	case *headers.Handler:
		return module.Request
	case *reverseproxy.Handler:
		if module.Headers != nil {
			return module.Headers.Request
		}
	}
	return nil
}

func fieldsOf(ops *headers.HeaderOps) []string {
	fields := slices.Collect(maps.Keys(ops.Add))
	fields = slices.AppendSeq(fields, maps.Keys(ops.Set))
	return slices.AppendSeq(fields, maps.Keys(ops.Replace))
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
