package fetch

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// Kind says how a Read ended.
type Kind uint8

// The kinds of Result.
const (
	// PassOn has no response: the caller should pass the request on as it came.
	PassOn Kind = iota
	// Entry is a whole response, whether or not it is stored.
	Entry
	// Stream is a response that the backend is still sending. It must be sent or discarded.
	Stream
	// relayed is passed to the client as it came: the answer to a HEAD, or the next handler's error or silence.
	relayed
	// ClientGone says that the client left before there was a response.
	ClientGone
)

// Result is how a Read ended. Each kind has a Status; only Entry has the rest of the Reply.
type Result struct {
	Kind Kind
	reply.Reply
	// Request, if set, is what to pass on, since the client's own has been used.
	Request *http.Request

	response *backend.Response // of a Stream, or one that is relayed
	stream   *stream
}

// Send answers the client with a result of any kind but PassOn.
func (r *Result) Send(w http.ResponseWriter, request *http.Request) error {
	switch r.Kind {
	case Stream:
		r.Status.AddTo(r.response.Header)
		r.stream.run(r.response)
		return r.response.Relay(w)
	case relayed:
		return r.Status.Follow(w, r.response.Relay)
	case ClientGone:
		r.Status.AddTo(w.Header())
		w.WriteHeader(backend.StatusClientClosedRequest)
	default:
		r.Reply.Send(w, request)
	}
	return nil
}

// Discard frees a result that will not be sent.
func (r *Result) Discard() {
	if r.Kind == Stream {
		r.response.Abandon()
		r.stream.release()
	}
}

// Err is the next handler's error, if the read ended with one.
func (r *Result) Err() error {
	if r.Kind != relayed {
		return nil
	}
	return r.response.Err
}

func passOn(status cachestatus.Status) Result {
	return Result{Kind: PassOn, Reply: reply.Reply{Status: status}}
}

func clientGone(forward cachestatus.Forward) Result {
	status := cachestatus.Status{Forward: forward, Detail: cachestatus.ClientGone}
	return Result{Kind: ClientGone, Reply: reply.Reply{Status: status}}
}

// notCached answers only-if-cached (RFC 9111 section 5.2.1.7).
func notCached() Result {
	return Result{Kind: Entry, Reply: reply.Reply{
		Entry:  &store.Entry{Status: http.StatusGatewayTimeout},
		Status: cachestatus.Status{Forward: cachestatus.Miss, Detail: cachestatus.OnlyIfCached},
	}}
}

// notStored makes the result for a response that goes to its client but not into the store.
func (r *Read) notStored(response *backend.Response, why cachestatus.Detail) Result {
	status := cachestatus.Status{Detail: why}
	if response.Err != nil || response.Status == 0 {
		return Result{Kind: relayed, Reply: reply.Reply{Status: status}, response: response}
	}
	header := response.Header.Clone()
	delete(header, "Etag")
	delete(header, "Content-Length")
	entry := &store.Entry{
		Status:  response.Status,
		Header:  store.FieldsOf(header),
		Trailer: store.FieldsOf(response.Trailer),
		Body:    response.Body,
		ETag:    response.Header.Get("Etag"),
	}
	// The backend would have compressed it, had the client's own request reached it.
	codings := r.codingsOf(response)
	if compresses(response.Header) && !r.NeedsWhole && reply.AcceptsAny(r.Request.Header, codings) {
		entry.Encodings = reply.Compress(entry.Body, codings)
	}
	return Result{Kind: Entry, Reply: reply.Reply{Entry: entry, Status: status}}
}
