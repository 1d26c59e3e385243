package fetch

import (
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
)

var conditionalFields = []string{
	"If-Match", "If-None-Match", "If-Modified-Since", "If-Unmodified-Since", "If-Range", "Range",
}

// Ask fetches the whole response, without conditions or compression. If the response spills, the caller must stream or
// abandon it.
func (r *Read) Ask() *backend.Response { return r.ask(nil) }

// ask is Ask for a fill: while it holds a lease, the call may outlive its client.
func (r *Read) ask(states slotStates) *backend.Response { return r.call(r.plainRequest(), states) }

// askWhether sends a conditional request, to learn whether the first slot's entry is still current (RFC 9111 section
// 4.3.1).
func (r *Read) askWhether(states slotStates) *backend.Response {
	entry := states[0].Entry
	request := r.plainRequest()
	if !entry.MadeETag {
		request.Header["If-None-Match"] = []string{entry.ETag}
	}
	if modified := entry.Header.Values("Last-Modified"); modified != nil {
		request.Header["If-Modified-Since"] = modified
	}
	return r.call(request, states)
}

func (r *Read) plainRequest() *http.Request {
	request := *r.Request
	request.Header = request.Header.Clone()
	if request.Method == http.MethodHead {
		request.Method = http.MethodGet
	}
	for _, name := range conditionalFields {
		delete(request.Header, name)
	}
	request.Header["Accept-Encoding"] = []string{"identity"}
	r.askForReadSet(request.Header)
	return backend.WithBody(&request, r.Body)
}

func (r *Read) call(request *http.Request, states slotStates) *backend.Response {
	if r.mayAskTwice() {
		request = backend.Again(request.Context(), request, r.Body)
	}
	call := backend.Call{
		Next:         r.Next,
		Request:      request,
		Client:       r.Client,
		Limit:        r.MaxBody,
		Patient:      r.NeedsWhole,
		WantsBody:    r.wantsBody(states),
		Superseded:   r.superseded,
		Share:        r.Share,
		Essential:    r.NeedsWhole,
		Orphan:       backend.End,
		GroupHeaders: r.GroupHeaders,
	}
	if states.leased() {
		call.Orphan = backend.GoOnIfRoom
		call.Awaited = r.queues.awaited(states)
	}
	return call.Run()
}

// wantsBody reports whether one of the route's rules reads the body: to divide or tag it,
// or to see whether it fails and a stale entry must serve.
func (r *Read) wantsBody(states slotStates) bool {
	return r.Parts != nil || r.Tagger != nil || states != nil && r.servesOnError(states)
}

// mayAskTwice reports whether the fill's response might turn out to be of no use to the client, so that the client's
// own request has to be sent afterwards.
func (r *Read) mayAskTwice() bool {
	conditional := slices.ContainsFunc(conditionalFields, func(name string) bool {
		return r.Request.Header[name] != nil
	})
	return conditional || r.NeedsWhole
}
