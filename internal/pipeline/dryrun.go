package pipeline

import (
	"maps"
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/gate"
	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Assumptions stand in for what only Redis or the backend could say.
type Assumptions struct {
	Session        *keys.Document
	Token          jwt.Token
	Gates          map[string]*keys.Document
	Response       *keys.Document
	ResponseHeader http.Header
}

// Forecast is what a directive would do with a request.
type Forecast struct {
	Gates []GateForecast
	// Refusal is the error of a gate that lacks a value for its check, or of a purge request from a sender who may
	// not purge. The other fields are then empty.
	Refusal error
	Intent  Intent

	// A read has a Route, and either Keys or a reason to Bypass.
	Route  *directive.Route
	Keys   []string
	Bypass cachestatus.Detail
	// Missing lists the params without a value, if they are the reason to bypass.
	Missing []keys.Param
	// Credentialed says that the read has credentials, and so gets only entries that the backend marks public.
	Credentialed bool
	// SocketWrites says that the request opens a WebSocket whose messages fire the fall-back.
	SocketWrites bool
	// Capped says that private_ttl applies to the read.
	Capped bool
	// Private says that the entry is private to the credentials that the read has.
	Private bool
	// Unknown are the request's headers that count in its variant because the cache does not know them.
	Unknown []string
	// TokenFault says why the request's token is not taken.
	TokenFault string
	// Head says that the read is a HEAD, which can hit but stores nothing.
	Head bool

	// A write has the Purge and the Jobs that follow a 200. A purge request has the Purge alone.
	Purge *invalidate.Purge
	Jobs  []string
	// Fired are the rules behind the Purge.
	Fired []rules.Fired
	// Harmless says that a harmless line names the request.
	Harmless bool
	// Fence is all that the write could purge. It is nil unless that includes a route with a fence.
	Fence *invalidate.Purge
}

// GateForecast is what one gate would do. Check is empty if the gate would not ask.
type GateForecast struct {
	Name  string `json:"name"`
	Check string `json:"check,omitempty"`
	Key   string `json:"key,omitempty"`
	// Bypass says that the gate cannot check the request, and leaves it to the backend.
	Bypass bool `json:"bypass,omitempty"`
}

// DryRun takes a request through a directive's own steps, up to the first that would do I/O.
func DryRun(d *directive.Directive, r *http.Request, assumed Assumptions) (f Forecast, err error) {
	x := offline(d).begin(backend.Discard{}, r, nil)
	defer x.share.Release()
	x.loaded = keys.FromLogin
	x.request.Session = assumed.Session
	x.setToken(assumed.Token)
	if x.isPurgeRequest() {
		return x.forecastPurgeRequest(), nil
	}
	x.forecastGates(&f, assumed)
	if f.Refusal != nil {
		return f, nil
	}
	f.Intent, err = x.classify()
	f.Harmless = isGet(r) && x.isHarmlessGet(r)
	f.SocketWrites = x.socketMayWrite()
	switch f.Intent {
	case Read:
		x.forecastRead(&f)
	case Write:
		x.forecastWrite(&f, assumed)
	}
	return f, err
}

func (x *exchange) forecastPurgeRequest() Forecast {
	plan, refusal := x.requestedPurge()
	return Forecast{Intent: Purge, Refusal: refusal, Purge: plan.Whole("", false)}
}

func (x *exchange) forecastGates(f *Forecast, assumed Assumptions) {
	for g, check := range x.checks {
		name := g.Config.Name
		switch check.Action {
		case gate.Refuse:
			f.Refusal = check.Refusal
			return
		case gate.Skip:
			f.Gates = append(f.Gates, GateForecast{Name: name})
		case gate.Bypass:
			f.Gates = append(f.Gates, GateForecast{Name: name, Bypass: true})
			x.leaveToBackend(g)
		case gate.Ask:
			f.Gates = append(f.Gates, GateForecast{Name: name, Check: check.URL.Redacted(), Key: check.Slot.Key})
			x.request.SetGate(name, assumed.Gates[name])
			x.passedGate = true
		}
	}
}

func (x *exchange) forecastRead(f *Forecast) {
	f.Route = x.route.Route
	f.Bypass = x.whyRequestBypasses()
	f.Credentialed = x.query.Credentialed
	f.Private = x.route.Coverage.Private && x.hasCredentials()
	f.Capped = x.mayRunOutUnseen()
	f.Unknown = slices.Sorted(maps.Keys(maps.Collect(x.route.Coverage.UnknownIn(&x.request))))
	f.TokenFault = x.token.Fault()
	f.Head = x.r.Method == http.MethodHead
	for _, slot := range x.query.Slots {
		f.Keys = append(f.Keys, slot.Key)
	}
	if f.Bypass != cachestatus.MissingParam {
		return
	}
	for i, param := range x.route.Target.Params {
		if x.values[i] == "" && !param.Optional && param.Source.Kind() != keys.FromResponse {
			f.Missing = append(f.Missing, param)
		}
	}
}

func (x *exchange) forecastWrite(f *Forecast, assumed Assumptions) {
	effects := x.matchRules()
	if effects.purges.Fenced() {
		f.Fence = expectedPurge(effects.purges, x.requestForRules(committed))
	}
	x.request.Response = assumed.Response
	x.request.ResponseHeader = assumed.ResponseHeader
	for _, rule := range effects.destroys {
		job, complete := x.Sessions.Destruction(rule, &x.request)
		if complete && x.request.Session.IsObject() {
			f.Jobs = append(f.Jobs, job.Description)
		}
	}
	for _, queue := range slices.Sorted(maps.Keys(effects.enqueues)) {
		f.Jobs = append(f.Jobs, "push a job onto "+x.Queues[queue].List)
	}
	plan, fired := x.planOf(effects, committed)
	f.Fired = fired
	f.Harmless = effects.purges.Harmless
	f.Purge = plan.Whole("", false)
}
