package fetch

import (
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// slowestBody is how long a body may stream and still be stored.
const slowestBody = 2 * time.Minute

// documentTypes are the endings of the media types whose body is one document, and so has an end.
var documentTypes = []string{"/json", "+json", "/html", "/xml", "+xml"}

// streams reports whether a response that has spilled should be streamed to the client, rather than dropped.
func (r *Read) streams(response *backend.Response, states slotStates) bool {
	switch {
	case response.Spilled == "" || r.Client == nil:
		return false
	case response.Status >= http.StatusInternalServerError && r.servesOnError(states):
		return false
	case r.NeedsWhole:
		return response.Status >= http.StatusMultipleChoices
	case response.Slow:
		return !r.needsLess(response)
	}
	large := response.Spilled == cachestatus.TooLarge || response.Spilled == cachestatus.Buffers
	return !large || !r.mayAskTwice()
}

// needsLess reports whether the client has asked for a part of a response, or has all of it already.
// The backend can then answer the client's own request sooner than it sends the whole.
func (r *Read) needsLess(response *backend.Response) bool {
	asked := r.Request.Header
	if response.Status != http.StatusOK || r.Request.Method != http.MethodGet {
		return false
	}
	return asked["Range"] != nil ||
		policy.NotModified(asked, response.Header["Last-Modified"], response.Header.Get("Etag"))
}

// stream is the state of a fill whose response goes to its client while it arrives.
type stream struct {
	read  *Read // nil if the request bypasses
	began time.Time
	// whole is the response to store, as the backend sent it. Its body is added at the end.
	// It is nil if the response cannot be stored.
	whole *backend.Response

	mu    sync.Mutex
	state slotState   // with a lease for as long as the body may still be stored
	timer *time.Timer // first frees the waiters, and then gives up on the body
}

// startStream makes the result of a fill that streams. If the body may be stored, the stream takes the fill's lease.
func (r *Read) startStream(response *backend.Response, states slotStates, began time.Time) Result {
	s := &stream{read: r, began: began}
	if response.Slow && states[0].Lease != nil && r.Parts == nil && r.Tagger == nil && r.mayAdmit(response) {
		s.takeLease(&states[0], response)
	} else {
		r.learn(states, response, response.Spilled)
		r.retire(states, response)
	}
	status := cachestatus.Status{Forward: forwardOf(states, response.Spilled), Detail: response.Spilled}
	return Result{Kind: Stream, Reply: reply.Reply{Status: status}, response: response, stream: s}
}

// takeLease lets the waiters wait a little longer for a body that has an end, so that a page which is only slow still
// costs one call. Any other body frees them at once.
func (s *stream) takeLease(state *slotState, response *backend.Response) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.whole = &backend.Response{Status: response.Status, Header: response.Header.Clone(), Hidden: response.Hidden}
	s.state = *state
	state.Lease = nil
	var patience time.Duration
	if hasEnd(response.Header) {
		patience = backend.LongHold - time.Since(response.Arrived)
	}
	s.timer = time.AfterFunc(patience, s.freeWaiters)
}

func hasEnd(header http.Header) bool {
	mediaType, _, _ := strings.Cut(strings.ToLower(header.Get("Content-Type")), ";")
	endsWith := func(ending string) bool { return strings.HasSuffix(strings.TrimSpace(mediaType), ending) }
	return header["Content-Length"] != nil || slices.ContainsFunc(documentTypes, endsWith)
}

// freeWaiters lets the waiters ask the backend themselves, since the body may never end.
// The fill goes on under a second lease, which nobody waits for.
func (s *stream) freeWaiters() {
	defer s.read.Telemetry.Recover()
	s.mu.Lock()
	defer s.mu.Unlock()
	first := s.state.Lease
	if first == nil {
		return
	}
	defer first.Release()
	s.read.learn(slotStates{s.state}, s.whole, cachestatus.Streaming)
	s.state.Lease = s.leaseBeside(first)
	s.timer = time.AfterFunc(slowestBody, s.release)
}

// leaseBeside trades the slot's own lease for one on a variant beside it. It returns nil if it cannot.
func (s *stream) leaseBeside(first store.Lease) store.Lease {
	groups, known := s.read.groupsOf(s.whole)
	if !known {
		s.read.retire(slotStates{s.state}, s.whole)
		return nil
	}
	beside := s.state.slot
	beside.Variant = beside.Variant.With("slow")
	found, err := s.read.Store.Lookup(&beside, 0)
	if err != nil || found.Lease == nil {
		return nil
	}
	// The first lease commits only if no purge has come since the fetch began, and the second sees any from here on.
	blank := store.Put{Variant: beside.Variant, Entry: &store.Entry{Groups: groups}}
	if first.Commit(blankLife, blank) != nil {
		found.Lease.Release()
		return nil
	}
	return found.Lease
}

// run streams the response, and stores its body if all of it came.
func (s *stream) run(response *backend.Response) {
	defer s.release()
	response.Stream(s.whole != nil)
	if s.read == nil {
		return
	}
	took := time.Since(s.began)
	s.read.fillSeconds.Observe(took.Seconds())
	s.mu.Lock()
	defer s.mu.Unlock()
	if response.Collected && s.state.Lease != nil {
		s.whole.Body = response.Body
		s.whole.Trailer = response.Trailer
		s.read.decode(s.whole)
		s.read.conclude(s.whole, slotStates{s.state}, took, s.read.failed(s.whole))
	}
}

func (s *stream) release() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.timer != nil {
		s.timer.Stop()
	}
	s.state.release()
	s.state.Entry = nil // a slow client must not keep the old entry alive
}
