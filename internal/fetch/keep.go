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
func (j *Job) keep(response *backend.Response, held holdings, delay time.Duration) Result {
	switch {
	case response.Spilled != "":
		return Result{Reply: reply.Reply{Status: cachestatus.Status{Detail: response.Spilled}}}
	case response.CutShort():
		return passing(response, cachestatus.CutShort)
	case response.Err != nil || response.Status == 0:
		return passing(response, cachestatus.Failed)
	}
	now := j.Store.Clock(j.Now())
	terms, reason := j.Rules.Admit(&policy.Response{
		Status: response.Status, Header: response.Header, Body: j.plainBody(response),
		Received: now, Delay: delay, Credentialed: j.Credentialed,
	})
	if reason != "" {
		return passing(response, reason)
	}
	entry, own, reason := j.entryOf(response, terms, now)
	if reason == "" {
		entry, reason = j.commit(entry, held)
	}
	if reason != "" {
		return passing(response, reason)
	}
	if response.Trailer != nil { // this client gets the stripped ones too
		fetched := *entry
		fetched.Trailer, entry = store.FieldsOf(response.Trailer), &fetched
	}
	return Result{Reply: reply.Reply{
		Entry: entry, Own: own, Status: cachestatus.Status{Stored: true},
		Cached: true, Age: terms.InitialAge, Lifetime: j.Rules.Lifetime(terms, now),
	}}
}

// entryOf separates what is stored from the fields that only the fetching client gets.
func (j *Job) entryOf(response *backend.Response, terms policy.Terms, now time.Time) (_ *store.Entry, own store.Fields, _ cachestatus.Detail) {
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
	if j.BodyOnly {
		entry.Vary = nil
		return entry, nil, ""
	}
	if response.Header["Date"] == nil { // RFC 9110 section 6.6.1
		response.Header["Date"] = []string{now.UTC().Format(http.TimeFormat)}
	}
	for _, field := range store.FieldsOf(response.Header) {
		switch {
		case field.Name == "Etag", field.Name == "Content-Length", field.Name == "Age", policy.HopByHop(field.Name, response.Header):
		case j.stripped(field.Name):
			own = append(own, field)
		default:
			entry.Header = append(entry.Header, field)
		}
	}
	for _, field := range store.FieldsOf(response.Trailer) {
		if !j.stripped(field.Name) {
			entry.Trailer = append(entry.Trailer, field)
		}
	}
	if j.Parts == nil && policy.Transformable(response.Header) {
		entry.Encodings = reply.Compress(entry.Body, j.Encode)
	}
	return entry, own, ""
}

func (j *Job) stripped(name string) bool {
	name = strings.ToLower(name)
	return perRequest.Match(name) || j.Strip.Match(name)
}

// commit stores the entry, or its parts. It returns the entry with the body and tag that later hits will have.
func (j *Job) commit(entry *store.Entry, held holdings) (*store.Entry, cachestatus.Detail) {
	parts, seen := []*store.Entry{entry}, entry
	if j.Parts != nil {
		var ok bool
		if parts, ok = j.Parts.Split(entry); !ok {
			return nil, cachestatus.Rows
		}
		joined, _ := j.Parts.Join(parts)
		seen = reply.WithBody(entry, joined.Body)
		// One part can change without the other, so no date may answer a later If-Modified-Since.
		seen.Header = slices.DeleteFunc(seen.Header, func(f store.Field) bool { return f.Name == "Last-Modified" || f.Name == "Date" })
	}
	if j.Unchanged != nil && !j.Unchanged() {
		return nil, cachestatus.SessionChanged
	}
	reason, stored := cachestatus.Busy, false
	// The first part goes last, so that those who wait for it find the others.
	for i := len(held) - 1; i >= 0; i-- {
		if held[i].Lease == nil {
			continue
		}
		if err := held[i].Lease.Commit(j.Rules.Retention(entry.Terms), j.writesOf(parts[i], held[i].base)...); err != nil {
			reason = j.explain(err)
		} else {
			stored = true
		}
	}
	if !stored {
		return nil, reason
	}
	j.Changes.Saw(held[0].slot.Variant, seen.ETag, j.Now())
	return seen, ""
}

// writesOf puts a response with Vary behind a signpost, at the place that the request's own headers select.
func (j *Job) writesOf(entry *store.Entry, base keys.Variant) []store.Write {
	if entry.Vary == nil {
		return []store.Write{{Variant: base, Entry: entry}}
	}
	return []store.Write{
		{Variant: base, Entry: &store.Entry{Vary: entry.Vary}},
		{Variant: base.Varying(entry.Vary, j.Request.Header), Entry: entry},
	}
}
