package system

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var gateSite = rig.Site{
	Before: "respond /internal/* 404",
	Directive: sessionBlock() + `
		ttl 1h
		scope shared
		gate token /me/* {
			check /internal/me
			ttl 1h
		}
		gate project /projects/:project/* {
			check /internal/projects/{project}
			key project:{project}
			ttl 1h
			purge_on DELETE /members/:project
		}
		gate account /accounts/* {
			check /internal/accounts/{accountId}
			key account:{session.accountId}
			ttl 1h
			optional
		}
		gate file /files {
			check /internal/files/{name}?owner={query.name}
			key file:{name}
			ttl 1h
		}
		gate brief /brief {
			check /internal/brief
			ttl 1s
		}
		gate tenant /tenant {
			check /internal/tenant
			key tenant:{header.X-Tenant}
		}
		route /me/plan {
			key plan:{gate.token.org.id}
			purge_on POST /me/plan/edit id={gate.token.org.id}
		}
		route /projects/:project/board {
			key board:{project}
			purge_on POST /projects/:project/cards
		}`,
}

func bearer(token string) []string { return []string{"Authorization", "Bearer " + token} }

// admit answers yes to tokens that begin with "good", and names an organisation by their last letter.
func admit(w http.ResponseWriter, r *http.Request) {
	token := r.Header.Get("Authorization")
	if !strings.HasPrefix(token, "Bearer good") {
		rig.Respond(http.StatusForbidden, `{"error":"who?"}`, "WWW-Authenticate", "Bearer")(w, r)
		return
	}
	rig.Respond(http.StatusOK, `{"org":{"id":"`+token[len(token)-1:]+`"}}`)(w, r)
}

func wantRefused(t *testing.T, reply *rig.Reply) {
	t.Helper()
	if reply.Status < http.StatusBadRequest {
		t.Errorf("the gate let in %s", reply)
	}
}

func TestGates(t *testing.T) {
	t.Parallel()
	onFleets(t, gateSite, func(t *testing.T, s *system) {
		s.backend.Handle("/internal/me", admit)
		s.run(t, "a yes is kept and a no is not", (*system).gateKeepsOnlyAYes)
		s.run(t, "the check is a plain GET with the credentials", (*system).checkIsAPlainGet)
		s.run(t, "its JSON fills params", (*system).gateJSONFillsParams)
		s.run(t, "a yes covers host, URL and credentials", (*system).yesCoversHostAndCredentials)
		s.run(t, "session params drop the credentials", (*system).sessionGateIsShared)
		s.run(t, "a purge ends a yes", (*system).purgeEndsAYes)
		s.run(t, "a slow yes does not outlive a purge", (*system).purgeVoidsASlowYes)
		s.run(t, "a yes expires", (*system).yesExpires)
		s.run(t, "a stale yes never stands in", (*system).staleYesIsNoYes)
		s.run(t, "a failing check fails closed", (*system).gateFailsClosed)
		s.run(t, "other spellings do not pass", (*system).gateMatchesGenerously)
		s.run(t, "values are escaped", (*system).checkValuesAreEscaped)
		s.run(t, "a refused write purges nothing", (*system).refusedWritePurgesNothing)
		s.run(t, "a crowd makes one check", (*system).crowdMakesOneCheck)
	})
}

func (s *system) gateKeepsOnlyAYes(t *testing.T) {
	s.backend.WantCallsDuring(t, "GET /internal/me", 1, func() {
		for _, node := range []*rig.Node{s.a, s.a, s.b} {
			node.Get(t, "/me/uncached", bearer("good-a")...).WantJSON(t, "path", "/me/uncached")
		}
	})
	s.backend.WantCallsDuring(t, "GET /internal/me", 3, func() {
		for _, header := range [][]string{bearer("bad"), bearer("bad"), nil} {
			s.a.Get(t, "/me/uncached", header...).WantStatus(t, http.StatusForbidden).
				WantBody(t, `{"error":"who?"}`).WantHeader(t, "WWW-Authenticate", "Bearer")
		}
	})
	s.backend.WantCalls(t, "GET /me/uncached", 3)
	s.a.Get(t, "/internal/me", bearer("good-a")...).WantStatus(t, http.StatusNotFound)
}

