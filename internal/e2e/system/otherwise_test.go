package system

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var otherwiseSite = rig.Site{Directive: sessionBlock(
	"index org_sessions:{session.org}",
	"destroy_on DELETE /me/org org={gate.token.org.id}",
) + `
	ttl 1h
	scope shared
	gate token /me/* {
		check /internal/me
		ttl 1h
		otherwise bypass
	}
	gate paid /me/report {
		check /internal/paid/{gate.token.org.id}
		ttl 1h
		optional
	}
	gate class /class/* {
		check /internal/classes/{session.classId}
		ttl 1h
		otherwise bypass
	}
	gate graph /graph {
		check /internal/graph
		ttl 1h
		store_if data.viewer
	}
	enqueue jobs POST /me/jobs org={gate.token.org.id}
	route /me/plan {
		key plan:{gate.token.org.id}
		purge_on POST /me/plan/edit id={gate.token.org.id}
	}
	route /me/news
	route /me/rows {
		filter {
			where kind
		}
	}
	route /me/observed {
		observe
	}
	route /class/list`}

func TestOtherwiseBypass(t *testing.T) {
	t.Parallel()
	s := startBehindLink(t, otherwiseSite)
	s.backend.Handle("/internal/me", admit)
	s.run(t, "a read without a yes is the backend's", (*system).readWithoutAYesBypasses)
	s.run(t, "its filter still applies", (*system).filterAppliesWithoutAYes)
	s.run(t, "a read whose check fails is the backend's", (*system).failedCheckBypasses)
	s.run(t, "a preflight passes", (*system).preflightPasses)
	s.run(t, "a write without a yes widens", (*system).writeWithoutAYesWidens)
	s.run(t, "and neither destroys nor enqueues by the answer", (*system).writeWithoutAYesRunsNoJob)
	s.run(t, "a later gate still refuses", (*system).laterGateStillRefuses)
	s.run(t, "a 200 that fails store_if is a 403", (*system).failedTestIsForbidden)
	s.run(t, "a session that cannot be used", (*system).unusableSessionBypasses)
}

func wantLeftToBackend(t *testing.T, reply *rig.Reply) *rig.Reply {
	t.Helper()
	return reply.Want(t, "fwd=bypass", "detail=gate", "!stored")
}

func (s *system) readWithoutAYesBypasses(t *testing.T) {
	for _, path := range []string{"/me/news", "/me/observed"} {
		s.backend.Handle("GET "+path, rig.Respond(http.StatusOK, "for visitors"))
		wantLeftToBackend(t, s.a.Get(t, path)).WantBody(t, "for visitors")
		s.backend.Handle("GET "+path, rig.Respond(http.StatusOK, "for members"))
		s.a.Get(t, path, bearer("good-a")...).Want(t, "!hit").WantBody(t, "for members")
		s.backend.Handle("GET "+path, rig.Respond(http.StatusFound, "", "Location", "/join"))
		wantLeftToBackend(t, s.a.Get(t, path, bearer("bad")...)).
			WantStatus(t, http.StatusFound).
			WantHeader(t, "Location", "/join").
			WantHeader(t, "WWW-Authenticate", "")
	}
	s.a.Get(t, "/me/news", bearer("good-b")...).Want(t, "hit").WantBody(t, "for members")
}

func (s *system) failedCheckBypasses(t *testing.T) {
	defer s.backend.Handle("/internal/me", admit)
	for _, failure := range []http.HandlerFunc{rig.HangUp, rig.Respond(http.StatusInternalServerError, "{}")} {
		s.backend.Handle("/internal/me", failure)
		wantLeftToBackend(t, s.a.Get(t, "/me/plan", bearer("good-new")...)).WantJSON(t, "path", "/me/plan")
	}
}

func (s *system) preflightPasses(t *testing.T) {
	s.backend.Handle("OPTIONS /me/plan", rig.Respond(http.StatusNoContent, "", "Access-Control-Allow-Origin", "*"))
	s.a.Send(t, http.MethodOptions, "/me/plan", nil).WantHeader(t, "Access-Control-Allow-Origin", "*")
}

