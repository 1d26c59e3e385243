package system

import (
	"net/http"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestAnIndexOfKeys(t *testing.T) {
	t.Parallel()
	s := startOne(t, rig.Site{Directive: sessionBlock(
		"index members:{session.classId} as=key",
		"destroy_on DELETE /classes/:classId",
	) + `
		route /plan {
			key plan:{session.classId}
			scope shared
			ttl 1h
		}`})
	s.run(t, "a session joins by its key", (*system).sessionJoinsByItsKey)
	s.run(t, "both spellings are pruned and destroyed alike", (*system).bothSpellingsAreRead)
	s.run(t, "the index outlives the backend's members", (*system).indexOutlivesTheBackendsMembers)
}

func (s *system) sessionJoinsByItsKey(t *testing.T) {
	header := s.login(t, "one", inClass(1))
	for range 2 { // the second time, the index has lost it
		s.a.Get(t, "/plan", header...)
		s.awaitMembers(t, 1, "sess:one")
		s.do(t, "DEL", "members:1")
	}
}

func (s *system) bothSpellingsAreRead(t *testing.T) {
	for _, id := range []string{"by-id", "by-key", "sess:odd-id"} {
		s.login(t, id, inClass(2))
	}
	s.login(t, "moved", inClass(3))
	s.do(t, "SET", "other", "no session")
	s.do(t, "SADD", "members:2", "by-id", "sess:by-key", "sess:odd-id", "sess:moved", "dead", "sess:dead")
	admin := s.login(t, "admin", inClass(2))
	s.a.Get(t, "/plan", admin...)
	s.awaitMembers(t, 2, "by-id", "sess:admin", "sess:by-key", "sess:moved", "sess:odd-id")

	s.do(t, "SADD", "members:2", "other")
	s.a.Send(t, http.MethodDelete, "/classes/2", nil, admin...).WantStatus(t, http.StatusOK)
	s.wantNoKeys(t, "sess:by-id", "sess:by-key", "sess:sess:odd-id", "sess:admin")
	s.wantKeys(t, "sess:moved", "other")
}

func (s *system) indexOutlivesTheBackendsMembers(t *testing.T) {
	const month = 720 * time.Hour
	s.a.Get(t, "/plan", s.login(t, "brief", inClass(4))...)
	s.awaitMembers(t, 4, "sess:brief")
	rig.Must(t, s.redis.Set(t.Context(), "sess:unseen", inClass(4), month).Err())
	s.do(t, "SADD", "members:4", "sess:unseen")
	s.a.Get(t, "/plan", cookie(sign("brief", secret))...)
	rig.Eventually(t, "the index outlives a member that no request has shown", func() bool {
		return s.redis.TTL(t.Context(), "members:4").Val() >= month
	})
}
