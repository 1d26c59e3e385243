package fetch

import (
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// decisiveFields say for whom and how long a response is stored, and what purges it. A 304 need not repeat them, so a
// route that strips one cannot revalidate.
var decisiveFields = []string{
	"cache-control", "cdn-cache-control", "expires", "vary", "cache-groups", "surrogate-key",
}

// askOrRevalidate gets the current response, by way of a 304 if the backend can confirm the one that is held.
func (r *Read) askOrRevalidate(states slotStates) *backend.Response {
	if !r.revalidates(&states[0]) {
		return r.ask(states)
	}
	entry := states[0].Entry
	retry := *r
	retry.Request = backend.Again(r.Request.Context(), r.Request, r.Body) // copied now, since a call changes it
	response := r.askWhether(states)
	switch {
	case response.Status != http.StatusNotModified || !response.Whole():
	case entry.MadeETag || policy.Confirms(response.Header, entry.ETag):
		freshen(response, entry)
	default:
		return retry.ask(states)
	}
	return response
}

func (r *Read) revalidates(state *slotState) bool {
	switch {
	case state.Entry == nil || !state.Entry.Terms.Validator:
		return false
	case state.Soft: // Last-Modified counts whole seconds, so it may not show the write that purged the entry
		return false
	case r.Readers != nil: // the read set of a 304 need not cover the body that it confirms
		return false
	case r.Request.Method == http.MethodPost || r.Parts != nil || r.BodyOnly:
		return false
	case slices.ContainsFunc(r.GroupHeaders, r.isStripped):
		return false
	}
	return !slices.ContainsFunc(decisiveFields, r.Strip.Match) && r.showsItsGroups(state.Entry)
}

// showsItsGroups reports whether all of an entry's groups can be read from the entry itself. Those that a hidden
// header named cannot, and a revalidation would lose them.
func (r *Read) showsItsGroups(entry *store.Entry) bool {
	if len(entry.Groups) == 0 {
		return true
	}
	shown, _ := r.groupsOf(&backend.Response{Header: entry.Header.Map(), Body: entry.Body})
	return len(shown) >= len(entry.Groups)
}

// freshen turns a 304 into the response that it confirms.
func freshen(response *backend.Response, entry *store.Entry) {
	header := entry.Header.Map()
	if !entry.MadeETag {
		header["Etag"] = []string{entry.ETag}
	}
	response.Status = entry.Status
	response.Header = policy.Freshened(header, response.Header)
	response.Body = entry.Body
	if entry.Trailer != nil {
		response.Trailer = entry.Trailer.Map()
	}
}