func (s *system) checkIsAPlainGet(t *testing.T) {
	s.a.Send(t, http.MethodPost, "/projects/plain/cards?draft=1", `{"card":1}`, "Authorization", "Bearer plain",
		"Cookie", "a=b", "X-Api-Key", "k", "If-None-Match", `"x"`, "Range", "bytes=0-1", "Accept-Encoding", "br").
		WantJSON(t, "body", `{"card":1}`).WantJSON(t, "query", "draft=1")
	s.backend.WantCalls(t, "GET /internal/projects/plain", 1)
	for _, check := range s.backend.Received("GET /internal/projects/plain") {
		got := []string{check.Host, check.URL.RawQuery, check.Content}
		for _, name := range []string{"Authorization", "Cookie", "X-Api-Key", "If-None-Match", "Range"} {
			got = append(got, check.Header.Get(name))
		}
		rig.WantSame(t, "the check", got, []string{rig.Host, "", "", "Bearer plain", "a=b", "k", "", ""})
	}
}

func (s *system) gateJSONFillsParams(t *testing.T) {
	s.a.Get(t, "/me/plan", bearer("good-1x")...).Want(t, "stored")
	s.b.Get(t, "/me/plan", bearer("good-2x")...).Want(t, "hit")
	s.b.Get(t, "/me/plan", bearer("good-3y")...).Want(t, "stored")
	s.wantKeys(t, "cache:plan:x", "cache:plan:y")
	s.b.Get(t, "/me/plan", bearer("bad-x")...).WantStatus(t, http.StatusForbidden)
	s.a.Send(t, http.MethodPost, "/me/plan/edit", nil, bearer("good-1x")...)
	s.b.Get(t, "/me/plan", bearer("good-2x")...).Want(t, "!hit")
	s.b.Get(t, "/me/plan", bearer("good-3y")...).Want(t, "hit")
}

func (s *system) yesCoversHostAndCredentials(t *testing.T) {
	s.backend.Handle("/internal/projects/p1", admit)
	s.a.Warm(t, "/projects/p1/board", bearer("good")...)
	s.wantKeys(t, "cache:project:p1")
	s.a.Get(t, "/projects/p1/board", bearer("bad")...).WantStatus(t, http.StatusForbidden)
	s.a.Get(t, "/projects/p1/board").WantStatus(t, http.StatusForbidden)
	s.a.Send(t, http.MethodHead, "/projects/p1/board", nil).WantStatus(t, http.StatusForbidden)
	s.backend.WantCallsDuring(t, "GET /internal/projects/p1", 2, func() {
		s.a.Get(t, "/projects/p1/board", slices.Concat(bearer("good"), []string{"Host", "other.test"})...)
		s.a.Get(t, "/projects/p1/board", slices.Concat(bearer("good"), []string{"X-Api-Key", "k"})...)
	})
}

func (s *system) sessionGateIsShared(t *testing.T) {
	s.a.Get(t, "/accounts/x", s.login(t, "phone", `{"accountId":7}`)...).WantStatus(t, http.StatusOK)
	s.b.Get(t, "/accounts/x", s.login(t, "laptop", `{"accountId":7}`)...).WantStatus(t, http.StatusOK)
	s.backend.WantCalls(t, "GET /internal/accounts/7", 1)

	s.a.Get(t, "/accounts/x", s.login(t, "guest", `{}`)...).WantStatus(t, http.StatusOK)
	s.a.Get(t, "/accounts/x").WantStatus(t, http.StatusOK)
	s.backend.WantCalls(t, "GET /internal/accounts/", 0)
	// Unknown is not absent, so `optional` does not skip the gate.
	s.a.Get(t, "/accounts/x", s.login(t, "corrupt", `{"accountId":`)...).WantStatus(t, http.StatusServiceUnavailable)
}

func (s *system) purgeEndsAYes(t *testing.T) {
	s.b.WarmMemory(t, "/projects/p2/board", bearer("one")...)
	s.b.WarmMemory(t, "/projects/p2/board", bearer("two")...)
	s.backend.Handle("/internal/projects/p2", admit)
	s.a.Send(t, http.MethodDelete, "/members/p2", nil, bearer("admin")...)
	s.b.Get(t, "/projects/p2/board", bearer("one")...).WantStatus(t, http.StatusForbidden)
	s.b.Get(t, "/projects/p2/board", bearer("two")...).WantStatus(t, http.StatusForbidden)
}

