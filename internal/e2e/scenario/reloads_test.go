package scenario

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	newsByArticles = "ttl 1h\nroute /news {\npurge_on PUT /articles/:id\n}"
	newsByAny      = "ttl 1h\npurge_on any\nroute /news"
)

// onEachStore runs a test on a site without Redis and on one with it.
func onEachStore(t *testing.T, test func(t *testing.T, site rig.Site)) {
	t.Parallel()
	for name, store := range map[string]rig.Store{"in process": nil, "Redis": rig.StartRedis(t)} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, rig.Site{Store: store, Backend: rig.StartBackend(t), Options: patientTimeout})
		})
	}
}

func withDirective(site rig.Site, directive string) rig.Site {
	site.Directive = directive
	return site
}

func withAddresses(site rig.Site, addresses string) rig.Caddyfile {
	return rig.Caddyfile(strings.Replace(site.Text(), ":$PORT {", addresses+" {", 1))
}

// secondPort returns a client of a further port, and that port as an address of a site.
func secondPort(t *testing.T) (rig.Client, string) {
	client := rig.NewClient(t, rig.FreeAddr())
	_, port, _ := net.SplitHostPort(client.Addr)
	return client, ":" + port
}

func TestNoReloadBringsAnOutdatedEntryBack(t *testing.T) {
	onEachStore(t, func(t *testing.T, site rig.Site) {
		own := withDirective(site, newsByArticles)
		outside := withDirective(site, newsByAny)
		const host = "http://" + rig.Host + ":$PORT"
		aliased := withAddresses(outside, host+", http://b.test:$PORT")
		node := rig.StartNode(t, own)
		for name, c := range map[string]struct{ first, between rig.Config }{
			"a first rule outside": {own, outside},
			"no rule outside":      {outside, own},
			"another key":          {own, withDirective(site, "ttl 1h\nroute /news {\ncode other\nkey other\n}")},
			"the rule taken out":   {own, withDirective(site, "ttl 1h\nroute /news")},
			"a harmless line":      {outside, withDirective(site, newsByAny+"\nharmless PUT /articles/:id")},
			"an alias":             {withAddresses(outside, host), aliased},
			"no directive":         {own, rig.Site{Store: site.Store, Before: "reverse_proxy " + site.Backend.Addr}},
		} {
			t.Run(name, func(t *testing.T) {
				node.Reload(t, c.first)
				node.WarmMemory(t, "/news")
				node.Reload(t, c.between)
				version := node.Send(t, http.MethodPut, "/articles/1", nil).Version()
				node.Reload(t, c.first)
				node.Get(t, "/news").WantVersion(t, version)
			})
		}
	})
}

func TestAReloadKeepsWhatNoWriteHasMissed(t *testing.T) {
	onEachStore(t, func(t *testing.T, site rig.Site) {
		site.Directive = newsByArticles
		node := rig.StartNode(t, site)
		node.WarmMemory(t, "/news")

		site.Directive += "\nroute /other"
		node.Reload(t, site)
		node.Get(t, "/news").Want(t, "hit")

		alike := "http://b.test:$PORT {\nbind 127.0.0.1\nredis_cache {\n" + site.Directive + "\n}\nrespond b\n}"
		node.Reload(t, rig.Caddyfile(site.Text()+alike))
		node.Get(t, "/news").Want(t, "hit")
	})
}

func TestAWriteThatOutlastsAReloadPurgesTheNewRoutes(t *testing.T) {
	onEachStore(t, func(t *testing.T, site rig.Site) {
		node := rig.StartNode(t, withDirective(site, newsByArticles))
		commit := site.Backend.NewBarrier()
		site.Backend.Handle("PUT /articles/1", func(w http.ResponseWriter, r *http.Request) {
			commit.Wait()
			site.Backend.Echo(w, r)
		})
		write := node.Begin(http.MethodPut, "/articles/1", nil)
		commit.AwaitReached(t)
		node.Reload(t, withDirective(site, "ttl 1h\npurge_on any\nroute /latest"))
		node.WarmMemory(t, "/latest")
		commit.Release()
		version := write.Reply(t).Version()
		node.Get(t, "/latest").WantVersion(t, version)
	})
}

func TestNoRestartBringsAnOutdatedEntryBack(t *testing.T) {
	t.Parallel()
	site := rig.Site{Store: rig.StartRedis(t), Backend: rig.StartBackend(t), Options: patientTimeout}
	first := withDirective(site, newsByArticles)
	node := rig.StartNode(t, first)
	node.Warm(t, "/news")
	node.Stop(t)
	node = rig.StartNode(t, first)
	node.Get(t, "/news").Want(t, "hit")
	node.Stop(t)

	node = rig.StartNode(t, withDirective(site, newsByAny))
	version := node.Send(t, http.MethodPut, "/articles/1", nil).Version()
	node.Stop(t)
	rig.StartNode(t, first).Get(t, "/news").WantVersion(t, version)
}

