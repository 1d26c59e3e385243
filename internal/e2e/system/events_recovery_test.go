package system

import (
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var durableSite = rig.Site{Options: "events stream stream\nevents list list", Directive: eventSite.Directive}

func changed(id int) event { return event{"type": "Changed", "tenant": "t", "id": id} }

// warmItems caches items 1 to 3, then changes them in the backend.
func (s *system) warmItems(t *testing.T) (version int64) {
	t.Helper()
	for _, path := range tenantPaths[:3] {
		s.a.Warm(t, "/t/"+path)
	}
	return s.backend.Version.Add(1)
}

// changeTwoItems names item 1 on the stream and item 2 on the list.
func (s *system) changeTwoItems(t *testing.T) {
	t.Helper()
	s.emit(t, "stream", changed(1))
	s.emit(t, "list", changed(2))
}

func (s *system) awaitTwoItems(t *testing.T, node *rig.Node, version int64) {
	t.Helper()
	node.AwaitVersion(t, version, "/t/items/1")
	node.AwaitVersion(t, version, "/t/items/2")
	s.awaitDrained(t)
}

func TestEventsWaitWhileNoNodeRuns(t *testing.T) {
	t.Parallel()
	s := startOne(t, durableSite)
	version := s.warmItems(t)
	s.a.Stop(t)
	s.changeTwoItems(t)
	s.a.Restart(t)
	s.awaitTwoItems(t, s.a, version)
	s.a.Warm(t, "/t/items/3").WantVersion(t, version-1)
}

func TestEventsAreTakenOverFromADeadNode(t *testing.T) {
	t.Parallel()
	s := startOne(t, durableSite)
	version := s.warmItems(t)
	// What a node leaves behind that dies between taking an event and purging.
	const processing = "cache:{list}processing"
	_, err := s.redis.TxPipelined(t.Context(), func(pipe redis.Pipeliner) error {
		pipe.XAdd(t.Context(), &redis.XAddArgs{Stream: "stream", Values: changed(1)})
		pipe.Do(t.Context(), "XREADGROUP", "GROUP", "cache:", "dead", "STREAMS", "stream", ">")
		pipe.LPush(t.Context(), processing, "not json", `{"type":"Changed","tenant":"t","id":2}`)
		return nil
	})
	rig.Must(t, err)
	s.awaitTwoItems(t, s.a, version)
	s.a.Get(t, "/t/items/3").WantVersion(t, version-1)
	rig.Eventually(t, "nothing is left in hand", func() bool { return len(s.existing(t, processing)) == 0 })
}

func TestEventsSentDuringAnOutageAreRead(t *testing.T) {
	t.Parallel()
	s := startBehindLink(t, durableSite)
	s.awaitDrained(t)
	version := s.warmItems(t)
	s.link.Stall()
	s.changeTwoItems(t)
	s.link.Cut()
	s.link.Restore()
	s.awaitDrained(t)
	for _, path := range []string{"/t/items/1", "/t/items/2"} {
		// A bypass would show the new version too.
		rig.Eventually(t, path+" is cached anew", func() bool { return s.a.Warm(t, path).Version() == version })
	}
}

func TestAGapInAStreamWidens(t *testing.T) {
	t.Parallel()
	site := durableSite
	site.Directive += "\nroute /no-events"
	s := startOne(t, site)
	s.emit(t, "stream", changed(9))
	s.awaitDrained(t)

	t.Run("trimming what was read is no gap", func(t *testing.T) {
		version := s.warmItems(t)
		s.do(t, "XTRIM", "stream", "MAXLEN", 0)
		s.emit(t, "stream", changed(1))
		s.awaitDrained(t)
		s.a.Get(t, "/t/items/1").WantVersion(t, version)
		s.a.Get(t, "/t/items/2").WantVersion(t, version-1)
	})
	before := s.a.Warm(t, "/no-events").Version()
	for name, kept := range map[string]int{"some events are left": 1, "no event is left": 0} {
		t.Run(name, func(t *testing.T) {
			s.awaitDrained(t)
			version := s.warmItems(t)
			s.a.Stop(t)
			s.emit(t, "stream", changed(1))
			s.emit(t, "stream", changed(9))
			s.do(t, "XTRIM", "stream", "MAXLEN", kept)
			s.a.Restart(t)
			s.a.Warm(t, "/ready")
			s.a.AwaitVersion(t, version, "/t/items/1")
		})
	}
	t.Run("under a running node", func(t *testing.T) {
		s.awaitDrained(t)
		version := s.warmItems(t)
		s.do(t, "EVAL", `
			redis.call('XADD', KEYS[1], '*', 'type', 'Changed', 'tenant', 't', 'id', 1)
			return redis.call('XADD', KEYS[1], 'MAXLEN', 1, '*', 'type', 'Changed', 'tenant', 't', 'id', 9)`,
			1, "stream")
		s.a.AwaitVersion(t, version, "/t/items/1")
	})
	t.Run("an unread entry is deleted", func(t *testing.T) {
		s.awaitDrained(t)
		version := s.warmItems(t)
		s.do(t, "EVAL", `return redis.call('XDEL', KEYS[1], redis.call('XADD', KEYS[1], '*', 'type', 'Changed'))`,
			1, "stream")
		s.a.AwaitVersion(t, version, "/t/items/1")
		s.awaitDrained(t)
	})
	t.Run("a gap is made up for once", func(t *testing.T) {
		version := s.warmItems(t)
		s.a.Reload(t, s.site)
		s.emit(t, "stream", changed(1))
		s.awaitDrained(t)
		s.a.Get(t, "/t/items/2").WantVersion(t, version-1)
	})
	t.Run("a node died before it made up for one", func(t *testing.T) {
		version := s.warmItems(t)
		s.do(t, "XGROUP", "CREATECONSUMER", "stream", "cache:", "gap:left-behind")
		s.a.AwaitVersion(t, version, "/t/items/1")
	})
	s.a.Warm(t, "/no-events").WantVersion(t, before)
}

func TestEventReadersRecover(t *testing.T) {
	t.Parallel()
	s := startOne(t, durableSite)
	for _, c := range []struct {
		name   string
		mishap func(*testing.T)
	}{
		{"a flush", func(t *testing.T) {
			s.do(t, "FLUSHALL")
			rig.Eventually(t, "the flush reaches the memory tier", func() bool {
				return !s.a.Get(t, "/ready").Has("hit")
			})
		}},
		{"a deleted stream", func(t *testing.T) { s.do(t, "DEL", "stream") }},
		{"a destroyed group", func(t *testing.T) { s.do(t, "XGROUP", "DESTROY", "stream", "cache:") }},
		{"a reload", func(t *testing.T) { s.a.Reload(t, s.site) }},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.mishap(t)
			version := s.warmItems(t)
			s.changeTwoItems(t)
			s.awaitTwoItems(t, s.a, version)
		})
	}
}

func TestEachPrefixReadsTheWholeStream(t *testing.T) {
	t.Parallel()
	s := startOne(t, durableSite)
	other := s.site
	other.Options = rig.LongTimeout + "prefix other:\nevents stream stream"
	s.b = rig.StartReady(t, other)
	rig.Eventually(t, "each has a group", func() bool {
		return len(s.redis.XInfoGroups(t.Context(), "stream").Val()) == 2
	})
	s.b.Warm(t, "/t/items/1")
	version := s.warmItems(t)
	s.emit(t, "stream", changed(1))
	s.a.AwaitVersion(t, version, "/t/items/1")
	s.b.AwaitVersion(t, version, "/t/items/1")
}
