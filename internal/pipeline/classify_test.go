package pipeline

import (
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
)

func TestClassify(t *testing.T) {
	p := offline(compile(t, `{
		"defaults": {"max_body": 100},
		"purge_on": [{"methods": ["GET"], "path": "/actions/*"}, {"methods": ["ANY"], "path": "/items/*"}],
		"harmless": [{"methods": ["GET"], "path": "/actions/list"}, {"methods": ["ANY"], "path": "/actions/any"}],
		"routes": [
			{"code": "item", "path": "/items/:item", "purge_on": [{"methods": ["GET"], "path": "/vote/:item"}]},
			{"code": "search", "path": "/search", "methods": ["POST"]},
			{"code": "action", "path": "/actions/:action"},
			{"code": "rest", "path": "/items/*"}
		]
	}`))
	type classified struct {
		intent Intent
		route  string
		why    cachestatus.Detail
	}
	for line, want := range map[string]classified{
		"GET /items/1":         {Read, "item", ""},
		"HEAD /items/1":        {Read, "item", ""},
		"GET /ITEMS/1/":        {Read, "item", ""},
		"GET /items/1/reviews": {Read, "rest", ""},
		"GET /other":           {Pass, "", ""},
		"OPTIONS /items/1":     {Pass, "", ""},
		"OPTIONS /vote/1":      {Pass, "", ""},
		"PUT /items/1":         {Write, "", ""},
		"BREW /other":          {Write, "", ""},

		`POST /search {"q":"go"}`:                  {Read, "search", ""},
		`POST /search {"query":"{ items }"}`:       {Read, "search", ""},
		`POST /search {"query":"mutation { a }"}`:  {Write, "search", cachestatus.Write},
		`POST /search?_method=DELETE {}`:           {Write, "search", cachestatus.Ambiguous},
		`POST /search ` + strings.Repeat("1", 101): {Write, "search", cachestatus.TooLarge},

		"GET /vote/1":         {Write, "", cachestatus.Write},
		"HEAD /Vote/1/":       {Write, "", cachestatus.Write},
		"GET /actions/reset":  {Write, "action", cachestatus.Write},
		"GET /actions/any":    {Write, "action", cachestatus.Write},
		"GET /actions/list":   {Read, "action", ""},
		"GET /actions//list":  {Write, "action", cachestatus.Write},
		"GET /a/../actions/x": {Write, "action", cachestatus.Write},
	} {
		x := p.begin(backend.Discard{}, newRequest(line), nil)
		intent, err := x.classify()
		x.share.Release()
		got := classified{intent: intent, why: x.whyWrite}
		if x.route != nil {
			got.route = x.route.Config.Code
		}
		if err != nil || got != want {
			t.Errorf("%.50s: got %+v (%v), want %+v", line, got, err, want)
		}
	}
}
