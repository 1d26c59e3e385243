package explain_test

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/explain"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline/offlinetest"
)

func loadDirective(t *testing.T, lines string) *offline.Config {
	t.Helper()
	return offlinetest.Load(t, "{\nredis_cache {\npostgres postgres://db/shop\n}\n}\n"+
		":80 {\nredis_cache {\n"+lines+"\n}\nreverse_proxy app:80\n}")
}

func whyGet(t *testing.T, config *offline.Config, path string) explain.Verdict {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), "GET", "http://localhost"+path, nil)
	verdicts, err := explain.Why(config, r, offline.Given{}, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return verdicts[0]
}

func TestWhereSpotChecksAreTheDefault(t *testing.T) {
	for lines, want := range map[string]string{
		"ttl 1h\npurge_on any":                                  "auto",
		"ttl 1h\npurge_on table *\nroute /*":                    "auto",
		"ttl 1h\nroute /news/*rest {\npurge_on any\n}":          "auto",
		"ttl 1h\npurge_on any\nverify AUTO ignore at":           "auto ignore at",
		"verify auto\nroute /news/:id":                          "auto",
		"ttl 1h\npurge_on any\nverify 2%":                       "2%",
		"ttl 1h\npurge_on any\nverify off":                      "",
		"ttl 1h\npurge_on any\nroute /* {\nverify off\n}":       "",
		"ttl 1h\npurge_on any\nroute /* {\npurge_on off\n}":     "",
		"ttl 1h\npurge_on any\nroute /news/:id":                 "",
		"ttl 1h\npurge_on table news\npurge_on POST /news/:any": "",
		"purge_on any": "",
	} {
		config := loadDirective(t, lines)
		explained := explain.Config(config).Directives[0].Routes[0].Verify
		if why := whyGet(t, config, "/news/1").Verify; why != want || explained != want {
			t.Errorf("%q: why says %q and explain %q, want %q", lines, why, explained, want)
		}
	}
}

func TestWhyKnowsWhatACatchAllLeavesToTheBackend(t *testing.T) {
	config := loadDirective(t, "ttl 1h")
	if v := whyGet(t, config, "/api/healthz"); v.Reason != "health" || v.Note == "" {
		t.Errorf("a health check: got %+v", v)
	}
	if v := whyGet(t, config, "/news"); !v.MaxAge {
		t.Errorf("max-age does not count: got %+v", v)
	}
	if v := whyGet(t, loadDirective(t, "ttl 1h\nforce max-age"), "/news"); v.MaxAge {
		t.Errorf("max-age counts despite force: got %+v", v)
	}
}

func TestExplainListsTheHarmlessTables(t *testing.T) {
	config := loadDirective(t, "ttl 1h\npurge_on table *\n"+
		"harmless table audit\nharmless update tokens\nharmless INSERT a b\nharmless column app.users.seen")
	const want = "`table audit`, `update tokens`, `insert a`, `insert b`, `column app.users.seen`"
	if text := explain.Config(config).Markdown(); !strings.Contains(text, want) {
		t.Errorf("%s is not in %s", want, text)
	}
}
