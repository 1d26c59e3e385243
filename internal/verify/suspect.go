package verify

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

const (
	// eventGrace is the time that an event has to arrive and explain a difference.
	eventGrace = time.Second
	// longestWrite is how long a write is waited for that is expected to purge the entry.
	longestWrite = time.Minute
)

// suspect is an entry that differs from the backend's answer, for which a purge may still come.
type suspect struct {
	read  *fetch.Read
	seen  fetch.Snapshot
	terms Terms
	shape *shapeName // nil unless a spot check has found it

	fetched    answer
	difference advice.Difference
	openWrites []string // on this node, when the difference showed
}

// pursue rules on a suspect in the background, unless its variant is one already.
func (v *Verifier) pursue(s *suspect) {
	variant := s.read.Slots[0].Variant
	if !v.admit(variant, s.read) {
		return
	}
	open := v.purger.Store.OpenWrites()
	s.difference.Writes, s.openWrites = s.read.Telemetry.Advice.WritesSince(s.seen.Entry.Stored, open)
	if s.read.Readers != nil {
		s.difference.Tables = s.read.Telemetry.Advice.ReadSets.ChangedSince(s.seen.Entry.Stored)
	}
	s.read = detached(s.read)
	started := s.read.Background.Go(func() {
		defer v.dismiss(variant)
		verdict, reached := v.investigate(s)
		if reached {
			v.remedy(s, verdict)
		}
		if s.shape != nil && (!reached || verdict == advice.DuringWrite) {
			v.doubtExplanation(s)
		}
	})
	if !started {
		v.dismiss(variant)
	}
}

func (v *Verifier) admit(variant keys.Variant, read *fetch.Read) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	switch {
	case v.suspects[variant]:
		return false
	case len(v.suspects) == maxSuspects:
		read.Telemetry.Advice.Differed(read.Code, advice.Difference{Verdict: advice.Undecided})
		read.Telemetry.Quiet().Warn("so many hits differ from the backend's answers that some are not followed up",
			zap.String("route", read.Code))
		return false
	}
	v.suspects[variant] = true
	return true
}

func (v *Verifier) dismiss(variant keys.Variant) {
	v.mu.Lock()
	defer v.mu.Unlock()
	delete(v.suspects, variant)
}

// investigate gives each purge that could explain a difference its time. The backend may have made a change whose
// write has not been answered yet. It reaches no verdict if an event, a repeat or the TTL has ended the entry.
func (v *Verifier) investigate(s *suspect) (verdict advice.Verdict, reached bool) {
	ctx := s.read.Request.Context()
	if !s.stillHeld() && len(s.openWrites) == 0 {
		return 0, false
	}
	if err := v.awaitWrites(ctx, s); err != nil {
		return advice.Undecided, ctx.Err() == nil && s.stillHeld()
	}
	if !s.stillHeld() {
		return advice.DuringWrite, v.purgedByOpenWrite(s)
	}
	if !background.Sleep(ctx, eventGrace+s.terms.Again) {
		return 0, false
	}
	if s.terms.AwaitFeed != nil && s.stillHeld() {
		s.terms.AwaitFeed()
	}
	verdict = advice.Unexplained
	if refuses(s.fetched.status) {
		verdict = advice.Refused
	}
	return verdict, s.stillHeld() && s.sameSession()
}

func (v *Verifier) awaitWrites(ctx context.Context, s *suspect) error {
	ctx, cancel := context.WithTimeout(ctx, longestWrite)
	defer cancel()
	for _, slot := range s.read.Slots {
		if err := v.purger.Store.AwaitWritesTo(ctx, slot.Key, slot.Marks, s.seen.Entry.Groups); err != nil {
			return err
		}
	}
	return nil
}

// purgedByOpenWrite judges an entry that went while the open writes were waited for. This node does not see the
// writes of others, so on a fleet it takes one for the cause unless an event could be.
func (v *Verifier) purgedByOpenWrite(s *suspect) bool {
	if s.terms.Fenced || s.expired() {
		return false
	}
	return len(s.openWrites) > 0 || !s.terms.Events && v.purger.Store.Status().Nodes > 1
}

// lostAccess reports whether an answer turns away the credentials that the entry serves, or sends them to log in.
func (s *suspect) lostAccess(a answer) bool {
	return s.terms.Credentialed && a.status != s.seen.Entry.Status && (refuses(a.status) || redirects(a.status))
}

func (s *suspect) stillHeld() bool {
	now, fresh := s.read.Look()
	return fresh && slices.Equal(now.Stamps, s.seen.Stamps)
}

func (s *suspect) sameSession() bool { return s.read.Session == nil || s.read.Session.Unchanged() }

func (s *suspect) expired() bool {
	entry := s.seen.Entry
	now := s.read.Now()
	use, _ := s.read.Rules.Use(entry.Terms, entry.Age(now), s.read.Store.Clock(now), &s.read.Demands)
	return use != policy.UseAsIs
}
