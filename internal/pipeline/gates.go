package pipeline

import (
	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/gate"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// passGates asks each gate that guards the request. If one refuses, the client has its answer.
func (x *exchange) passGates() (passed bool, err error) {
	for g, check := range x.checks {
		switch check.Action {
		case gate.Skip:
		case gate.Refuse:
			refused := cachestatus.Bypassed(cachestatus.Gate)
			refused.AddTo(x.w.Header())
			g.count(cachestatus.ResultBypass, x.request.Replacer)
			return false, check.Refusal
		case gate.Ask:
			if verdict := x.ask(g, check); !verdict.Passed {
				x.request.Replacer.Map(g.placeholders[cachestatus.ResultBypass])
				return false, g.Refuse(verdict, x.w, x.r)
			}
		}
	}
	return true, nil
}

// checks yields the gates that guard the request, in order: each check may read the answers before it.
func (x *exchange) checks(yield func(*gateState, gate.Check) bool) {
	for _, g := range x.gates {
		if !g.Guards(&x.request) {
			continue
		}
		x.load(g.Needs, x.MaxBody)
		if !yield(g, g.CheckOf(&x.request)) {
			return
		}
	}
}

func (x *exchange) ask(g *gateState, check gate.Check) gate.Verdict {
	verdict := g.Ask(g.reader, check, gate.Visitor{
		Request: x.r,
		Client:  x.w,
		Next:    x.next,
		Session: x.sessionOf(g.Target.Params),
	})
	g.requests[verdict.Result].Inc()
	if verdict.Passed && g.AnswerRead {
		x.request.SetGate(g.Config.Name, keys.JSONDocument(verdict.Answer))
	}
	return verdict
}
