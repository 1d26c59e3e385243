package fault

import (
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
			feedFaults[i].inject(s)
			s.awaitHits()
			injected++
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

func (s *shop) readCount() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.reads
}
