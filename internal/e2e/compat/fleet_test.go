package compat

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const directive = `
	ttl 1h
	gate token /gated/* {
		check /internal/me
		ttl 1h
		purge_on POST /logout
	}
	route /plain
	route /varied
	route /tagged
	route /gated/news {
		scope shared
	}
	route /shops/:shop/items/:id {
		code item
		param id as=int
		key item:{shop}:{id}
		group shelf:{id}
		purge_on POST /shops/:shop/sale
		purge_on POST /inventory
	}
	route /search/:kind {
		param page {query.page} default=1 as=int
		key search:{kind}:{page}
	}
	route POST /quotes {
		param from {body.from}
		key quote:{from}
	}
	route /profile {
		scope private
	}
	route /homework {
		personal {
			account {header.X-Account}
			owner by
			sort id
		}
		purge_on POST /homework/rows account={body.by}
	}`

// A fleet is a node of each release, with one config, one Redis and one backend.
type fleet struct {
	backend *rig.Backend
	old     *rig.Node
	today   *rig.Node
}

func startFleet(t *testing.T, oldBinary string) *fleet {
	t.Helper()
	site := rig.Site{Directive: rig.ReadyRoute + directive}.Using(t, rig.StartRedis(t))
	f := &fleet{
		backend: site.Backend,
		old:     rig.StartBinary(t, oldBinary, site),
		today:   rig.StartNode(t, site),
	}
	f.backend.Handle("GET /varied", f.backend.EchoWith("Vary", "Accept-Language"))
	f.backend.Handle("GET /tagged", f.backend.EchoWith("Cache-Groups", `"tag"`))
	f.backend.Handle("GET /homework", f.serveHomework)
	f.old.WarmMemory(t, "/ready")
	f.today.WarmMemory(t, "/ready")
	return f
}

// serveHomework answers a shared row, and one of the viewer's own.
func (f *fleet) serveHomework(w http.ResponseWriter, r *http.Request) {
	version := f.backend.Version.Load()
	rows := []map[string]any{{"id": 1, "by": nil}}
	if account := r.Header.Get("X-Account"); account != "" {
		rows = append(rows, map[string]any{"id": 2, "by": account, "v": version})
	}
	rig.Respond(http.StatusOK, rows)(w, r)
}

func bearer(token string) []string { return []string{"Authorization", "Bearer " + token} }

func account(id string) []string { return []string{"X-Account", id} }