func TestAReloadToOtherUpstreamsPurgesTheDirective(t *testing.T) {
	onEachStore(t, func(t *testing.T, site rig.Site) {
		blue := site.Backend
		green := rig.StartBackend(t)
		green.Version.Store(100)
		site.Directive = newsByAny + "\nroute /slow"
		site.Global = "metrics"
		to := func(upstreams string) rig.Caddyfile {
			return rig.Caddyfile(strings.Replace(site.Text(), blue.Addr, upstreams, 1))
		}
		node := rig.StartNode(t, site)
		node.WarmMemory(t, "/news")
		node.Reload(t, to(blue.Addr+" "+green.Addr+" {\nlb_policy first\n}"))
		node.Get(t, "/news").Want(t, "hit")
		if site.Store != nil {
			rig.StartNode(t, to(green.Addr)).Get(t, "/news").Want(t, "hit")
		}

		node.Reload(t, site)
		hold := blue.Hold("GET /slow")
		reads := []*rig.Pending{node.Begin(http.MethodGet, "/slow", nil)}
		hold.AwaitReached(t)
		reads = append(reads, node.Begin(http.MethodGet, "/slow", nil)) // it fetches again once the first is voided
		awaitInFlight(t, node, len(reads))
		node.Reload(t, to(green.Addr))
		hold.Release()
		for _, read := range reads {
			read.Reply(t)
		}
		node.Get(t, "/news").WantVersion(t, 100)
		node.Get(t, "/slow").WantVersion(t, 100)
	})
}

func TestTheAddressesOfOneSitePurgeEachOther(t *testing.T) {
	onEachStore(t, func(t *testing.T, site rig.Site) {
		inner, innerPort := secondPort(t)
		inner.Host = "inner.test"
		addresses := "http://" + rig.Host + ":$PORT, http://alias.test:$PORT, " + innerPort
		node := rig.StartNode(t, site)
		alias := node.Client
		alias.Host = "alias.test"
		clients := []rig.Client{node.Client, alias, inner}
		const issues = "ttl 1h\nroute /repos/:repo/issues\n"
		for name, c := range map[string]struct{ directive, write string }{
			"a fall-back":       {issues + "purge_on any", "/users"},
			"a rule outside":    {issues + "purge_on any /repos/:repo/*", "/repos/a/labels"},
			"the implied purge": {issues, "/repos/a/issues"},
			"no route":          {"ttl 1h", "/repos/a/issues"},
		} {
			t.Run(name, func(t *testing.T) {
				node.Reload(t, withAddresses(withDirective(site, c.directive), addresses))
				for _, writer := range clients {
					for _, reader := range clients {
						reader.WarmMemory(t, "/repos/a/issues")
						reader.WarmMemory(t, "/repos/b/issues")
					}
					version := writer.Send(t, http.MethodPut, c.write, nil).Version()
					for _, reader := range clients {
						reader.Get(t, "/repos/a/issues").WantVersion(t, version)
						if name != "a fall-back" {
							reader.Get(t, "/repos/b/issues").Want(t, "hit")
						}
					}
				}
			})
		}
	})
}

func TestALocationAtAnotherAddressOfTheSitePurges(t *testing.T) {
	t.Parallel()
	inner, innerPort := secondPort(t)
	inner.Host = "inner.test"
	backend := rig.StartBackend(t)
	backend.Handle("*", backend.EchoWith("Cache-Control", "max-age=600"))
	site := rig.Site{Backend: backend, Directive: "ttl origin"}
	node := rig.StartNode(t, withAddresses(site, "http://"+rig.Host+":$PORT, "+innerPort))
	for host, want := range map[string]string{rig.Host: "!hit", "elsewhere.test": "hit"} {
		node.Warm(t, "/posts/1")
		backend.Handle("POST /publish", rig.Respond(http.StatusCreated, nil, "Location", "https://"+host+"/posts/1"))
		inner.Send(t, http.MethodPost, "/publish", nil).WantStatus(t, http.StatusCreated)
		node.Get(t, "/posts/1").Want(t, want)
	}
}

func TestSitesThatAreAlikeKeepEachOthersEntries(t *testing.T) {
	t.Parallel()
	other, port := secondPort(t)
	other.Host = "b.test"
	site := rig.Site{Backend: rig.StartBackend(t), Directive: newsByAny}
	_, block, _ := strings.Cut(site.Text(), ":$PORT")
	node := rig.StartNode(t, rig.Caddyfile(site.Text()+"http://b.test"+port+block))
	node.WarmMemory(t, "/news")
	other.Send(t, http.MethodPut, "/articles/1", nil).WantStatus(t, http.StatusOK)
	node.Get(t, "/news").Want(t, "hit")
}
