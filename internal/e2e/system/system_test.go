package system

import (
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const secret = "test-secret"

// A system is a Redis, a backend and up to two nodes.
type system struct {
	site    rig.Site
	backend *rig.Backend
	redis   redis.UniversalClient
	link    *rig.Link // Node a's way to Redis, from startBehindLink.
	a, b    *rig.Node
}

func newSystem(t *testing.T, site rig.Site, store rig.Store, client redis.UniversalClient) *system {
	t.Helper()
	site = site.Using(t, store)
	site.Directive = rig.ReadyRoute + site.Directive
	return &system{site: site, backend: site.Backend, redis: client}
}

// withRedis starts a Redis and a backend, and no node yet.
func withRedis(t *testing.T, site rig.Site) *system {
	t.Helper()
	server := rig.StartRedis(t)
	return newSystem(t, site, server, server.Client)
}

// startOne starts node a on a plain Redis.
func startOne(t *testing.T, site rig.Site) *system {
	t.Helper()
	s := withRedis(t, site)
	s.a = rig.StartReady(t, s.site)
	s.awaitReaders(t)
	return s
}

// startBehindLink is startOne with a link between the node and Redis.
func startBehindLink(t *testing.T, site rig.Site) *system {
	t.Helper()
	server := rig.StartRedis(t)
	s := newSystem(t, site, server, server.Client)
	s.link = rig.StartLink(t, server.Addr)
	linked := s.site
	linked.Store = s.link
	s.a = rig.StartReady(t, linked)
	return s
}

// onFleets runs a test with two nodes, once on a plain Redis and once on a Cluster.
func onFleets(t *testing.T, site rig.Site, test func(*testing.T, *system)) {
	t.Helper()
	run := func(t *testing.T, s *system) {
		s.a = rig.StartReady(t, s.site)
		s.b = rig.StartReady(t, s.site)
		s.awaitReaders(t)
		test(t, s)
	}
	t.Run("standalone", func(t *testing.T) {
		t.Parallel()
		run(t, withRedis(t, site))
	})
	t.Run("cluster", func(t *testing.T) {
		t.Parallel()
		cluster := rig.StartCluster(t)
		run(t, newSystem(t, site, cluster, cluster.Client))
	})
}

// awaitReaders keeps a test's first event from coming before its stream's group, which would purge widely.
func (s *system) awaitReaders(t *testing.T) {
	t.Helper()
	if strings.Contains(s.site.Options, "events stream stream") {
		s.awaitAcknowledged(t, "stream")
	}
}

// run runs a subtest that is a method of system.
func (s *system) run(t *testing.T, name string, test func(*system, *testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { test(s, t) })
}

func (s *system) do(t *testing.T, words ...any) *redis.Cmd {
	t.Helper()
	cmd := s.redis.Do(t.Context(), words...)
	rig.Must(t, cmd.Err())
	return cmd
}

// existing returns those of the keys that Redis has.
func (s *system) existing(t *testing.T, keys ...string) []string {
	t.Helper()
	absent := func(key string) bool { return s.do(t, "EXISTS", key).Val() == int64(0) }
	return slices.DeleteFunc(slices.Clone(keys), absent)
}

func (s *system) wantKeys(t *testing.T, keys ...string) {
	t.Helper()
	rig.WantSame(t, "keys in Redis", s.existing(t, keys...), keys)
}

func (s *system) wantNoKeys(t *testing.T, keys ...string) {
	t.Helper()
	rig.WantSame(t, "keys in Redis", s.existing(t, keys...), nil)
}

// login stores a record as connect-redis does, and returns its Cookie header.
func (s *system) login(t *testing.T, id, record string) []string {
	t.Helper()
	rig.StoreSession(t, s.redis, "sess:"+id, record)
	return cookie(sign(id, secret))
}

// sign makes a cookie's value as express-session does.
func sign(id, secret string) string {
	return strings.TrimPrefix(rig.SessionCookie("sid", id, secret), "sid=")
}

func cookie(value string) []string { return []string{"Cookie", "sid=" + value} }

// sessionBlock is the session store that login writes to, with further lines.
func sessionBlock(lines ...string) string {
	return "session {\ncookie sid\nsecret " + secret + "\nprefix sess:\n" + strings.Join(lines, "\n") + "\n}\n"
}