func (s *system) purgeVoidsASlowYes(t *testing.T) {
	hold := s.backend.Hold("GET /internal/projects/p3")
	slow := s.b.Begin(http.MethodGet, "/projects/p3/board", nil, bearer("one")...)
	hold.AwaitReached(t)
	s.backend.Handle("/internal/projects/p3", admit)
	s.a.Send(t, http.MethodDelete, "/members/p3", nil, bearer("admin")...)
	s.b.Get(t, "/projects/p3/board", bearer("one")...).WantStatus(t, http.StatusForbidden)
	hold.Release()
	slow.Reply(t)
	s.b.Get(t, "/projects/p3/board", bearer("one")...).WantStatus(t, http.StatusForbidden)
}

func (s *system) yesExpires(t *testing.T) {
	s.a.Get(t, "/brief", bearer("one")...).WantStatus(t, http.StatusOK)
	s.backend.Handle("/internal/brief", rig.Respond(http.StatusInternalServerError, "{}"))
	s.a.AwaitStatus(t, http.StatusInternalServerError, "/brief", bearer("one")...)
}

func (s *system) staleYesIsNoYes(t *testing.T) {
	for _, leave := range []string{"stale-if-error", "stale-while-revalidate"} {
		s.backend.Handle("/internal/tenant",
			rig.Respond(http.StatusOK, "{}", "Cache-Control", "max-age=0, "+leave+"=3600"))
		s.a.Get(t, "/tenant", "X-Tenant", leave).WantStatus(t, http.StatusOK)
		s.backend.Handle("/internal/tenant", rig.Respond(http.StatusServiceUnavailable, "{}"))
		wantRefused(t, s.a.Get(t, "/tenant", "X-Tenant", leave))
	}
	check := s.backend.Received("GET /internal/tenant")[0]
	rig.WantSame(t, "the header that a param reads", check.Header["X-Tenant"], []string{"stale-if-error"})
}

func (s *system) gateFailsClosed(t *testing.T) {
	for name, c := range map[string]struct {
		check http.HandlerFunc
		want  int
	}{
		"error":        {rig.Respond(http.StatusInternalServerError, "{}"), http.StatusInternalServerError},
		"redirect":     {rig.Respond(http.StatusFound, nil, "Location", "/ready"), http.StatusFound},
		"not-modified": {rig.Respond(http.StatusNotModified, nil), http.StatusNotModified},
		"hang-up":      {rig.HangUp, http.StatusBadGateway},
		"cut-short":    {rig.Respond(http.StatusOK, "{", "Content-Length", "100"), http.StatusBadGateway},
	} {
		t.Run(name, func(t *testing.T) {
			board := "/projects/" + name + "/board"
			s.a.Warm(t, board, bearer("earlier")...)
			s.backend.Handle("/internal/projects/"+name, c.check)
			s.a.Get(t, board, bearer("later")...).WantStatus(t, c.want)
			s.b.Get(t, board, bearer("later")...).WantStatus(t, c.want)
		})
	}
	for name, check := range map[string]http.HandlerFunc{
		"empty": rig.Respond(http.StatusNoContent, nil), "text": rig.Respond(http.StatusAccepted, "yes"),
	} {
		s.backend.Handle("/internal/projects/"+name, check)
		s.a.Warm(t, "/projects/"+name+"/board", bearer("one")...)
		s.backend.WantCalls(t, "GET /internal/projects/"+name, 1)
	}
}

func (s *system) gateMatchesGenerously(t *testing.T) {
	for _, path := range []string{
		"/ME/x",
		"//me/x",
		"/me//x",
		"/x/../me/x",
		"/%6De/x",
		"/me%2Fx",
		"/me/",
		"/me",
		"/me/../x",
		"/me/%2e%2e/x",
	} {
		wantRefused(t, s.a.Get(t, path, bearer("bad")...))
	}
	s.backend.Handle("/internal/projects/theirs", admit)
	for _, path := range []string{
		"/projects/theirs/../mine/board", "/projects/mine/../theirs/board", "/projects/mine%2F..%2Ftheirs/board",
		"/files?name=mine&name=theirs", "/files?name=..", "/files?name=.",
	} {
		wantRefused(t, s.a.Get(t, path, bearer("bad")...))
	}
	s.a.Get(t, "/files", bearer("good")...).WantStatus(t, http.StatusUnauthorized)
}

