package backends

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestWagtailPurgesAPage(t *testing.T) {
	rig.NeedApps(t)
	t.Parallel()
	python := strings.TrimSpace(rig.Run(t, rig.Root(), filepath.Join(rig.Root(), "scripts", "setup-wagtail")))
	site := rig.Site{Directive: "ttl 1h\npurge_requests remote_ip 127.0.0.1"}.Using(t, rig.StartRedis(t))
	node := rig.StartReady(t, site)
	visitor := node.Client
	visitor.Host = "www.example.test"
	for _, page := range []string{"/blog/", "/blog/?page=2", "/about/"} {
		visitor.Warm(t, page)
	}
	purge := func(url string) {
		rig.Run(t, "testdata", "env", "no_proxy=*", python, "wagtail_purge.py", "http://"+node.Addr, url)
	}

	purge("https://www.example.test/blog/?page=2")
	visitor.Get(t, "/blog/?page=2").Want(t, "!hit")
	visitor.Get(t, "/blog/").Want(t, "hit")

	purge("https://www.example.test/blog/")
	visitor.Get(t, "/blog/").Want(t, "!hit")
	visitor.Get(t, "/about/").Want(t, "hit")
	site.Backend.WantCalls(t, "PURGE /blog/", 0)
}
