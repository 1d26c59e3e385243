package directive

import (
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/route"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// statusClientClosedRequest is how reverse_proxy reports a call that was cancelled.
const statusClientClosedRequest = 499

// Effects are the rules that one write has matched.
type Effects struct {
	Purges   []invalidate.Match
	Destroys []invalidate.Firing
	// Enqueues are by the index of their queue.
	Enqueues map[int]invalidate.Firing

	needs keys.Kind
}

func (e *Effects) any() bool { return len(e.Purges)+len(e.Destroys)+len(e.Enqueues) > 0 }

func (e *Effects) sources() (sources []keys.Source) {
	firings := slices.AppendSeq(slices.Clone(e.Destroys), maps.Values(e.Enqueues))
	for _, match := range e.Purges {
		firings = append(firings, match.Firing)
	}
	for _, firing := range firings {
		sources = slices.AppendSeq(sources, maps.Values(firing.Sources()))
	}
	return sources
}

// MatchRules finds the rules of a write, and reads what they need of it before it goes on.
func (x *Exchange) MatchRules() *Effects {
	e := &Effects{Enqueues: map[int]invalidate.Firing{}}
	for _, target := range x.Targets {
		e.Purges = target.OnWrite(x.r, e.Purges)
	}
	for _, match := range e.Purges {
		e.needs |= match.Needs()
	}
	for _, trigger := range x.destroyRules() {
		if firing, ok := trigger.Exact(x.r); ok {
			e.Destroys, e.needs = append(e.Destroys, firing), e.needs|firing.Needs()|keys.FromSession
		}
	}
	for i, queue := range x.Queues {
		if firing, ok := queue.Trigger.Exact(x.r); ok {
			e.Enqueues[i], e.needs = firing, e.needs|firing.Needs()
		}
	}
	x.load(e.needs, x.maxBody)
	return e
}

// Write passes a write on, and acts on its response before the client sees it.
func (x *Exchange) Write() error {
	defer x.node.Store.BeginWrite()()
	effects := x.MatchRules()
	call := x.callOf(effects)
	x.Request.Freeze(effects.sources())
	x.r = x.Request.HTTP
	response := &backend.Response{Err: http.ErrAbortHandler} // what a panic leaves
	call.Spill = func(response *backend.Response, _ cachestatus.Detail) bool {
		x.act(effects, response)
		if s, announced := x.writeStatus(effects); announced {
			s.AddTo(response.Header)
		}
		return true
	}
	func() {
		defer func() {
			if !response.Streamed {
				x.act(effects, response)
			} else if effects.any() { // the backend may have committed only as its response ended
				x.purge(effects, response)
			}
		}()
		response = call.Run()
	}()
	if !response.Streamed {
		if s, announced := x.writeStatus(effects); announced {
			return s.Follow(x.w, response.Relay)
		}
	}
	return response.Relay(x.w)
}

// callOf holds the response back only if a rule has matched. Any write may name groups to purge, but those are in its header.
func (x *Exchange) callOf(effects *Effects) *backend.Call {
	call := &backend.Call{Next: x.next, Request: x.r, Client: x.w}
	if effects.any() {
		call.Limit, call.Persistent, call.Patient = x.maxBody, true, effects.needs&keys.FromResponse != 0
	}
	if call.Patient && x.r.Header["Accept-Encoding"] != nil {
		narrowed := *x.r
		narrowed.Header = x.r.Header.Clone()
		backend.AcceptOnlyDecodable(narrowed.Header)
		call.Request = &narrowed
	}
	return call
}

// writeStatus counts a POST on a route that had to be taken for a write. A write that fires no rule has no status.
func (x *Exchange) writeStatus(effects *Effects) (s cachestatus.Status, announced bool) {
	if x.Route == nil {
		return cachestatus.Bypassed(cachestatus.Write), effects.any()
	}
	s = cachestatus.Bypassed(cachestatus.Ambiguous)
	x.count(&x.Route.meter, &s)
	return s, true
}

func (x *Exchange) act(effects *Effects, response *backend.Response) {
	x.Request.ResponseHeader = response.Header
	if effects.needs&keys.FromResponse != 0 {
		x.Request.Response = keys.UnknownDocument()
		if body, ok := backend.Decoded(response.Header, response.Body, x.maxBody); ok && response.Spilled == "" && response.Err == nil {
			x.Request.Response = keys.JSONDocument(body)
		}
	}
	// Sessions go first: once a gate's yes is purged, one of them could get it back.
	succeeded := response.Status >= http.StatusOK && response.Status < http.StatusMultipleChoices
	for i := 0; succeeded && i < len(effects.Destroys); i++ {
		x.destroyFor(effects.Destroys[i])
	}
	x.purge(effects, response)
	// Jobs go last, so that their workers read nothing old.
	for i := 0; succeeded && i < len(x.Queues); i++ {
		if firing, matched := effects.Enqueues[i]; matched {
			x.enqueue(i, firing)
		}
	}
}

func (x *Exchange) purge(effects *Effects, response *backend.Response) {
	code := response.Status
	if code == 0 {
		code = response.EffectiveStatus()
	}
	if code >= http.StatusBadRequest && code < statusClientClosedRequest {
		return
	}
	plan, soft := x.PlanOf(effects, code), code >= statusClientClosedRequest
	x.addNamedGroups(plan, response.Header)
	if !soft {
		x.addLocations(plan, response.Header)
	}
	// The method and a rule's own path are ours to publish; the client's path may hold anything.
	cause := "write"
	if len(effects.Purges) > 0 {
		cause = "write " + strings.ToUpper(x.r.Method) + " " + effects.Purges[0].Path
	}
	_ = x.node.Purger.Apply(plan, cause, soft) // one that fails is owed
}

// PlanOf is what the rules purge after a write that was answered with a status.
func (x *Exchange) PlanOf(effects *Effects, code int) invalidate.Plan {
	plan := invalidate.Plan{}
	stranger := code >= http.StatusMultipleChoices && !x.credentials.In(&x.Request)
	for _, match := range effects.Purges {
		plan.Add(match, &x.Request, stranger)
	}
	return plan
}

func (x *Exchange) addNamedGroups(plan invalidate.Plan, header http.Header) {
	purge := plan.Repeated(x.purgeAgain)
	groups, ok := invalidate.InvalidatedGroups(header)
	if ok {
		purge.Groups = append(purge.Groups, groups...)
		return
	}
	x.node.Report.Quiet().Warn(`Cache-Group-Invalidation is not a list of up to 1000 strings, such as "a", "b": purging each route of the directive`)
	for _, target := range x.Targets {
		purge.Routes = append(purge.Routes, target.Code)
	}
}

// addLocations follows RFC 9111 section 4.4, for the routes that follow the backend's headers.
func (x *Exchange) addLocations(plan invalidate.Plan, header http.Header) {
	for _, name := range []string{"Location", "Content-Location"} {
		target := x.ownURL(header.Get(name))
		if target == nil {
			continue
		}
		at := backend.Get(x.r, target, x.r.Header)
		request := &keys.Request{HTTP: at}
		request.Replacer, _ = at.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
		for _, r := range x.Routes {
			if r.Config.TTL != route.Origin {
				continue
			}
			for _, match := range r.Target.OnOwnPath(target, nil) {
				plan.Add(match, request, true)
			}
		}
	}
}

// ownURL resolves a reference to this host into a URL as the routes see it, without a prefix that Caddy has stripped.
func (x *Exchange) ownURL(reference string) *url.URL {
	if reference == "" {
		return nil
	}
	target, err := x.r.URL.Parse(reference)
	if err != nil || target.Host != "" && !strings.EqualFold(target.Host, x.r.Host) {
		return nil
	}
	if original, _ := x.r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request); original.URL != nil {
		if prefix, stripped := strings.CutSuffix(original.URL.Path, x.r.URL.Path); stripped && strings.HasPrefix(target.Path, prefix+"/") {
			target.Path, target.RawPath = target.Path[len(prefix):], ""
		}
	}
	return &url.URL{Path: target.Path, RawPath: target.RawPath, RawQuery: target.RawQuery}
}

