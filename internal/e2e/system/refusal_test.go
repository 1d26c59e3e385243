package system

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestMistakesAreRefusedAtLoad(t *testing.T) {
	t.Parallel()
	s := startOne(t, rig.Site{})
	const personal = "route /a {\nttl 1m\npersonal {\naccount {header.X-Account}\nowner by\nsort id\n}\n"
	const gate = "gate g {\ncheck /ok\nttl 1m\n}\n"
	for name, c := range map[string]struct {
		noRedis   bool
		options   string
		directive string
		want      string
	}{
		"a stream without Redis":  {noRedis: true, options: "events stream s", want: "events"},
		"a list without Redis":    {noRedis: true, options: "events list l", want: "events"},
		"a channel without Redis": {noRedis: true, options: "events channel c", want: "events"},
		"a session without Redis": {noRedis: true, directive: sessionBlock(), want: "session"},
		"a job without Redis":     {noRedis: true, directive: "enqueue jobs POST /a kind=a", want: "enqueue"},

		"an unknown source":           {options: "events topic t", want: "topic"},
		"an empty secret":             {directive: "session {\nsecret \"\"\n}", want: "secret"},
		"a secret from an unset name": {directive: "session {\nsecret {env.SYSTEMTEST_UNSET}\n}", want: "secret"},
		"one empty secret among two": {
			directive: "session {\nsecret good {env.SYSTEMTEST_UNSET}\n}",
			want:      "secret",
		},
		"a prefix from an unset name": {
			directive: "session {\nsecret a\nprefix {env.SYSTEMTEST_UNSET}\n}",
			want:      "SYSTEMTEST_UNSET",
		},
		"no secret":                    {directive: "session {\ncookie sid\n}", want: "secret"},
		"a session value and no block": {directive: "route /a {\nkey a:{session.id}\n}", want: "session"},
		"destroy_on and no index":      {directive: sessionBlock("destroy_on DELETE /a/:id"), want: "index"},
		"destroy_on with any": {
			directive: sessionBlock("index i:{session.id}", "destroy_on DELETE /a id=*"),
			want:      "destroy_on",
		},
		"destroy_on with no value": {
			directive: sessionBlock("index i:{session.id}", "destroy_on DELETE /a"),
			want:      "destroy_on",
		},
		"a gate without a check": {directive: "gate g {\nttl 1m\n}", want: "check"},
		"two gates of one name":  {directive: gate + gate, want: `"g"`},
		"an unknown gate":        {directive: gate + "route /a {\nkey a:{gate.nosuch.id}\n}", want: "nosuch"},
		"a client's value as the host": {
			directive: "gate g {\ncheck http://{header.X-Auth-Host}/ok\nttl 1m\n}",
			want:      "check",
		},
		"public behind a gate": {
			directive: gate + "route /a {\nttl 1m\nbrowser_cache public\n}",
			want:      "public",
		},
		"public with personal": {directive: personal + "browser_cache public\n}", want: "public"},
		"personal without an owner": {
			directive: strings.Replace(personal, "owner by\n", "", 1) + "}",
			want:      "owner",
		},
		"prefetch without a request": {directive: "route /a {\nttl 1m\nprefetch {\nevery 1m\n}\n}", want: "request"},
		"an item and no list": {
			directive: "route /a {\nttl 1m\nprefetch {\nevery 1m\nrequest http://api.test/a?b={item.b}\n}\n}",
			want:      "list",
		},
		"during peak and no peak": {
			directive: "route /a {\nttl 1m\nprefetch {\nevery 1m\nrequest http://api.test/a\nduring peak\n}\n}",
			want:      "peak",
		},
	} {
		t.Run(name, func(t *testing.T) {
			site := rig.Site{Store: s.site.Store, Backend: s.backend, Options: c.options, Directive: c.directive}
			if c.noRedis {
				site.Store = nil
			}
			refusal := s.a.TryReload(t, site).WantStatus(t, http.StatusBadRequest).Body
			refusal = strings.ReplaceAll(refusal, `\"`, `"`)
			if !strings.Contains(refusal, c.want) || c.noRedis && !strings.Contains(refusal, "Redis") {
				t.Errorf("the refusal does not name %s: %s", c.want, refusal)
			}
		})
	}
	s.a.Warm(t, "/ready")
}

func TestGatesAndShapingNeedNoRedis(t *testing.T) {
	t.Parallel()
	const gate = "gate token /lists/* {\ncheck /internal/me\nttl 1h\n}\n"
	s := newSystem(t, rig.Site{Directive: gate + filterSite.Directive}, nil, nil)
	s.backend.Handle("/internal/me", admit)
	s.serveViews("/lists/1", classViews)
	node := rig.StartReady(t, s.site)
	node.Warm(t, "/lists/1?pinned=true", append(bearer("good"), viewer("7")...)...).WantBody(t, array(owned7))
	node.Get(t, "/lists/1", bearer("good")...).Want(t, "hit").WantBody(t, classViews[""])
	node.Get(t, "/lists/1", bearer("bad")...).WantStatus(t, http.StatusForbidden)
	s.backend.WantCalls(t, "GET /internal/me", 3)
}
