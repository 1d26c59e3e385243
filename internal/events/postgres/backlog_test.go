package postgres

import (
	"fmt"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func mustParse(t *testing.T, text string) snapshot {
	s, err := parseSnapshot(text)
	rig.Must(t, err)
	return s
}

func TestASnapshotSeesAcrossTheWrapOfIDs(t *testing.T) {
	const wrap = 1 << 32
	s := mustParse(t, fmt.Sprintf("%d:%d:%d,%d", wrap-2, wrap+6, wrap-2, wrap+4))
	visible := map[uint32]bool{wrap - 3: true, wrap - 2: false, wrap - 1: true, 4: false, 5: true, 6: false}
	for xid, want := range visible {
		rig.WantEqual(t, fmt.Sprint("sees ", xid), s.sees(xid), want)
	}
}

func FuzzParseSnapshot(f *testing.F) {
	f.Add("10:14:10,12")
	f.Add("3:3:")
	f.Fuzz(func(t *testing.T, text string) {
		if s, err := parseSnapshot(text); err == nil && s.sees(uint32(s.next)) {
			t.Errorf("%q sees a transaction that has not begun", text)
		}
	})
}

func TestABatchIsPurgedWheneverOneOfItsCommitsBecomesVisible(t *testing.T) {
	sink := needing()
	var b backlog
	b.add(&changes{batch: &recordedBatch{sink, []string{"both"}}, xids: []uint32{10, 11}})
	for _, step := range []struct {
		snapshot string
		want     []string
	}{
		{"10:10:", nil},
		{"10:12:10", []string{"both"}},
		{"10:13:10", nil},
		{"13:13:", []string{"both"}},
	} {
		rig.Must(t, b.purgeVisible(mustParse(t, step.snapshot), sink.purge))
		rig.WantSame(t, step.snapshot, sink.take(), step.want)
	}
	rig.WantEqual(t, "batches left", len(b), 0)
}

func TestALongBacklogWidens(t *testing.T) {
	sink := needing()
	var b backlog
	for xid := range uint32(mostWaiting + 1) {
		b.add(&changes{batch: sink.NewBatch(), xids: []uint32{100 + xid}})
	}
	rig.WantEqual(t, "batches", len(b), 1)
	rig.Must(t, b.purgeVisible(mustParse(t, "101:101:"), sink.purge))
	rig.WantSame(t, "purged", sink.take(), []string{purgedAll})
	rig.WantEqual(t, "commits that still wait", len(b[0].xids), mostWaiting)
}