func (d *Directive) destroyRules() []*invalidate.Trigger {
	if d.Sessions == nil {
		return nil
	}
	return d.Sessions.DestroyOn
}

func (x *Exchange) destroyFor(firing invalidate.Firing) {
	switch {
	case x.Request.Session.IsObject():
		_ = x.destroy(firing, &x.Request) // one that fails is owed
	case x.sessionID != "" && x.Request.Session != nil:
		x.destroyOnceReadable(firing)
	}
}

// destroyOnceReadable owes a destruction whose session is signed but could not be read.
func (x *Exchange) destroyOnceReadable(firing invalidate.Firing) {
	_ = x.node.Redis.Outbox().Do(x.Sessions.DestructionFor(x.sessionID, firing, &x.Request, x.node.Redis.Outbox().Drop))
}

func (d *Directive) destroy(firing invalidate.Firing, request *keys.Request) error {
	job, complete := d.Sessions.Destruction(firing, request)
	if !complete {
		d.node.Report.Quiet().Warn("destroy_on lacks a value, so no session was destroyed", zap.Stringer("rule", firing.Rule))
		return nil
	}
	return d.node.Redis.Outbox().Do(job)
}

func (x *Exchange) enqueue(queue int, firing invalidate.Firing) {
	job, lacking := x.Queues[queue].Job(x.node.Redis.Conn(), firing, &x.Request)
	if lacking != "" {
		x.node.Redis.Outbox().Drop(job, "it has no value for "+lacking)
		return
	}
	_ = x.node.Redis.Outbox().Do(job) // one that fails is owed
}
