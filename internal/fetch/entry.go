package fetch

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// perRequest are fields about one exchange, which a hit would repeat falsely or leak.
var perRequest = keys.Globs{
	"set-cookie", "set-cookie2", "authentication-info",
	"*request-id", "*requestid", "*correlation-id", "trace*", "*-trace*", "b3", "x-b3-*", "server-timing",
	"*ratelimit*", "*rate-limit*",
}

// madeAnew are the fields that each reply works out for itself.
var madeAnew = []string{"Etag", "Content-Length", "Age"}

// entryOf separates what is stored from the fields that only the fetching client gets.
func (r *Read) entryOf(response *backend.Response, now time.Time) (entry *store.Entry, own store.Fields) {
	entry = &store.Entry{Status: response.Status, Body: trimmed(response.Body), ETag: response.Header.Get("Etag")}
	if entry.ETag == "" {
		entry.ETag = reply.ETag(entry.Body)
		entry.MadeETag = true
	}
	if r.BodyOnly {
		return entry, nil
	}
	if response.Header["Date"] == nil { // RFC 9110 section 6.6.1
		response.Header["Date"] = []string{now.UTC().Format(http.TimeFormat)}
	}
	entry.Vary = policy.Vary(response.Said())
	entry.Header, own = r.divideHeader(response.Header)
	entry.Trailer = slices.DeleteFunc(store.FieldsOf(response.Trailer), r.isForFetcherOnly)
	if len(entry.Trailer) == 0 {
		entry.Trailer = nil
	}
	if r.Parts == nil {
		entry.Encodings = reply.Compress(entry.Body, r.codingsOf(response))
	}
	return entry, own
}

// trimmed gives up the spare capacity of a body, if there is much.
func trimmed(body []byte) []byte {
	if cap(body) > len(body)+len(body)/4 {
		return bytes.Clone(body)
	}
	return body
}

func (r *Read) divideHeader(header http.Header) (stored, own store.Fields) {
	for _, field := range store.FieldsOf(header) {
		switch {
		case slices.Contains(madeAnew, field.Name), policy.HopByHop(field.Name, header):
		case r.isForFetcherOnly(field):
			own = append(own, field)
		default:
			stored = append(stored, field)
		}
	}
	return stored, own
}

func (r *Read) isForFetcherOnly(field store.Field) bool {
	return r.isStripped(field.Name) || r.isOwnToken(field)
}

func (r *Read) isStripped(name string) bool {
	name = strings.ToLower(name)
	return perRequest.Match(name) || r.Strip.Match(name)
}

// groupsOf lists the marks of a response's groups. It reports false if it cannot tell them all.
func (r *Read) groupsOf(response *backend.Response) ([]string, bool) {
	groups, known := invalidate.NamedGroups(response.Said(), r.GroupHeaders)
	if !known {
		return nil, false
	}
	if r.Tagger != nil {
		groups = append(groups, r.Tagger.Groups(r.plainBody(response))...)
	}
	groups = append(groups, r.readSetOf(response)...)
	slices.Sort(groups)
	return slices.Compact(groups), true
}
