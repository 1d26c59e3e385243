package fetch

import (
	"net/http"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// slowestBody is how long a body may stream and still be stored.
const slowestBody = 2 * time.Minute

// slowFill stores a body that has streamed to its client. Such a body may never
// end, so it moves to a lease beside the slot's own, for which nobody waits.
type slowFill struct {
	*Job
	held  holdings
	began time.Time

	lease    store.Lease
	header   http.Header // without what the client's copy gains
	deadline *time.Timer
}

// takeOver reports whether the body is worth collecting.
func (s *slowFill) takeOver(response *backend.Response) bool {
	h := &s.held[0]
	groups, ok := invalidate.NamedGroups(response.Header)
	if !ok || h.Lease == nil || s.Parts != nil || !s.promising(response) {
		return false
	}
	beside := h.slot
	beside.Variant = h.slot.Variant.With("slow")
	found, err := s.Store.Lookup(&beside, 0)
	if err != nil || found.Lease == nil {
		return false
	}
	// The old lease commits only if no purge has come since the fetch began, and the new one sees any from here on.
	if h.Lease.Commit(blankLife, store.Write{Variant: beside.Variant, Entry: &store.Entry{Groups: groups}}) != nil {
		found.Lease.Release()
		return false
	}
	h.Lease, s.lease, s.header = nil, found.Lease, response.Header.Clone()
	s.deadline = time.AfterFunc(slowestBody, s.lease.Release)
	return true
}

// promising judges a response by its header alone.
func (s *slowFill) promising(response *backend.Response) bool {
	rules := s.Rules
	rules.StoreIf = nil
	_, reason := rules.Admit(&policy.Response{
		Status: response.Status, Header: response.Header, Received: s.Store.Clock(s.Now()), Credentialed: s.Credentialed,
	})
	return reason == ""
}

// land stores the body, if all of it came.
func (s *slowFill) land(streamed *backend.Response) {
	if streamed.Collected {
		whole := &backend.Response{Status: streamed.Status, Header: s.header, Body: streamed.Body, Trailer: streamed.Trailer}
		s.keep(whole, holdings{{Found: store.Found{Lease: s.lease}, slot: s.held[0].slot, base: s.held[0].base}}, time.Since(s.began))
	}
}

func (s *slowFill) release() {
	if s.lease != nil {
		s.deadline.Stop()
		s.lease.Release()
	}
}
