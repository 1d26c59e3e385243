package scenario

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	signOutDirective = `ttl 1h
		scope private
		ignore cookie _ga
		harmless GET /harmless/*
		route /inbox
		route /elsewhere {
			purge_on GET /sign-out
		}
		route /missed/*
		route /harmless/*
		route /keyed {
			credentials X-Customer
		}
		route /bypassed/* {
			scope anonymous
		}
		route /observed/* {
			observe
		}
		route /refreshed {
			ttl 1s
			stale_while_revalidate 1h
		}
		gate member /gated/* {
			check /check
			key member:{cookie.sid}
			ttl 1h
		}`

	// handledRefusal turns the backend's 401 into a page of Caddy's own.
	handledRefusal = `reverse_proxy /missed/handled %s {
			@refused status 401
			handle_response @refused {
				respond "Please sign in" 200
			}
		}`

	endedCredentials = `purges_total{kind="credentials"}`
)

func signOutSite(t *testing.T) rig.Site {
	backend := rig.StartBackend(t)
	return rig.Site{Backend: backend, Directive: signOutDirective, Before: fmt.Sprintf(handledRefusal, backend.Addr)}
}

func TestHarmlessGetNamesThePathBeforeALaterRewrite(t *testing.T) {
	t.Parallel()
	backend := rig.StartBackend(t)
	backend.Handle("/index.php", rig.Respond(http.StatusFound, "", "Location", "/elsewhere"))
	node := rig.StartNode(t, rig.Site{
		Backend:   backend,
		Global:    "order redis_cache before rewrite", // php_fastcgi too rewrites after the directive
		Before:    "rewrite /links/* /index.php",
		Directive: "ttl 1h\nscope private\nharmless GET /links/short\nharmless GET /index.php",
	})
	node.Warm(t, "/inbox", user(t)...)
	node.Get(t, "/links/short", user(t)...).WantStatus(t, http.StatusFound)
	node.Get(t, "/inbox", user(t)...).Want(t, "hit")
	node.Get(t, "/links/sign-out", user(t)...).WantStatus(t, http.StatusFound)
	node.Get(t, "/inbox", user(t)...).Want(t, "!hit")
}

// user is a request's header with a new session.
func user(t *testing.T) []string {
	return []string{"Cookie", "_ga=1; sid=" + t.Name(), "X-Customer", "c"}
}

func TestAResponseEndsItsCredentials(t *testing.T) {
	t.Run("in one process", func(t *testing.T) {
		t.Parallel()
		site := signOutSite(t)
		node := rig.StartNode(t, site)
		wantCredentialsToEnd(t, site.Backend, node, node)
	})
	t.Run("in a fleet", func(t *testing.T) {
		t.Parallel()
		site := signOutSite(t).Using(t, rig.StartRedis(t))
		wantCredentialsToEnd(t, site.Backend, rig.StartNode(t, site), rig.StartNode(t, site))
	})
}

func wantCredentialsToEnd(t *testing.T, backend *rig.Backend, a, b *rig.Node) {
	bystander := user(t)
	b.Warm(t, "/inbox", bystander...)
	b.Warm(t, "/inbox")
	refusal := rig.Respond(http.StatusUnauthorized, "")
	redirect := rig.Respond(http.StatusFound, "", "Location", "/login")
	setCookie := func(line string) http.HandlerFunc { return rig.Respond(http.StatusOK, "", "Set-Cookie", line) }
	backend.Handle("/check", refusal)
	for path, test := range map[string]struct {
		answer http.HandlerFunc
		ends   bool
	}{
		"/missed/401":          {refusal, true},
		"/missed/302":          {redirect, true},
		"/missed/303":          {rig.Respond(http.StatusSeeOther, "", "Location", "/login"), true},
		"/missed/cleared":      {setCookie("sid=; Max-Age=0"), true},
		"/missed/changed":      {setCookie("sid=other"), true},
		"/bypassed/401":        {refusal, true},
		"/observed/401":        {refusal, true},
		"/gated/401":           {refusal, true},
		"/sign-out":            {redirect, true},
		"/missed/handled":      {refusal, true},
		"/no-route":            {redirect, true},
		"/harmless/401":        {refusal, true},
		"/harmless/302":        {redirect, false},
		"/missed/403":          {rig.Respond(http.StatusForbidden, ""), false},
		"/missed/301":          {rig.Respond(http.StatusMovedPermanently, "", "Location", "/new"), false},
		"/missed/ignored":      {setCookie("_ga=2"), false},
		"/missed/other-cookie": {setCookie("theme=dark"), false},
	} {
		t.Run(path, func(t *testing.T) {
			backend.Handle(path, test.answer)
			b.WarmMemory(t, "/inbox", user(t)...)
			b.WarmMemory(t, "/keyed", user(t)...)
			a.Get(t, path, user(t)...)
			rig.WantEqual(t, "the inbox has ended", !b.Get(t, "/inbox", user(t)...).Has("hit"), test.ends)
			rig.WantEqual(t, "other credentials lines too", !b.Get(t, "/keyed", user(t)...).Has("hit"), test.ends)
		})
	}
	t.Run("a refresh in the background", func(t *testing.T) {
		b.Warm(t, "/inbox", user(t)...)
		a.Warm(t, "/refreshed", user(t)...)
		backend.Handle("/refreshed", refusal)
		a.AwaitStatus(t, http.StatusUnauthorized, "/refreshed", user(t)...)
		b.Get(t, "/inbox", user(t)...).Want(t, "!hit")
	})
	t.Run("credentials without entries cost no purge", func(t *testing.T) {
		before := a.Metric(t, endedCredentials)
		for i := range 20 {
			a.Get(t, "/missed/401", "Authorization", fmt.Sprint("Bearer junk", i))
			a.Get(t, "/missed/302", "Cookie", "sid=junk")
			a.Get(t, "/missed/401", "Cookie", "_ga=1")
		}
		rig.WantEqual(t, "purges", a.Metric(t, endedCredentials), before)
		b.Warm(t, "/inbox", user(t)...)
		for range 3 {
			a.Get(t, "/missed/401", user(t)...)
		}
		rig.WantEqual(t, "purges of a user with entries", a.Metric(t, endedCredentials), before+1)
	})
	b.Get(t, "/inbox", bystander...).Want(t, "hit")
	b.Get(t, "/inbox").Want(t, "hit")
}
