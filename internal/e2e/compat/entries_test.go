package compat

import (
	"maps"
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A read is a GET, or a POST if it has a body.
type read struct {
	target string
	body   any
	header []string
}

func (r read) send(t *testing.T, node *rig.Node) *rig.Reply {
	t.Helper()
	if r.body != nil {
		return node.Send(t, http.MethodPost, r.target, r.body, r.header...)
	}
	return node.Get(t, r.target, r.header...)
}

// The reads of one case have different answers, so a hit on the wrong entry shows.
var storedReads = map[string][]read{
	"a plain route": {
		{target: "/plain"},
	},
	"params and a query": {
		{target: "/search/books"},
		{target: "/search/books?page=2&q=go&sort=title"},
		{target: "/search/books?page=2&q=caf%C3%A9"},
		{target: "/shops/north/items/7"},
		{target: "/shops/North/items/8"},
	},
	"Vary": {
		{target: "/varied", header: []string{"Accept-Language", "de"}},
		{target: "/varied", header: []string{"Accept-Language", "en"}},
		{target: "/varied"},
	},
	"a POST with a flat JSON body": {
		{target: "/quotes", body: `{"from":"EUR","to":"USD","amount":5}`},
		{target: "/quotes", body: `{"from":"EUR","to":"CHF","amount":5,"exact":true}`},
	},
	"scope private": {
		{target: "/profile", header: bearer("carl")},
		{target: "/profile", header: []string{"Cookie", "sid=bob"}},
	},
	"a large body": {
		{target: "/large"},
	},
	"a response's group": {
		{target: "/tagged"},
	},
	"a gate": {
		{target: "/gated/news", header: bearer("ann")},
	},
	"personal rows": {
		{target: "/homework", header: account("7")},
		{target: "/homework", header: account("8")},
		{target: "/homework"},
	},
}

var readsUnderOutsideRules = map[string][]read{
	"a route that a rule binds": {
		{target: "/repos/ann/issues"},
		{target: "/repos/Bob/issues/007"},
	},
	"a catch-all": {
		{target: "/about"},
		{target: "/about", header: bearer("ann")},
		{target: "/about", header: bearer("bob")},
	},
}

func TestEntriesOfTheFirstReleaseHit(t *testing.T) {
	t.Parallel()
	wantHitsAfterUpgrade(t, firstRelease, routes, storedReads)
}

func TestEntriesOfTheLastReleaseHit(t *testing.T) {
	t.Parallel()
	wantHitsAfterUpgrade(t, lastRelease, routes, storedReads)
}

func TestEntriesOfTheLastReleaseHitUnderOutsideRules(t *testing.T) {
	t.Parallel()
	reads := maps.Clone(storedReads)
	maps.Copy(reads, readsUnderOutsideRules)
	// The backend's version moves with no write, which a spot check would rightly take for a deploy.
	wantHitsAfterUpgrade(t, lastRelease, routes+outsideRules+"\nverify off", reads)
}

// wantHitsAfterUpgrade has a release store each read and stop. Today's build must hit each at the first try.
func wantHitsAfterUpgrade(t *testing.T, from *release, directive string, cases map[string][]read) {
	site := startSite(t, directive)
	old := startReady(t, from.binary(t), site)
	bodies := map[string][]string{}
	for name, reads := range cases {
		for _, r := range reads {
			site.Backend.Version.Add(1)
			bodies[name] = append(bodies[name], r.send(t, old).WantStatus(t, http.StatusOK).Body)
		}
	}
	old.Stop(t)

	site.Backend.Version.Add(1)
	today := startReady(t, rig.Binary(t), site)
	for name, reads := range cases {
		t.Run(name, func(t *testing.T) {
			for i, r := range reads {
				r.send(t, today).Want(t, "hit").WantBody(t, bodies[name][i])
			}
		})
	}
	site.Backend.WantCalls(t, "GET /internal/me", 1)
}
