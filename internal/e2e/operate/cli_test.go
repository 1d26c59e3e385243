package operate

import (
	"fmt"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// run runs caddy redis-cache on the node's config, and checks its exit code.
func run(t *testing.T, node *rig.Node, code int, args ...string) rig.Output {
	t.Helper()
	command := []string{"redis-cache", "--config", node.ConfigPath, "--adapter", "caddyfile"}
	out := node.CLI(t, append(command, args...)...)
	if out.Code != code {
		t.Fatalf("%.80q: exit code %d, want %d\n%s%s", args, out.Code, code, out.Stdout, out.Stderr)
	}
	return out
}

func TestCommandsOnARunningNode(t *testing.T) {
	t.Parallel()
	s := start(t, 1, routes)
	s.first.Get(t, "/items/1")
	s.first.Get(t, "/items/1")
	rig.WantText(t, run(t, s.first, 0, "status").Stdout, "store redis, ok", "item 1 1 0 0 10m")
	rig.WantText(t, run(t, s.first, 0, "inspect", "item:1").Stdout, "item:1: 1 variant,", "application/json")
	rig.WantText(t, gjson.Get(run(t, s.first, 0, "inspect", "--json", "item:1").Stdout, "variants.0.status").Raw, "200")
	rig.WantText(t, run(t, s.first, 1, "inspect", "cache:item:1").Stderr, "without the prefix")
	rig.WantText(t, run(t, s.first, 1, "purge").Stderr, "nothing to purge")
	rig.WantText(t, run(t, s.first, 1, "purge", "--route", "itme").Stderr, `no route has the code "itme"`)
	rig.WantText(t, run(t, s.first, 1, "stauts").Stderr, "stauts")
	s.wantPurged(t, func() { run(t, s.first, 0, "purge", "item:1", "--route", "other") }, "/items/1", "/other")

	many := []string{"purge"}
	for id := 1201; id > 1; id-- {
		many = append(many, fmt.Sprint("item:", id))
	}
	s.wantPurged(t, func() {
		out := run(t, s.first, 0, many...)
		rig.WantText(t, out.Stderr, "500 of 1200 keys", "1200 of 1200 keys")
		rig.WantText(t, out.Stdout, "purged 1200 keys")
	}, "/items/2")

	s.redis.Kill()
	rig.WantText(t, run(t, s.first, 1, "purge", "--all").Stderr, "the purge is kept")
	rig.WantText(t, run(t, s.first, 1, "status").Stdout, "store redis, down")
	s.first.Kill()
	rig.WantText(t, run(t, s.first, 1, "status").Stderr, "cannot reach")
}

// shop is never started: it has no Redis, backend or secret.
const shop = rig.Caddyfile(`{
	redis_cache {
		url {env.UNSET_URL}
	}
}
shop.test {
	handle_path /api/* {
		respond /internal/* 404
		redis_cache {
			ttl 10m
			session {
				secret {env.UNSET_SECRET}
			}
			gate member /cart {
				check /internal/members/{session.userId}
				key member:{session.userId}
				ttl 1m
			}
			enqueue mail POST /orders order={response.id}
			route /cart {
				key cart:{session.userId}
				scope shared
				purge_on POST /orders userId={session.userId}
			}
			route /prices/:shop/:item {
				code price
				key price:{shop}:{item}[:{query.currency}]
				scope shared
				stale_if_error 1h
				peak daily 00:00-24:00 30s
				purge_on PUT|DELETE /shops/:shop
				purge_on POST /orders
			}
			route POST /search {
				match {
					header X-Kind book
				}
				key search:{body.q}
			}
		}
		reverse_proxy 127.0.0.1:1
	}
}
late.test {
	handle /v1/* {
		reverse_proxy 127.0.0.1:1
	}
	redis_cache {
		route /v1/a
		route /v2/a
	}
	reverse_proxy 127.0.0.1:1
}
partly.test {
	redis_cache {
		scope shared
		gate admin /api/admin/* {
			check /me
		}
		gate maybe /maybe {
			check /me/{query.id}
			optional
		}
		route /api/admin/users/:id
		route /api/*
		route /maybe
	}
	reverse_proxy 127.0.0.1:1
}
never.test {
	redis_cache
	handle {
		reverse_proxy 127.0.0.1:1
	}
}`)

func TestExplain(t *testing.T) {
	t.Parallel()
	node := rig.NewNode(t, shop)
	rig.WantText(t, run(t, node, 0, "explain").Stdout, "## shop.test /api/*",
		"| price | `GET /prices/:shop/:item` | `price:{shop}:{item}[:{query.currency}]` | shared | "+
			"10m; 30s on daily 00:00-24:00 | 10m; 1h10m while the backend fails |",
		"| `PUT\\|DELETE /shops/:shop` | `price:{shop}:{item}[:{query.currency}]` | "+
			"`shop={shop}`, any `item`, `currency` |",
		"| `POST /orders` | pushes a job onto mail |")

	document := run(t, node, 0, "explain", "--json").Stdout
	for site, want := range map[string]string{
		"shop.test /api/*": `["shared-without-gate","whole-route-purge"]["price","price"]`,
		"late.test":        `["unreachable"][]`,
		"partly.test":      `["shared-without-gate","shared-without-gate"]["api","maybe"]`,
		"never.test":       `["unreachable"][]`,
	} {
		risks := gjson.Get(document, fmt.Sprintf("directives.#(site==%q).risks", site))
		if got := risks.Get("#.kind").Raw + risks.Get("#.route").Raw; got != want {
			t.Errorf("%s has the risks %s, want %s", site, risks.Raw, want)
		}
	}
}

func TestWhy(t *testing.T) {
	t.Parallel()
	node := rig.NewNode(t, shop)
	const (
		api    = "https://shop.test/api"
		cookie = "Cookie: connect.sid=any"
	)
	wantSaid := func(want string, args ...string) {
		t.Helper()
		rig.WantText(t, run(t, node, 0, append([]string{"why"}, args...)...).Stdout, want)
	}
	wantSaid("path /prices/7/a b action cache route price key price:7:a%20b:EUR ttl 30s (peak)",
		api+"/prices/7/a%20b?currency=EUR")
	wantSaid("action bypass route price reason ambiguous", api+"/prices/7/a?currency=EUR&currency=USD")
	wantSaid("key search:go", "-H", "X-Kind: book", "-d", `{"q":"go"}`, api+"/search")
	wantSaid("reason missing-param", "-H", "X-Kind: book", "-d", `{}`, api+"/search")
	wantSaid("reason credentials", "-H", "X-Kind: book", "-H", "X-Api-Key: k", "-d", "q=go", api+"/search")
	wantSaid("action write note no rule fires", "-d", `{"q":"go"}`, api+"/search")
	wantSaid("member asks /internal/members/SESSION.userId", "-H", cookie, api+"/cart")
	wantSaid("key cart:7", "--session", `{"userId":7}`, api+"/cart")
	wantSaid("the client gets a 401", api+"/cart")
	wantSaid("purges each entry of price:shop=7", "-X", "delete", api+"/shops/7")
	wantSaid("purges key cart:SESSION.userId purges the whole route price job push a job onto mail",
		"-X", "POST", "-H", cookie, api+"/orders")
	wantSaid("no route matches", api+"/else")
	wantSaid("reaches no redis_cache", api+"/internal/members/7")
	wantSaid("reaches no redis_cache dir", "https://late.test/v1/a")
	wantSaid("key v2-a ttl origin", "https://late.test/v2/a")

	rig.WantText(t, gjson.Get(run(t, node, 0, "why", "--json", api+"/prices/7/a").Stdout, "0.keys.0").Str, "price:7:a")
	rig.WantText(t, run(t, node, 1, "why", "-H", "Cookie", api).Stderr, "not a header")
	misconfigured := rig.NewNode(t, rig.Site{Directive: "ttl soon"})
	rig.WantText(t, run(t, misconfigured, 1, "why", "/").Stderr, `"soon" is not a duration`)
}
