package pipeline

import (
	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/gate"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// passGates asks each gate that guards the request. If one refuses, its answer has been sent, or is the error.
func (x *exchange) passGates() (passed bool, err error) {
	for g, check := range x.checks {
		switch check.Action {
		case gate.Skip:
		case gate.Refuse:
			refused := cachestatus.Bypassed(cachestatus.Gate)
			refused.AddTo(x.w.Header())
			g.count(cachestatus.ResultBypass, x.request.Replacer)
			return false, check.Refusal
		case gate.Bypass:
			g.requests[cachestatus.ResultBypass].Inc()
			x.leaveToBackend(g)
		case gate.Ask:
			if passed, err := x.passCheck(g, check); !passed {
				return false, err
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
		if !yield(g, x.checkOf(g)) {
			return
		}
	}
}

func (x *exchange) checkOf(g *gateState) gate.Check {
	if x.hasBadToken() {
		return g.CheckOfBadToken(&x.request, x.token.State)
	}
	return g.CheckOf(&x.request)
}

func (x *exchange) passCheck(g *gateState, check gate.Check) (passed bool, err error) {
	verdict := g.Ask(g.reader, check, gate.Visitor{
		Request:  x.r,
		Client:   x.w,
		Next:     x.next,
		Session:  x.sessionOf(g.Target.Params),
		BadToken: x.hasBadToken(),
		FeedDown: x.feedDown(g.tables),
	})
	g.requests[verdict.Result].Inc()
	switch {
	case verdict.Passed:
		x.passedGate = true
		if g.AnswerRead {
			x.request.SetGate(g.Config.Name, keys.JSONDocument(verdict.Answer))
		}
		return true, nil
	case g.Bypasses:
		verdict.Discard()
		x.leaveToBackend(g)
		return true, nil
	}
	x.request.Replacer.Map(g.placeholders[cachestatus.ResultBypass])
	return false, x.refuse(g, verdict)
}

// leaveToBackend passes on a request that the gate has not allowed. Its answer counts as unknown, not as missing:
// a rule that binds it then widens, and no default value takes its place in a key.
func (x *exchange) leaveToBackend(g *gateState) {
	x.ungated = true
	x.request.SetGate(g.Config.Name, keys.UnknownDocument())
}
