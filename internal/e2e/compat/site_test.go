package compat

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// routes has only words that the first release knows.
const routes = `
	ttl 1h
	gate token /gated/* {
		check /internal/me
		ttl 1h
		purge_on POST /logout
	}
	route /plain
	route /large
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

// outsideRules follows routes where the last release takes part. Its rules purge by marks that routes share.
const outsideRules = `
	purge_on any /repos/:owner/*
	purge_on POST /deploy
	route /repos/:owner/*
	route /fenced/:id {
		fence
	}
	route /* {
		scope private
	}`

// startSite starts a Redis and a backend for a directive.
func startSite(t *testing.T, directive string) rig.Site {
	t.Helper()
	site := rig.Site{Directive: rig.ReadyRoute + directive}.Using(t, rig.StartRedis(t))
	backend := site.Backend
	backend.Handle("GET /varied", backend.EchoWith("Vary", "Accept-Language"))
	backend.Handle("GET /tagged", backend.EchoWith("Cache-Groups", `"tag"`))
	backend.Handle("GET /large", rig.Respond(http.StatusOK, []string{strings.Repeat("row ", 50_000)}))
	backend.Handle("GET /homework", func(w http.ResponseWriter, r *http.Request) { serveHomework(backend, w, r) })
	return site
}

// startReady starts a node, and waits until it serves from memory.
func startReady(t *testing.T, binary string, site rig.Site) *rig.Node {
	t.Helper()
	node := rig.StartBinary(t, binary, site)
	node.WarmMemory(t, "/ready")
	return node
}

// serveHomework answers a shared row, and one of the viewer's own.
func serveHomework(backend *rig.Backend, w http.ResponseWriter, r *http.Request) {
	version := backend.Version.Load()
	rows := []map[string]any{{"id": 1, "by": nil}}
	if account := r.Header.Get("X-Account"); account != "" {
		rows = append(rows, map[string]any{"id": 2, "by": account, "v": version})
	}
	rig.Respond(http.StatusOK, rows)(w, r)
}

func bearer(token string) []string { return []string{"Authorization", "Bearer " + token} }

func account(id string) []string { return []string{"X-Account", id} }
