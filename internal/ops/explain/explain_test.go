package explain_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/explain"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline/offlinetest"
)

const forge = `:80 {
	redis_cache {
		ttl 1h
		purge_on any
		purge_on any /repos/:owner/*
		harmless POST /socket.io/*
		gate member /private/* {
			check /me/{query.user}
			store_if ok=true
			otherwise bypass
			purge_on off
		}
		route /repos/:owner {
			code repo
			fence
			purge_on POST /transfers owner={response.owners.*.name}
		}
		route /orgs/:name {
			code org
			param id {response.id}
			purge_on PUT /org-ids/:id
		}
		route /private/version {
			code version
			key version:{query.product}
			purge_on off
		}
		route /find {
			key find:{query.q}
			purge_on off
		}
	}
	reverse_proxy app:80
}`

// squeezed is a text with single spaces, so that tests need not count a table's.
func squeezed(text string) string { return strings.Join(strings.Fields(text), " ") }

func TestExplainShowsEachKindOfRule(t *testing.T) {
	document := explain.Config(offlinetest.Load(t, forge))
	text := document.Markdown()
	for _, want := range []string{
		"| Trigger | Purges | For | Fences |",
		"| `any` (the fall-back) | `repo.{owner}` | the whole route | the whole route |",
		"| `any /repos/:owner/*` (outside the routes) | `repo.{owner}` | `owner={owner}` | `owner={owner}` |",
		"| `any /repos/:owner/*` (outside the routes) | `org.{name}` | the whole route | |",
		"| `POST /transfers` | `repo.{owner}` | `owner={response.owners.*.name}` | the whole route |",
		"| `PUT /org-ids/:id` | `org.{name}` | `id={id}`, any `name` | |",
		"| `org.{name}` with `id={response.id}` |",
		"`any write /find`, none from outside (`purge_on off`) |",
		"| gate, a yes if `ok=true`, otherwise bypass |",
		"fire no rule from outside the routes: `POST /socket.io/*`.",
	} {
		if !strings.Contains(squeezed(text), want) {
			t.Errorf("no %s in:\n%s", want, text)
		}
	}
	if risks := document.Directives[0].Risks; len(risks) > 0 {
		t.Errorf("risks: %q", risks)
	}
}

func TestWhySaysWhatFiresAndWhatItReaches(t *testing.T) {
	config := offlinetest.Load(t, forge)
	for call, want := range map[string]string{
		"POST /anything": `action write
			rule any (the fall-back) for org, repo
			purges the whole route org
			purges the whole route repo
			fences the whole route repo`,
		"POST /repos/Ann/issues": `action write
			rule any /repos/:owner/* (outside the routes) for org, repo
			purges each entry of repo:owner=ann
			purges the whole route org
			fences each entry of repo:owner=ann`,
		"POST /transfers": `action write
			rule POST /transfers for repo
			rule any (the fall-back) for org
			purges key repo.RESPONSE.owners.%2A.name
			purges the whole route org
			fences the whole route repo`,
		"PUT /org-ids/7": `action write
			rule PUT /org-ids/:id for org
			rule any (the fall-back) for repo
			purges each entry of org:id= (with no value)
			purges each entry of org:id=7
			purges the whole route repo
			fences the whole route repo`,
		"POST /socket.io/poll": `action write
			harmless it fires no rule from outside the routes
			note no rule fires, so it purges nothing unless its response names groups or a Location`,
		"GET /orgs/acme": `action cache route org key org.acme ttl 1h param id={response.id}, from the response`,
		"GET /repos/ann": `action cache route repo key repo.ann ttl 1h
			fence the backend answers while a write that could purge it is under way`,
		"GET /find": `action bypass route find reason missing-param
			note param q has no value in {query.q}: give it a default=, or bracket it in the key`,
		"GET /private/version?product=a": `gate member gives no yes: the request goes to the backend uncached
			action bypass route version reason gate
			note a gate with otherwise bypass has no yes for the request, so the backend decides`,
	} {
		method, target, _ := strings.Cut(call, " ")
		r, err := http.NewRequest(method, target, http.NoBody)
		if err != nil {
			t.Fatal(err)
		}
		verdicts, err := explain.Why(config, r, offline.Given{}, time.Now())
		if err != nil {
			t.Fatal(err)
		}
		var got string
		for _, line := range verdicts[0].Lines()[2:] { // after the site and path
			got += "\n" + strings.Join(line, " ")
		}
		got, _, _ = strings.Cut(got, "\nalso ")
		if squeezed(got) != squeezed(want) {
			t.Errorf("%s:%s\nwant:\n%s", call, got, want)
		}
	}
}
