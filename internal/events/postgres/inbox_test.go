package postgres

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestAnUnfinishedTransactionStaysButHoldsUpNoOther(t *testing.T) {
	current := &rules{sink: needing()}
	in := newInbox(current)
	wantTaken := func(what string, by *rules, want ...uint32) {
		t.Helper()
		var got []uint32
		if taken := in.take(by).changes; taken != nil {
			got = taken.xids
		}
		rig.WantSame(t, what, got, want)
	}

	in.addChange(1, new(Change))
	wantTaken("midway", current)
	in.commit()
	in.addChange(2, new(Change))
	wantTaken("with a finished one", current, 1, 2)
	in.addChange(2, new(Change))
	wantTaken("its rest", current)
	in.commit()
	wantTaken("at its end", current, 2)

	in.addChange(3, new(Change))
	wantTaken("for other rules", &rules{sink: needing(), ruleSet: "other"}, 3)
}
