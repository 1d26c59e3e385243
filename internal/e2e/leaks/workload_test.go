package leaks

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	eventSources = "events stream stream\nevents list list\nevents channel channel\n"

	// routes need no Redis.
	routes = `
		ttl 1h
		route /items/:id {
			key item:{id}
			purge_again 20ms
		}
		route /later {
			purge_again 5s
		}
		route /verified {
			verify 100%
		}
		route /prefetched {
			ttl 2s
			prefetch {
				request http://api.test/prefetched
				every 1s
			}
		}
	`

	redisRoutes = `
		session {
			cookie sid
			secret test-secret
			prefix sess:
			index members:{session.classId}
		}
		route /plan {
			key plan:{session.classId}
			scope shared
		}
		route /news {
			purge_on event Changed
		}
	`
)

// A system is a Caddy whose config uses all that works in the background.
type system struct {
	*server
	site    rig.Site
	backend *rig.Backend
	redis   *rig.Redis // Nil for the in-process store.
}

func inProcess(t *testing.T) *system {
	return newSystem(t, rig.Site{Directive: routes}.Using(t, nil))
}

func onRedis(t *testing.T) *system {
	redis := rig.StartRedis(t)
	s := newSystem(t, rig.Site{Options: eventSources, Directive: routes + redisRoutes}.Using(t, redis))
	s.redis = redis
	return s
}

func newSystem(t *testing.T, site rig.Site) *system {
	// Else reverse_proxy's idle connections would outlast their config.
	site.Backend.Handle("*", site.Backend.EchoWith("Connection", "close"))
	return &system{server: newServer(t), site: site, backend: site.Backend}
}

// run loads the site, and sees each feature at work.
func (s *system) run(t *testing.T) {
	t.Helper()
	prefetches := s.backend.Calls("GET /prefetched")
	rig.Must(t, s.load(t, s.site))
	s.useWrites(t)
	s.useVerify(t)
	if s.redis != nil {
		s.useSession(t)
		s.useEvents(t)
	}
	rig.Eventually(t, "a prefetch", func() bool { return s.backend.Calls("GET /prefetched") > prefetches })
}

func (s *system) useWrites(t *testing.T) {
	t.Helper()
	s.Warm(t, "/items/1")
	written := s.Send(t, http.MethodPut, "/items/1", nil).Version()
	s.Get(t, "/items/1").WantVersion(t, written)
	// This purge's repeat is still to come at the next reload or stop.
	s.Send(t, http.MethodPut, "/later", nil).WantStatus(t, http.StatusOK)
}

func (s *system) useVerify(t *testing.T) {
	t.Helper()
	s.Warm(t, "/verified")
	s.AwaitVersion(t, s.backend.Version.Add(1), "/verified")
}

func (s *system) useSession(t *testing.T) {
	t.Helper()
	rig.StoreSession(t, s.redis.Client, "sess:pupil", `{"cookie":{},"classId":5}`)
	s.WarmMemory(t, "/plan", "Cookie", rig.SessionCookie("sid", "pupil", "test-secret"))
}

func (s *system) useEvents(t *testing.T) {
	t.Helper()
	for _, command := range [][]any{
		{"XADD", "stream", "*", "type", "Changed"},
		{"LPUSH", "list", `{"type":"Changed"}`},
		{"PUBLISH", "channel", `{"type":"Changed"}`},
	} {
		s.Warm(t, "/news")
		version := s.backend.Version.Add(1)
		// A channel keeps nothing for a reader that has yet to subscribe, so the event is repeated.
		rig.Eventually(t, "an event purges", func() bool {
			s.redis.Do(t, command...)
			return s.Get(t, "/news").Version() == version
		})
	}
}
