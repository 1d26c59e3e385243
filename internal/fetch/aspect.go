package fetch

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// digestBytes is how much of a value's digest an entry keeps.
const digestBytes = 12

// aspect is a request header that backends vary by without saying so in Vary.
//
// The first response to be stored takes the request's variant, as if nothing varied. A request that
// it does not suit looks on, at that variant narrowed by its own value of the header.
type aspect struct {
	name string
	// normalize, if set, leaves what counts of a value.
	normalize func(value string) string
	// shows reports whether an entry shows by itself that it suits a value.
	// It also suits the value that fetched it, which is noted in it if need be.
	shows func(entry *store.Entry, name, value string) bool
}

var aspects = [...]aspect{
	{name: "Prefer", shows: showsNoPreference},
	{name: "X-Forwarded-Prefix", shows: showsNone},
	{name: "X-Forwarded-Port", shows: showsNone},
	{name: "Forwarded", normalize: forwardedOrigin, shows: showsNone},
	{name: "Origin", shows: showsOrigin},
	{name: "Accept", shows: showsAcceptedType},
	{name: "Accept-Language", shows: showsNoLanguage},
}

func (a *aspect) valueIn(request http.Header) string {
	value := strings.Join(request[a.name], ",")
	if value == "" || a.normalize == nil {
		return value
	}
	return a.normalize(value)
}

// narrow is the variant for requests with the same value as this one.
func (a *aspect) narrow(variant keys.Variant, request http.Header) keys.Variant {
	if a.normalize == nil {
		return variant.With(a.name).Varying([]string{a.name}, request)
	}
	return variant.With(a.name, a.valueIn(request))
}

func (a *aspect) suits(entry *store.Entry, request http.Header) bool {
	if a.shows(entry, a.name, a.valueIn(request)) || slices.Contains(entry.Vary, a.name) {
		return true
	}
	asked, noted := valueOf(entry.Asked, a.name)
	if !noted {
		return false
	}
	digest := a.narrow(keys.Variant{}, request)
	return asked == string(digest[:digestBytes])
}

// unsuited returns an aspect in which an entry is for other clients than this one, if there is any.
func (q *Query) unsuited(entry *store.Entry) *aspect {
	if entry == nil || entry.IsSignpost() || entry.Prefetched || q.BodyOnly {
		return nil
	}
	for i := range aspects {
		a := &aspects[i]
		if !a.suits(entry, q.Request.Header) && (q.Coverage == nil || !q.Coverage.CoversHeader(a.name)) {
			return a
		}
	}
	return nil
}

// noteAsker makes an entry suit the request that fetched it.
func (q *Query) noteAsker(entry *store.Entry) {
	entry.Prefetched = q.Prefetch
	for range aspects {
		a := q.unsuited(entry)
		if a == nil {
			return
		}
		digest := a.narrow(keys.Variant{}, q.Request.Header)
		entry.Asked = append(entry.Asked, store.Field{Name: a.name, Value: string(digest[:digestBytes])})
	}
}

// valueOf is the first line of a field.
func valueOf(fields store.Fields, name string) (value string, found bool) {
	for _, field := range fields {
		if field.Name == name {
			return field.Value, true
		}
	}
	return "", false
}

func has(fields store.Fields, name string) bool {
	_, found := valueOf(fields, name)
	return found
}

// showsNone is for a header that leaves no trace in a response: both requests must lack it.
func showsNone(entry *store.Entry, name, value string) bool {
	return value == "" && !has(entry.Asked, name)
}

// showsNoPreference also knows the answer to a Prefer that the first release stored.
func showsNoPreference(entry *store.Entry, name, value string) bool {
	return showsNone(entry, name, value) && !has(entry.Header, "Preference-Applied")
}

func showsNoLanguage(entry *store.Entry, _, _ string) bool {
	return !has(entry.Header, "Content-Language")
}

// showsOrigin takes a missing Access-Control-Allow-Origin for no more than the answer to one origin, or to none.
func showsOrigin(entry *store.Entry, _, origin string) bool {
	allowed, _ := valueOf(entry.Header, "Access-Control-Allow-Origin")
	if allowed == "*" { // browsers refuse it with credentials, so such a backend names the origin if there is one
		return origin == "" || !has(entry.Header, "Access-Control-Allow-Credentials")
	}
	return allowed == origin
}

func showsAcceptedType(entry *store.Entry, _, accept string) bool {
	if entry.Status == http.StatusNotAcceptable {
		return false
	}
	contentType, _ := valueOf(entry.Header, "Content-Type")
	return accept == "" || contentType == "" || admits(accept, contentType)
}

// forwardedOrigin is the hosts and schemes in a Forwarded field (RFC 7239), without the client's address.
func forwardedOrigin(value string) string {
	var kept []string
	isSeparator := func(r rune) bool { return r == ',' || r == ';' }
	for pair := range strings.FieldsFuncSeq(strings.ToLower(value), isSeparator) {
		name, _, _ := strings.Cut(pair, "=")
		switch strings.TrimSpace(name) {
		case "host", "proto":
			kept = append(kept, strings.TrimSpace(pair))
		}
	}
	return strings.Join(kept, ";")
}
