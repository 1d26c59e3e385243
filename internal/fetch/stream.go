package fetch

import (
	"net/http"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// slowestBody is how long a body may stream and still be stored.
const slowestBody = 2 * time.Minute

// streams reports whether a response that has spilled should be streamed to the client, rather than dropped.
func (r *Read) streams(response *backend.Response, states slotStates) bool {
	switch {
	case response.Spilled == "" || r.Client == nil:
		return false
	case response.Status >= http.StatusInternalServerError && r.servesOnError(states):
		return false
	case r.NeedsWhole:
		return response.Status >= http.StatusMultipleChoices
	}
	// The backend can answer a HEAD, a range or a condition with less.
	large := response.Spilled == cachestatus.TooLarge || response.Spilled == cachestatus.Buffers
	needsLess := r.Request.Method == http.MethodHead || large && r.mayAskTwice()
	return !needsLess
}

// stream is the state of a fill whose response goes to its client while it arrives.
type stream struct {
	read  *Read // nil if the request bypasses
	began time.Time

	// These are set if the body is stored once it has come.
	state    slotState
	header   http.Header // as the backend sent it, without our Cache-Status
	deadline *time.Timer
}

// startStream frees the fill's waiters to ask for themselves.
func (r *Read) startStream(response *backend.Response, states slotStates, began time.Time) Result {
	s := &stream{read: r, began: began}
	if response.Slow && r.Parts == nil && r.Tagger == nil && r.mayAdmit(response) {
		s.takeOver(&states[0], response)
	}
	if s.state.Lease == nil {
		r.learn(states, response, response.Spilled)
	}
	r.retire(states, response)
	status := cachestatus.Status{Forward: forwardOf(states, response.Spilled), Detail: response.Spilled}
	return Result{Kind: Stream, Reply: reply.Reply{Status: status}, response: response, stream: s}
}

// takeOver moves the fill to a lease beside the slot's own. The body may never end, so nobody waits for that one.
func (s *stream) takeOver(state *slotState, response *backend.Response) {
	groups, ok := s.read.groupsOf(response)
	if !ok || state.Lease == nil {
		return
	}
	beside := state.slot
	beside.Variant = state.slot.Variant.With("slow")
	found, err := s.read.Store.Lookup(&beside, 0)
	if err != nil || found.Lease == nil {
		return
	}
	// The old lease commits only if no purge has come since the fetch began, and the new one sees any from here on.
	blank := store.Put{Variant: beside.Variant, Entry: &store.Entry{Groups: groups}}
	if state.Lease.Commit(blankLife, blank) != nil {
		found.Lease.Release()
		return
	}
	state.Lease = nil
	s.state = slotState{Found: store.Found{Lease: found.Lease}, slot: state.slot, base: state.base}
	s.header = response.Header.Clone()
	s.deadline = time.AfterFunc(slowestBody, found.Lease.Release)
}

// run streams the response, and stores its body if all of it came.
func (s *stream) run(response *backend.Response) {
	defer s.release()
	response.Stream(s.state.Lease != nil)
	if s.read == nil {
		return
	}
	took := time.Since(s.began)
	s.read.fillSeconds.Observe(took.Seconds())
	if response.Collected {
		whole := &backend.Response{
			Status:  response.Status,
			Header:  s.header,
			Body:    response.Body,
			Trailer: response.Trailer,
			Hidden:  response.Hidden,
		}
		s.read.decode(whole)
		s.read.keep(whole, slotStates{s.state}, took)
	}
}

func (s *stream) release() {
	if s.state.Lease != nil {
		s.deadline.Stop()
		s.state.release()
	}
}
