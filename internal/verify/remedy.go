package verify

import (
	"maps"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	// betweenFallBacks is the least time between two fall-backs that spot checks fire, over all nodes.
	betweenFallBacks = time.Minute
	// tooOftenExplained is how many checks of a shape in a row must differ for their purges to be doubted.
	tooOftenExplained = 3
)

// remedy acts on a verdict.
func (v *Verifier) remedy(s *suspect, verdict advice.Verdict) {
	switch {
	case verdict == advice.DuringWrite: // the write has purged it
		s.difference.Writes = s.openWrites
		s.report(verdict)
	case verdict == advice.Undecided, s.shape == nil:
		s.report(verdict)
		v.purgeKey(s)
	default:
		v.askAgain(s)
	}
}

// askAgain tells a change that happened once, such as a deploy, from an answer that is new each time.
func (v *Verifier) askAgain(s *suspect) {
	again, answered := answerOf(s.read, ask(s.read))
	switch {
	case !answered:
		v.purgeKey(s)
		return
	case s.lostAccess(again):
		v.endAccess(s)
		return
	}
	between, differs := s.fetched.compare(again, s.terms.Ignore)
	// Two error pages may differ in a request's id. If the status has changed, that is the change.
	differs = differs && (s.difference.Status == "" || between.Status != "")
	if differs {
		// A write may have come between the two answers. If so, it will purge the entry.
		if verdict, reached := v.investigate(s); !reached || verdict == advice.DuringWrite {
			return
		}
		s.difference.Status = between.Status
		s.difference.Paths = between.Paths
	}
	v.actOnShape(s, differs)
}

// actOnShape fires the fall-back for a shape's first change, and makes it volatile if it keeps changing.
func (v *Verifier) actOnShape(s *suspect, newEachTime bool) {
	v.remedies.Lock()
	defer v.remedies.Unlock()
	if !s.stillHeld() {
		return
	}
	var volatile bool
	v.shapes.update(*s.shape, func(known *shape) {
		volatile = newEachTime || time.Since(known.differed) < volatileFor
		known.differed = time.Now()
		if volatile {
			known.makeVolatile(s.shape.path, s.read, s.difference)
		}
	})
	if volatile {
		s.reportVolatile()
	} else {
		s.report(advice.Unexplained)
	}
	if !volatile && v.claimFallBack(s.terms.FallBack.Name) {
		v.fireFallBack(s)
	} else {
		v.purgeKey(s)
	}
}

// doubtExplanation follows a spot check whose entry was purged before its verdict. On a site with a write each second
// that is every check, and a captcha would never be found. A write makes a hit differ only for a moment, so if
// each check of a shape differs, and so do two answers with no pause between them, the writes are not the cause.
func (v *Verifier) doubtExplanation(s *suspect) {
	var doubted bool
	v.shapes.update(*s.shape, func(known *shape) {
		known.explained = (known.explained + 1) % tooOftenExplained
		doubted = known.explained == 0
	})
	if !doubted {
		return
	}
	difference, differs, _ := askTwice(s.read, 0, s.terms.Ignore)
	if differs {
		s.difference = difference
		v.shapes.update(*s.shape, func(known *shape) { known.makeVolatile(s.shape.path, s.read, difference) })
		s.reportVolatile()
	}
}

// claimFallBack reports whether no node has fired a fall-back in the last minute. The caller holds v.remedies.
func (v *Verifier) claimFallBack(name string) bool {
	maps.DeleteFunc(v.fallBacks, func(_ string, fired time.Time) bool { return time.Since(fired) >= betweenFallBacks })
	if _, fired := v.fallBacks[name]; fired || !v.purger.Store.Claim("verify:"+name, betweenFallBacks) {
		return false
	}
	v.fallBacks[name] = time.Now()
	return true
}

func (v *Verifier) fireFallBack(s *suspect) {
	const cause = "spot check"
	s.read.Telemetry.Advice.Purged(cause, false, []string{s.read.Code}, nil)
	_ = v.purger.Apply(s.terms.FallBack.Plan, cause, false) // one that fails is owed
}

// endAccess acts at once on a spot check that the backend has turned away. A session that runs out is no
// mistake of the config's, but a shared entry that has answered a client whom the backend refuses may be one.
func (v *Verifier) endAccess(s *suspect) {
	if s.terms.Shared {
		s.report(advice.Refused)
	}
	if s.terms.EndCredentials != nil {
		s.terms.EndCredentials()
	} else {
		v.purgeKey(s)
	}
}

func (v *Verifier) purgeKey(s *suspect) {
	purge := &invalidate.Purge{Cause: "verify"}
	for _, slot := range s.read.Slots {
		purge.Keys = append(purge.Keys, slot.Key)
	}
	purge.Tidy()
	_ = v.purger.Purge(purge) // one that fails is owed
}
