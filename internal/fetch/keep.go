package fetch

import (
	"bytes"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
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

// keep stores a response if it may be, and makes the reply to the request that fetched it.
func (r *Read) keep(response *backend.Response, states slotStates, delay time.Duration) Result {
	switch {
	case response.Spilled != "":
		return passOn(cachestatus.Status{Detail: response.Spilled})
	case response.CutShort():
		return notStored(response, cachestatus.CutShort)
	case response.Err != nil || response.Status == 0:
		return notStored(response, cachestatus.Failed)
	}
	now := r.Store.Clock(r.Now())
	terms, reason := r.Rules.Admit(&policy.Response{
		Status: response.Status, Header: response.Header, Body: r.bodyToTest(response),
		Received: now, Delay: delay, Credentialed: r.Credentialed,
	})
	if reason != "" {
		return notStored(response, reason)
	}
	entry, own, reason := r.entryOf(response, terms, now)
	if reason == "" {
		entry, reason = r.commit(entry, states)
	}
	if reason != "" {
		return notStored(response, reason)
	}
	if response.Trailer != nil { // this client gets the stripped ones too
		fetched := *entry
		fetched.Trailer, entry = store.FieldsOf(response.Trailer), &fetched
	}
	return Result{Kind: Entry, Reply: reply.Reply{
		Entry: entry, Own: own, Status: cachestatus.Status{Stored: true},
		Cached: true, Age: terms.InitialAge, Lifetime: r.Rules.Lifetime(terms, now),
	}}
}

// entryOf separates what is stored from the fields that only the fetching client gets.
func (r *Read) entryOf(response *backend.Response, terms policy.Terms, now time.Time) (_ *store.Entry, own store.Fields, _ cachestatus.Detail) {
	groups, ok := invalidate.NamedGroups(response.Header)
	if !ok {
		return nil, nil, cachestatus.Groups
	}
	entry := &store.Entry{Status: response.Status, Body: response.Body, Terms: terms, Groups: groups, Vary: policy.Vary(response.Header)}
	if cap(entry.Body) > len(entry.Body)+len(entry.Body)/4 {
		entry.Body = bytes.Clone(entry.Body)
	}
	if entry.ETag = response.Header.Get("Etag"); entry.ETag == "" {
		entry.ETag, entry.MadeETag = reply.ETag(entry.Body), true
	}
	if r.BodyOnly {
		entry.Vary = nil
		return entry, nil, ""
	}
	if response.Header["Date"] == nil { // RFC 9110 section 6.6.1
		response.Header["Date"] = []string{now.UTC().Format(http.TimeFormat)}
	}
	for _, field := range store.FieldsOf(response.Header) {
		switch {
		case field.Name == "Etag", field.Name == "Content-Length", field.Name == "Age", policy.HopByHop(field.Name, response.Header):
		case r.stripped(field.Name):
			own = append(own, field)
		default:
			entry.Header = append(entry.Header, field)
		}
	}
	for _, field := range store.FieldsOf(response.Trailer) {
		if !r.stripped(field.Name) {
			entry.Trailer = append(entry.Trailer, field)
		}
	}
	if r.Parts == nil && policy.Transformable(response.Header) {
		entry.Encodings = reply.Compress(entry.Body, r.Encode)
	}
	return entry, own, ""
}

func (r *Read) stripped(name string) bool {
	name = strings.ToLower(name)
	return perRequest.Match(name) || r.Strip.Match(name)
}

// commit stores the entry, or its parts. It returns the entry with the body and tag that later hits will have.
func (r *Read) commit(entry *store.Entry, states slotStates) (*store.Entry, cachestatus.Detail) {
	parts, seen := []*store.Entry{entry}, entry
	if r.Parts != nil {
		var ok bool
		if parts, ok = r.Parts.Split(entry); !ok {
			return nil, cachestatus.Rows
		}
		joined, _ := r.Parts.Join(parts)
		seen = reply.WithBody(entry, joined.Body)
		// One part can change without the other, so no date may answer a later If-Modified-Since.
		seen.Header = slices.DeleteFunc(seen.Header, func(f store.Field) bool { return f.Name == "Last-Modified" || f.Name == "Date" })
	}
	if r.Session != nil && !r.Session.Unchanged() {
		return nil, cachestatus.SessionChanged
	}
	reason, stored := cachestatus.Busy, false
	// The first part goes last, so that those who wait for it find the others.
	for i := len(states) - 1; i >= 0; i-- {
		if states[i].Lease == nil {
			continue
		}
		if err := states[i].Lease.Commit(r.Rules.Retention(entry.Terms), r.writesOf(parts[i], states[i].base)...); err != nil {
			reason = r.detailOf(err)
		} else {
			stored = true
		}
	}
	if !stored {
		return nil, reason
	}
	r.changes.Saw(states[0].slot.Variant, seen.ETag, r.Now())
	return seen, ""
}

// writesOf puts a response with Vary behind a signpost, at the place that the request's own headers select.
func (r *Read) writesOf(entry *store.Entry, base keys.Variant) []store.Write {
	if entry.Vary == nil {
		return []store.Write{{Variant: base, Entry: entry}}
	}
	return []store.Write{
		{Variant: base, Entry: &store.Entry{Vary: entry.Vary}},
		{Variant: base.Varying(entry.Vary, r.Request.Header), Entry: entry},
	}
}
