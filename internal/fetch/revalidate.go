package fetch

import (
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// decisiveFields say for whom and how long a response is stored, and what
// purges it. A 304 need not repeat them, so the entry has to hold them.
var decisiveFields = []string{"cache-control", "cdn-cache-control", "expires", "vary", "cache-groups", "surrogate-key"}

// askOrRevalidate gets the current response, by way of a 304 if the backend can confirm the one that is held.
func (j *Job) askOrRevalidate(held holdings, call backend.Call) *backend.Response {
	if !j.revalidates(&held[0]) {
		return j.ask(nil, call)
	}
	entry, retry := held[0].Entry, *j
	retry.Request = backend.Again(j.Request.Context(), j.Request, j.Body) // before the first call leaves its marks
	response := j.ask(entry, call)
	switch {
	case response.Status != http.StatusNotModified || response.Err != nil || response.Streamed:
	case entry.MadeETag || policy.Confirms(response.Header, entry.ETag):
		freshen(response, entry)
	default:
		return retry.ask(nil, call)
	}
	return response
}

// revalidates is false for a purged entry: the write may fall within the second of its Last-Modified.
func (j *Job) revalidates(h *holding) bool {
	return h.Entry != nil && h.Entry.Terms.Validator && !h.Soft && j.Request.Method != http.MethodPost &&
		j.Parts == nil && !j.BodyOnly && !slices.ContainsFunc(decisiveFields, j.Strip.Match)
}

// freshen turns a 304 into the response that it confirms.
func freshen(response *backend.Response, entry *store.Entry) {
	header := entry.Header.Map()
	if !entry.MadeETag {
		header["Etag"] = []string{entry.ETag}
	}
	response.Status, response.Header, response.Body = entry.Status, policy.Freshened(header, response.Header), entry.Body
	if entry.Trailer != nil {
		response.Trailer = entry.Trailer.Map()
	}
}
