package explain_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt/jwttest"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/explain"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline/offlinetest"
)

const sharing = `:80 {
	route {
		redis_cache {
			ttl 1h
			scope private
			private_ttl 2m
			ignore header X-Shop-*
			jwt {
				secret ` + jwttest.Secret + `
				issuer id
			}
			route /*
		}
		abort /admin/*
		reverse_proxy app:80
	}
}`

func TestExplainAndWhySayWhoSharesAResponse(t *testing.T) {
	config := offlinetest.Load(t, sharing)
	rig.WantText(t, explain.Config(config).Markdown(), "private, `ignore header X-Shop-*`", "1h, `private_ttl 2m`")
	foreign := jwttest.Token(t, jwttest.Claims{"iss": "other"})
	for _, c := range []struct{ target, name, value, want string }{
		{"/a", "Cookie", "sid=1", "private_ttl 2m caps it"},
		{"/a", "Cookie", "sid=1", "credentials their entries end when"},
		{"/a", "HX-Request", "true", "ttl 1h header Hx-Request is unknown"},
		{"/a", "X-Shop-Build", "7", "ttl 1h ignore header X-Shop-*"},
		{"/a?sig=0", "Accept", "*/*", "reason signed note the request is signed"},
		{"/admin/a", "Accept", "*/*", "reason access-rule note the request meets auth"},
		{"/a", "Authorization", foreign, `it has the iss "other"`},
	} {
		r, err := http.NewRequest(http.MethodGet, c.target, http.NoBody)
		rig.Must(t, err)
		r.Header.Set(c.name, c.value)
		verdicts, err := explain.Why(config, r, offline.Given{}, time.Now())
		rig.Must(t, err)
		var got string
		for _, line := range verdicts[0].Lines() {
			got += strings.Join(line, " ") + "\n"
		}
		rig.WantText(t, got, c.want)
	}
}
