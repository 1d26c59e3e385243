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

// narrowing names the aspect whose value is Query.Narrowing. No header can have that name.
const narrowing = "(narrowing)"

// aspect is a request header that backends vary by without saying so in Vary.
//
// The first response is stored at the request's variant, as if nothing varied. A request that it
// does not suit looks at a second variant, which also covers that request's value of the header.
type aspect struct {
	name string
	// normalize, if set, reduces a value to the part that matters.
	normalize func(value string) string
	// shows reports whether an entry's own response header proves that it is right for a value. Otherwise the entry
	// serves only the value that fetched it, which noteAsker records.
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
	{name: narrowing, shows: showsNone},
}

func (a *aspect) valueIn(q *Query) string {
	if a.name == narrowing {
		return q.Narrowing
	}
	value := strings.Join(q.Request.Header[a.name], ",")
	if value == "" || a.normalize == nil {
		return value
	}
	return a.normalize(value)
}

// narrow returns the variant for the requests that have the same value of this header as the given one.
func (a *aspect) narrow(variant keys.Variant, q *Query) keys.Variant {
	if a.normalize == nil && a.name != narrowing {
		return variant.With(a.name).Varying([]string{a.name}, q.Request.Header)
	}
	return variant.With(a.name, a.valueIn(q))
}

func (a *aspect) suits(entry *store.Entry, q *Query) bool {
	if a.shows(entry, a.name, a.valueIn(q)) || slices.Contains(entry.Vary, a.name) {
		return true
	}
	asked, noted := valueOf(entry.Asked, a.name)
	if !noted {
		return false
	}
	digest := a.narrow(keys.Variant{}, q)
	return asked == string(digest[:digestBytes])
}

// unsuited returns a request header whose value rules this entry out for this request, or nil if the entry may serve
// it.
func (q *Query) unsuited(entry *store.Entry) *aspect {
	if entry == nil || entry.IsSignpost() || entry.Prefetched || q.BodyOnly {
		return nil
	}
	for i := range aspects {
		a := &aspects[i]
		if !a.suits(entry, q) && (q.Coverage == nil || !q.Coverage.CoversHeader(a.name)) {
			return a
		}
	}
	return nil
}

// noteAsker records in an entry the digests of the request's aspects, so that it serves later requests with the same
// values.
func (q *Query) noteAsker(entry *store.Entry) {
	entry.Prefetched = q.Prefetch
	for range aspects {
		a := q.unsuited(entry)
		if a == nil {
			return
		}
		digest := a.narrow(keys.Variant{}, q)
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

// showsNone is for a header whose effect cannot be seen in a response. The entry suits only if neither this request
// nor the one that fetched it had the header.
func showsNone(entry *store.Entry, name, value string) bool {
	return value == "" && !has(entry.Asked, name)
}

// showsNoPreference is showsNone for Prefer. Entries of the first release did not record their request, so it also
// looks for Preference-Applied.
func showsNoPreference(entry *store.Entry, name, value string) bool {
	return showsNone(entry, name, value) && !has(entry.Header, "Preference-Applied")
}

func showsNoLanguage(entry *store.Entry, _, _ string) bool {
	return !has(entry.Header, "Content-Language")
}

// showsOrigin reports whether an entry's CORS fields are right for an origin. An entry without
// Access-Control-Allow-Origin is right only for a request without Origin.
func showsOrigin(entry *store.Entry, _, origin string) bool {
	allowed, _ := valueOf(entry.Header, "Access-Control-Allow-Origin")
	if allowed == "*" {
		// Browsers refuse "*" with credentials, so a backend that allows them echoes the request's origin instead.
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
