package compat

import (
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
	"personal rows": {
		{target: "/homework", header: account("7")},
		{target: "/homework", header: account("8")},
		{target: "/homework"},
	},
}

func (f *fleet) testEntries(t *testing.T) {
	for name, reads := range storedReads {
		t.Run(name, func(t *testing.T) { f.wantHits(t, reads...) })
	}
	t.Run("a gate", func(t *testing.T) {
		f.wantHits(t, read{target: "/gated/news", header: bearer("ann")})
		f.backend.WantCalls(t, "GET /internal/me", 1)
	})
}

// wantHits has version 1 store each read, and checks that today's build hits it at the first try.
func (f *fleet) wantHits(t *testing.T, reads ...read) {
	t.Helper()
	var bodies []string
	for _, r := range reads {
		f.backend.Version.Add(1)
		bodies = append(bodies, r.send(t, f.old).WantStatus(t, http.StatusOK).Body)
	}
	f.backend.Version.Add(1)
	for i, r := range reads {
		r.send(t, f.today).Want(t, "hit").WantBody(t, bodies[i])
	}
}