func (s *system) writeWithoutAYesWidens(t *testing.T) {
	s.a.Warm(t, "/me/plan", bearer("good-a")...)
	s.a.Warm(t, "/me/plan", bearer("good-b")...)
	s.a.Send(t, http.MethodPost, "/me/plan/edit", nil, bearer("good-a")...)
	s.a.Get(t, "/me/plan", bearer("good-a")...).Want(t, "stored")
	s.a.Get(t, "/me/plan", bearer("good-b")...).Want(t, "hit")

	s.a.Send(t, http.MethodPost, "/me/plan/edit", nil, bearer("bad")...).WantStatus(t, http.StatusOK)
	s.a.Get(t, "/me/plan", bearer("good-a")...).Want(t, "stored")
	s.a.Get(t, "/me/plan", bearer("good-b")...).Want(t, "stored")

	s.backend.Handle("POST /me/plan/edit", rig.Respond(http.StatusUnauthorized, "{}"))
	s.a.Send(t, http.MethodPost, "/me/plan/edit", nil, bearer("bad")...).WantStatus(t, http.StatusUnauthorized)
	s.a.Get(t, "/me/plan", bearer("good-a")...).Want(t, "hit")
}

func (s *system) writeWithoutAYesRunsNoJob(t *testing.T) {
	session := s.login(t, "in-org", `{"org":"a"}`)
	s.do(t, "SADD", "org_sessions:a", "in-org")
	send := func(token string) {
		header := append(bearer(token), session...)
		s.a.Send(t, http.MethodPost, "/me/jobs", nil, header...).WantStatus(t, http.StatusOK)
		s.a.Send(t, http.MethodDelete, "/me/org", nil, header...).WantStatus(t, http.StatusOK)
	}
	send("bad")
	rig.WantSame(t, "without a yes", s.existing(t, "jobs", "sess:in-org"), []string{"sess:in-org"})
	send("good-a")
	rig.WantSame(t, "with a yes", s.existing(t, "jobs", "sess:in-org"), []string{"jobs"})
}

func (s *system) laterGateStillRefuses(t *testing.T) {
	s.a.Get(t, "/me/report", bearer("bad")...).WantStatus(t, http.StatusUnauthorized)
	s.backend.WantCalls(t, "GET /me/report", 0)
	s.a.Get(t, "/me/report", bearer("good-a")...).WantStatus(t, http.StatusOK)
}

func (s *system) failedTestIsForbidden(t *testing.T) {
	s.backend.Handle("/internal/graph", rig.Respond(http.StatusOK, `{"data":{"viewer":null}}`))
	s.a.Get(t, "/graph", bearer("x")...).WantStatus(t, http.StatusForbidden).Want(t, "detail=gate").WantBody(t, "")
	s.backend.WantCalls(t, "GET /graph", 0)
	s.backend.Handle("/internal/graph", rig.Respond(http.StatusOK, `{"data":{"viewer":{"id":1}}}`))
	s.a.Get(t, "/graph", bearer("x")...).WantStatus(t, http.StatusOK)
}

func (s *system) unusableSessionBypasses(t *testing.T) {
	member := s.login(t, "member", inClass(1))
	s.a.Warm(t, "/class/list", member...)
	twice := []string{"Cookie", member[1] + "; " + member[1]}
	for _, header := range [][]string{nil, twice, s.login(t, "corrupt", "not JSON")} {
		wantLeftToBackend(t, s.a.Get(t, "/class/list", header...)).WantStatus(t, http.StatusOK)
	}
	s.link.Cut()
	wantLeftToBackend(t, s.a.Get(t, "/class/list", member...)).WantStatus(t, http.StatusOK)
}

func (s *system) filterAppliesWithoutAYes(t *testing.T) {
	s.backend.Handle("GET /me/rows", rig.Respond(http.StatusOK, `[{"kind":"a"},{"kind":"b"}]`))
	wantLeftToBackend(t, s.a.Get(t, "/me/rows?kind=a")).WantBody(t, `[{"kind":"a"}]`)
}
