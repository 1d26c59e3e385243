package explain_test

import (
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt/jwttest"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/explain"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline/offlinetest"
)

const shop = `:80 {
	redis_cache {
		jwt {
			secret ` + jwttest.Secret + `
		}
		groups_from xkey
		purge_requests header X-Purge hunter2
		route /orders {
			scope shared
			key orders:{jwt.sub}
			purge_on POST /checkout sub={jwt.sub}
		}
		route /books/:id
	}
}`

func TestExplainNamesTokensAndPurgeRequestsAndNoSecret(t *testing.T) {
	text := explain.Config(offlinetest.Load(t, shop)).Markdown()
	for _, part := range []string{"`jwt` in `header Authorization`", "(`groups_from`): `xkey`", "match `header`"} {
		if !strings.Contains(text, part) {
			t.Errorf("no %s in:\n%s", part, text)
		}
	}
	for _, part := range []string{jwttest.Secret, "hunter2", "no gate"} {
		if strings.Contains(text, part) {
			t.Errorf("%s is in:\n%s", part, text)
		}
	}
}

func TestWhyTakesTokensAndPurgeRequests(t *testing.T) {
	config := offlinetest.Load(t, shop)
	ann := jwttest.Claims{"sub": "ann"}
	for _, c := range []struct {
		call   string
		header []string
		claims []byte
		want   string
	}{
		{"GET /orders", jwttest.Bearer(jwttest.Token(t, ann)), nil, "key orders:ann"},
		{"GET /orders", jwttest.Bearer(jwttest.Forged(t, ann)), nil, "reason token"},
		{"GET /orders", nil, nil, "with -H or --claims"},
		{"GET /books/1", nil, []byte(`{"sub":"bob"}`), "the request has credentials"},
		{"POST /checkout", nil, []byte(`{"sub":"bob"}`), "purges key orders:bob"},
		{"PURGE /books/1", []string{"X-Purge", "hunter2"}, nil, "action purge purges key books-id.1"},
		{"BAN /", []string{"X-Purge", "hunter2", "Xkey", "a"}, nil, "purges the group a"},
		{"PURGE /books/1", nil, nil, "gets a 403"},
	} {
		method, target, _ := strings.Cut(c.call, " ")
		r := httptest.NewRequest(method, target, nil)
		for i := 0; i < len(c.header); i += 2 {
			r.Header.Add(c.header[i], c.header[i+1])
		}
		verdicts, err := explain.Why(config, r, offline.Given{Claims: c.claims}, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		var words []string
		for _, line := range verdicts[0].Lines() {
			words = append(words, line...)
		}
		if got := strings.Join(words, " "); !strings.Contains(got, c.want) {
			t.Errorf("%s: no %q in %s", c.call, c.want, got)
		}
	}
}
