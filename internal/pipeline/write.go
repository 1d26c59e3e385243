package pipeline

import (
	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// write passes a write on, and acts on its response before the client sees it.
func (x *exchange) write() error {
	open := x.node.Store.BeginWrite(advice.FoldedName(x.r.Method, x.request.HTTP.URL.EscapedPath()))
	defer open.End()

	effects := x.matchRules()
	effects.name = open.Name()
	x.lookForGraphQL()
	x.raiseFence(open, effects)

	sent := x.credentialsOfGet()
	response := x.callBackend(open, effects)
	defer response.Abandon()
	outcome := x.judge(effects, response)
	if outcome != refused {
		defer x.noteWrite(open.Name(), response.Said(), outcome)
	}

	// Destroy sessions before purging. Otherwise a live session could pass the gate and be cached again.
	x.destroySessions(effects, outcome)
	sent.endIfOver(x.r, response.EffectiveStatus(), response.Header)
	x.purge(effects, response, outcome)
	x.awaitFeed(open, effects, outcome)
	x.enqueue(effects, outcome) // last, so that the workers read nothing old

	if outcome == refused || response.Spilled == cachestatus.Upgrade {
		open.Lift() // nothing has changed, or the connection now lasts as long as its client likes
	}
	if response.Spilled != "" {
		x.stream(open, effects, response)
	}
	open.Lift()
	return x.relay(effects, response)
}

// callBackend sends the write on. It holds the response's body back only if a rule has matched. Any other write can
// purge only by its response's header.
func (x *exchange) callBackend(open *store.OpenWrite, effects *effects) *backend.Response {
	reply.RestoreTags(x.r.Header)
	call := backend.Call{Next: x.next, Request: x.r, Client: x.w, Share: &x.share}
	if effects.any() {
		call.Limit = x.MaxBody
		call.Persistent = true
		call.Patient = effects.needs&keys.FromResponse != 0
		call.WantsBody = len(effects.destroys)+len(effects.enqueues) > 0 // a job runs once, so best after the end
		call.OnSlowClient = open.Lift                                    // the first purge is done by then
	}
	if call.Patient && x.r.Header["Accept-Encoding"] != nil && !keys.HasSignedHeader(x.r.Header) {
		narrowed := *x.r
		narrowed.Header = x.r.Header.Clone()
		backend.AcceptOnlyDecodable(narrowed.Header)
		call.Request = &narrowed
	}
	x.request.Freeze(effects.sources())
	x.r = x.request.HTTP
	x.expectForVerify(open, effects)
	return call.Run()
}

// judge makes the response readable to the rules, and says what became of the write.
func (x *exchange) judge(effects *effects, response *backend.Response) writeOutcome {
	x.request.ResponseHeader = response.Header
	if effects.needs&keys.FromResponse != 0 {
		x.request.Response = documentOf(response, x.MaxBody)
	}
	outcome := outcomeOf(response)
	if effects.needs&keys.FromSession != 0 && outcome != refused {
		effects.sessionAfter = x.readSessionAfter(response.Header)
	}
	return outcome
}

func documentOf(response *backend.Response, limit int64) *keys.Document {
	if !response.Whole() {
		return keys.UnknownDocument()
	}
	body, ok := backend.Decoded(response.Header, response.Body, limit)
	if !ok {
		return keys.UnknownDocument()
	}
	return keys.JSONDocument(body)
}

func (x *exchange) relay(effects *effects, response *backend.Response) error {
	if response.Streamed {
		return response.Relay(x.w)
	}
	if status, has := x.writeStatus(effects); has {
		return status.Follow(x.w, response.Relay)
	}
	return response.Relay(x.w)
}

// stream sends a response that could not be held back, and purges again at its end. The backend may commit, or save
// the session, only then.
func (x *exchange) stream(open *store.OpenWrite, effects *effects, response *backend.Response) {
	if status, has := x.writeStatus(effects); has {
		status.AddTo(response.Header)
	}
	response.Stream(false)
	if effects.any() {
		outcome := x.judge(effects, response)
		x.purge(effects, response, outcome)
		x.awaitFeed(open, effects, outcome)
	}
}

// writeStatus returns the write's Cache-Status, and counts the write if it has matched a route.
// One that matches neither a route nor a rule gets no status.
func (x *exchange) writeStatus(effects *effects) (status cachestatus.Status, has bool) {
	if x.route == nil {
		return cachestatus.Bypassed(cachestatus.Write), effects.any()
	}
	status = cachestatus.Bypassed(x.whyWrite)
	x.count(&status)
	return status, true
}
