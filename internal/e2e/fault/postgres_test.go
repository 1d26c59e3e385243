package fault

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// outage is long enough for a feed that is not proved fresh to matter.
const outage = maxLag + time.Second

var feedFaults = []struct {
	name   string
	inject func(*shop)
}{
	{"lag the standby", func(s *shop) {
		s.controlReplay("pause")
		time.Sleep(outage) // longer than max_lag, so that a repeat by the clock would come too early
		s.controlReplay("resume")
		time.Sleep(outage)
	}},
	{"restart Postgres", func(s *shop) {
		s.writing.Lock()
		defer s.writing.Unlock()
		s.db.SQL(s.t, "CHECKPOINT")
		s.db.Restart(s.t)
	}},
	{"stall its link", func(s *shop) {
		s.link.Stall()
		time.Sleep(outage)
		s.link.Restore()
	}},
	{"cut its link", func(s *shop) {
		s.link.Cut()
		time.Sleep(outage)
		s.link.Restore()
	}},
	{"pause the reader", func(s *shop) {
		reader := s.reader()
		reader.Pause()
		time.Sleep(2 * outage) // another takes over meanwhile
		reader.Resume()
	}},
	{"reload the reader", func(s *shop) { s.reader().Reload(s.t, s.site) }},
	{"kill the reader", func(s *shop) {
		reader := s.reader()
		reader.Kill()
		time.Sleep(outage)
		reader.Restart(s.t)
	}},
}

func TestFaultsOfTheFeed(t *testing.T) {
	if *longReads == 0 {
		t.Parallel()
	}
	s := startShop(t, rig.Binary(t))
	s.awaitHits()
	stop := s.startClients()
	random := rand.New(rand.NewPCG(*seed, 0))
	injected := 0
	for injected == 0 || s.readCount() < *longReads {
		for _, i := range random.Perm(len(feedFaults)) {
			before := len(s.staleReads())
			injected++
			s.migrate(injected)
			s.db.SQL(t, fmt.Sprintf("UPDATE items SET version = %d WHERE id = %d", injected, standbyItem))
			feedFaults[i].inject(s)
			s.awaitHits()
			if stale := s.staleReads()[before:]; len(stale) > 0 {
				t.Errorf("%s: %d stale reads, such as:\n%s", feedFaults[i].name, len(stale), stale[0])
			}
		}
	}
	stop()
	t.Logf("seed %d, %d faults: %d reads, %d hits, %d stale", *seed, injected, s.reads, s.hits, len(s.stale))
	if len(s.stale) > 0 || s.hits == 0 {
		t.Errorf("%d of %d reads were stale, and %d were hits", len(s.stale), s.reads, s.hits)
	}
}

func (s *shop) controlReplay(verb string) {
	_, err := s.standby.Exec(s.t.Context(), "SELECT pg_wal_replay_"+verb+"()")
	rig.Must(s.t, err)
}

func (s *shop) readCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reads
}
