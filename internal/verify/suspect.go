package verify

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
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
	s.read = s.read.Detach(s.read.Background.Context())
	started := s.read.Background.Go(func() {
		defer v.dismiss(variant)
		v.investigate(s)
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

// investigate gives each purge that could explain a difference its time. The
// backend may have made a change whose write has not been answered yet.
func (v *Verifier) investigate(s *suspect) {
	ctx := s.read.Request.Context()
	servedOn := s.stillHeld()
	if !servedOn && len(s.openWrites) == 0 {
		return
	}
	if err := v.awaitWrites(ctx, s); err != nil {
		if ctx.Err() == nil && s.stillHeld() {
			s.report(advice.Undecided)
			v.purge(s)
		}
		return
	}
	if !s.stillHeld() {
		if v.purgedByOpenWrite(s) {
			s.difference.Writes = s.openWrites
			s.report(advice.DuringWrite)
		}
		return
	}
	if background.Sleep(ctx, eventGrace+s.terms.Again) && s.stillHeld() && s.sameSession() {
		s.report(s.difference.Verdict)
		v.purge(s)
	}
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

func (v *Verifier) purge(s *suspect) {
	purge := &invalidate.Purge{Cause: "verify"}
	for _, slot := range s.read.Slots {
		purge.Keys = append(purge.Keys, slot.Key)
	}
	purge.Tidy()
	_ = v.purger.Purge(purge) // one that fails is owed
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