func (s *system) checkValuesAreEscaped(t *testing.T) {
	const name = "a/../b?c=d&e#f {env.HOME}%41"
	s.a.Get(t, "/files?name=a%2F..%2Fb%3Fc%3Dd%26e%23f+%7Benv.HOME%7D%2541", bearer("good")...).
		WantStatus(t, http.StatusOK)
	s.backend.WantCalls(t, "GET /internal/files/"+name, 1)
	for _, check := range s.backend.Received("GET /internal/files/" + name) {
		query := check.URL.Query()
		if strings.Count(check.RequestURI, "/") != 3 || len(query) != 1 || query.Get("owner") != name {
			t.Errorf("the check asked for %s", check.RequestURI)
		}
	}
}

func (s *system) refusedWritePurgesNothing(t *testing.T) {
	s.a.Warm(t, "/projects/p4/board", bearer("good")...)
	for _, status := range []int{http.StatusFound, http.StatusForbidden, http.StatusInternalServerError} {
		s.backend.Handle("/internal/projects/p4", rig.Respond(status, "{}"))
		s.a.Send(t, http.MethodPost, "/projects/p4/cards", nil, bearer("bad")...).WantStatus(t, status)
		s.a.Get(t, "/projects/p4/board", bearer("good")...).Want(t, "hit")
	}
	s.backend.WantCalls(t, "POST /projects/p4/cards", 0)
}

func (s *system) crowdMakesOneCheck(t *testing.T) {
	hold := s.backend.Hold("GET /internal/projects/p5")
	var crowd []*rig.Pending
	for _, node := range slices.Repeat([]*rig.Node{s.a, s.b}, 8) {
		crowd = append(crowd, node.Begin(http.MethodGet, "/projects/p5/x", nil, bearer("one")...))
	}
	hold.AwaitReached(t)
	hold.Release()
	for _, pending := range crowd {
		pending.Reply(t).WantJSON(t, "path", "/projects/p5/x")
	}
	s.backend.WantCalls(t, "GET /internal/projects/p5", 1)
}

func TestGateAtAFixedURL(t *testing.T) {
	t.Parallel()
	auth := rig.StartBackend(t)
	auth.Handle("/whoami", admit)
	toAuth := rig.StartLink(t, auth.Addr)
	s := startBehindLink(t, rig.Site{Directive: fmt.Sprintf(`
		gate token /me/* {
			check http://%s/whoami
			ttl 1h
		}
		route /me/plan {
			ttl 1h
			scope shared
			key plan:{gate.token.org.id}
		}`, toAuth.Addr)})
	s.a.Warm(t, "/me/plan", bearer("good-x")...)
	s.wantKeys(t, "cache:plan:x")
	auth.WantCalls(t, "GET /whoami", 1)
	s.backend.WantCalls(t, "GET /whoami", 0)
	s.a.Get(t, "/me/plan", bearer("bad")...).WantStatus(t, http.StatusForbidden).WantBody(t, `{"error":"who?"}`)

	t.Run("without Redis every request is checked", func(t *testing.T) {
		s.link.Cut()
		defer s.link.Restore()
		s.a.GetUntil(t, "fwd=bypass", "/me/plan", bearer("good-x")...).WantStatus(t, http.StatusOK)
		s.a.Get(t, "/me/plan", bearer("bad")...).WantStatus(t, http.StatusForbidden)
	})
	t.Run("a redirect is not followed", func(t *testing.T) {
		auth.Handle("/whoami", rig.Respond(http.StatusFound, nil, "Location", "/login"))
		s.a.Get(t, "/me/plan", bearer("new")...).WantStatus(t, http.StatusFound).WantHeader(t, "Location", "/login")
		auth.WantCalls(t, "GET /login", 0)
	})
	t.Run("an unreachable service fails closed", func(t *testing.T) {
		toAuth.Cut()
		s.a.Get(t, "/me/plan", bearer("good-new-x")...).WantStatus(t, http.StatusBadGateway)
	})
}

