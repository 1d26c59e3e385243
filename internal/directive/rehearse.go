package directive

import (
	"maps"
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Assumptions stand in for what only Redis or the backend could say.
type Assumptions struct {
	Session        *keys.Document
	Gates          map[string]*keys.Document
	Response       *keys.Document
	ResponseHeader http.Header
}

// Rehearsal is what a directive would do with a request.
type Rehearsal struct {
	Gates []GateRehearsal
	// Refusal is that of a gate which cannot even ask.
	Refusal error
	// Route is nil unless the request is a read on one. It then has Keys, or a reason to Bypass.
	Route  *Route
	Keys   []string
	Bypass cachestatus.Detail
	// Credentialed reads use only what the backend marks public.
	Credentialed bool
	// Purge is nil unless the request is a write. It and the jobs follow a 200.
	Purge *invalidate.Purge
	Jobs  []string
}

// GateRehearsal is one gate's check; it has none if the gate is skipped.
type GateRehearsal struct {
	Name  string `json:"name"`
	Check string `json:"check,omitempty"`
	Key   string `json:"key,omitempty"`
}

// Rehearse takes the request through the handler's own steps, up to the first that would do I/O.
func (x *Exchange) Rehearse(assumed Assumptions) (r Rehearsal, err error) {
	x.loaded, x.Request.Session = keys.FromSession, assumed.Session
	if r.Gates, r.Refusal = x.rehearseGates(assumed); r.Refusal != nil {
		return r, nil
	}
	onRoute, err := x.MatchRoute()
	switch {
	case err != nil:
	case x.IsWrite():
		r.Purge, r.Jobs = x.rehearseWrite(assumed)
	case onRoute:
		r.Route, r.Bypass = x.Route, x.Name()
		r.Credentialed = x.Job.Credentialed
		for _, slot := range x.Job.Slots {
			r.Keys = append(r.Keys, slot.Key)
		}
	}
	return r, err
}

func (x *Exchange) rehearseGates(assumed Assumptions) (gates []GateRehearsal, _ error) {
	for _, g := range x.Gates {
		if !g.Guards(&x.Request) {
			continue
		}
		x.load(g.Needs, x.maxBody)
		question, err := g.Question(&x.Request)
		if err != nil {
			return gates, err
		}
		rehearsed := GateRehearsal{Name: g.Config.Name}
		if question != nil {
			rehearsed.Check, rehearsed.Key = question.URL.Redacted(), question.Slot.Key
			x.Request.SetGate(g.Config.Name, assumed.Gates[g.Config.Name])
		}
		gates = append(gates, rehearsed)
	}
	return gates, nil
}

func (x *Exchange) rehearseWrite(assumed Assumptions) (_ *invalidate.Purge, jobs []string) {
	effects := x.MatchRules()
	x.Request.Response, x.Request.ResponseHeader = assumed.Response, assumed.ResponseHeader
	for _, firing := range effects.Destroys {
		if job, complete := x.Sessions.Destruction(firing, &x.Request); complete && x.Request.Session.IsObject() {
			jobs = append(jobs, job.Description)
		}
	}
	for _, queue := range slices.Sorted(maps.Keys(effects.Enqueues)) {
		jobs = append(jobs, "push a job onto "+x.Queues[queue].List)
	}
	return x.PlanOf(effects, http.StatusOK).Whole("", false), jobs
}

// Triggers lists each rule of the directive: those that purge, destroy sessions and enqueue.
func (d *Directive) Triggers() []*invalidate.Trigger {
	triggers := slices.Clone(d.destroyRules())
	for _, target := range d.Targets {
		triggers = append(triggers, target.Triggers...)
	}
	for _, queue := range d.Queues {
		triggers = append(triggers, queue.Trigger)
	}
	return triggers
}
