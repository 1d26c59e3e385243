package fetch

import (
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// handsOutSession reports whether a response gives its client a token that the client did not have. Like a cookie,
// that token is for this client alone, and the next one needs its own.
func (r *Read) handsOutSession(header http.Header) bool {
	if r.Coverage == nil { // a gate replays no header
		return false
	}
	isNew := func(value string) bool {
		sent, _ := r.Coverage.Sent(r.Request, value)
		return value != "" && !sent
	}
	for name, values := range header {
		if keys.NamesASession(name) && !r.isStripped(name) && slices.ContainsFunc(values, isNew) {
			return true
		}
	}
	return false
}

// isOwnToken reports whether a field repeats a token that other requests for the same variant need not have sent.
func (r *Read) isOwnToken(field store.Field) bool {
	if r.Coverage == nil || field.Value == "" || !keys.NamesASession(field.Name) {
		return false
	}
	_, inVariant := r.Coverage.Sent(r.Request, field.Value)
	return !inVariant || r.Prefetch
}