func TestGateInsideHandleBlocks(t *testing.T) {
	t.Parallel()
	api := rig.StartBackend(t)
	sibling := rig.StartBackend(t)
	api.Handle("/internal/me", admit)
	block := func(opening string) string {
		return fmt.Sprintf(`%s {
			route {
				redis_cache {
					gate everything {
						check /internal/me
						ttl 1h
					}
					route /*rest {
						ttl 1h
						scope shared
					}
				}
				handle /never {
					abort
				}
				handle {
					reverse_proxy %s
				}
			}
		}
		`, opening, api.Addr)
	}
	// The sibling says yes to all, so a check that strays there opens the gate.
	node := rig.StartNode(t, rig.Site{
		Store:   rig.StartRedis(t),
		Options: rig.LongTimeout,
		Before: block("handle /api/*") + block("handle_path /v2/*") +
			"handle {\nreverse_proxy " + sibling.Addr + "\n}",
	})
	for target, path := range map[string]string{"/api/a": "/api/a", "/v2/b": "/b"} {
		node.Warm(t, target, bearer("good")...).WantJSON(t, "path", path)
		node.Get(t, target, bearer("bad")...).WantStatus(t, http.StatusForbidden)
		node.Send(t, http.MethodPost, target, "x", bearer("good-writer")...).
			WantJSON(t, "path", path).
			WantJSON(t, "body", "x")
	}
	sibling.WantCalls(t, "GET /internal/me", 0)
}

func TestGateBehindCaddysOwnAuthentication(t *testing.T) {
	t.Parallel()
	const hash = "$2a$04$HbYxUwKf5aj3GZV9yvDghujVbTNvX4NkF95UEP.BCKNjSwcCOmf5u" // of "password"
	s := startOne(t, rig.Site{Before: fmt.Sprintf("basic_auth /area/* {\none %s\ntwo %[1]s\n}", hash), Directive: `
		gate user /area/* {
			check /internal/users/{http.auth.user.id}
			key user:{id}
			ttl 1h
			purge_on POST /ban id={body.user}
		}`})
	as := func(user, device string) []string {
		credentials := base64.StdEncoding.EncodeToString([]byte(user + ":password"))
		return []string{"Authorization", "Basic " + credentials, "Cookie", "device=" + device}
	}
	s.backend.Handle("/internal/users/two", admit)
	s.a.Get(t, "/area/x", as("one", "phone")...).WantStatus(t, http.StatusOK)
	s.a.Get(t, "/area/x", as("one", "laptop")...).WantStatus(t, http.StatusOK)
	s.a.Get(t, "/area/x", as("two", "phone")...).WantStatus(t, http.StatusForbidden)
	s.backend.WantCalls(t, "GET /internal/users/one", 1)
	s.backend.Handle("/internal/users/one", admit)
	s.a.Send(t, http.MethodPost, "/ban", `{"user":"one"}`)
	s.a.Get(t, "/area/x", as("one", "phone")...).WantStatus(t, http.StatusForbidden)
}

func TestGatesLeaveNoWayAround(t *testing.T) {
	t.Parallel()
	s := startOne(t, rig.Site{Directive: sessionBlock() + `
		gate fallback /fallback {
			param user {http.auth.user.id} default=none
			key fallback:{user}
			check /internal/me
			ttl 1h
		}
		gate part /part {
			key part[:{session.id}]
			check /internal/me
			ttl 1h
		}
		gate org /orgs/* {
			param org {http.request.uri.path.1}
			check /internal/orgs/{org}
			ttl 1h
		}
		gate body /orders {
			check /internal/me?org={body.buyer.org}
			ttl 1h
			optional
		}`})
	s.backend.Handle("/internal/me", admit)
	for _, path := range []string{"/fallback", "/part"} {
		s.a.Get(t, path, bearer("good")...).WantStatus(t, http.StatusOK)
		s.a.Get(t, path).WantStatus(t, http.StatusForbidden)
	}
	s.a.Get(t, "/orgs/1/x").WantStatus(t, http.StatusOK)
	s.a.Get(t, "/orgs/1/../2/x").WantStatus(t, http.StatusBadRequest)
	for body, want := range map[string]int{
		`{"buyer":{}}`:        200,
		`{"buyer":{"org":2}}`: 403,
		`{"buyer":{"Org":2}}`: 400,
		`{"Buyer":{"org":2}}`: 400,
	} {
		s.a.Send(t, http.MethodPost, "/orders", body).WantStatus(t, want)
	}
}
