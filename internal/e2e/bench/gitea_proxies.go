package main

import (
	"fmt"
	"path/filepath"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A proxy is what stands before Gitea.
type proxy struct {
	name  string
	ours  bool
	start func(*bench, *rig.Gitea) forgeClient
	// primed is for one whose entries outlive a write, and which a short run would leave cold.
	primed bool

	runs []giteaResult
}

// The lock and the stale answer during an update are those of nginx's own guide to microcaching.
const nginxForASecond = `proxy_cache_key "$http_authorization $host$request_uri";
	proxy_cache_valid 200 1s;
	proxy_ignore_headers Cache-Control Expires;
	proxy_cache_lock on;
	proxy_cache_use_stale updating;
	proxy_buffers 16 16k;
	add_header X-Cache $upstream_cache_status;`

// The ban comes once Gitea has answered the write, and before the client has. It names only the object, so that
// the lurker can clear it. Entries last an hour, as ours do.
const varnishByToken = `import std;
sub vcl_recv {
	if (req.method == "GET") {
		return (hash);
	}
}
sub vcl_hash {
	hash_data(req.http.Authorization);
}
sub vcl_backend_response {
	set beresp.http.X-Repo = "none";
	if (bereq.url ~ "^/api/v1/repos/[^/]+/[^/?]+") {
		set beresp.http.X-Repo = regsub(bereq.url, "^/api/v1/repos/([^/]+/[^/?]+).*", "\1");
	}
	if (bereq.method == "GET" && beresp.status == 200) {
		set beresp.ttl = 1h;
		return (deliver);
	}
	if (bereq.method != "GET" && beresp.status < 400) {
		%s
	}
}
sub vcl_deliver {
	unset resp.http.X-Repo;
	if (obj.hits > 0) {
		set resp.http.X-Cache = "HIT";
	}
}`

const (
	banAll = `std.ban("obj.status != 0");`
	// What belongs to no repository, such as the list of them, may show the write too.
	banRepo = `std.ban("obj.http.X-Repo == " + beresp.http.X-Repo);
		std.ban("obj.http.X-Repo == none");`
)

// giteaProxies begins with the baseline.
func giteaProxies(caddyfiles []string) []*proxy {
	proxies := []*proxy{
		{name: "No cache", start: startPlainProxy},
		{name: "nginx, 1 s", start: startMicrocache},
		{name: "Varnish, bans all", start: varnishWith(banAll)},
		{name: "Varnish, bans a repository", start: varnishWith(banRepo), primed: true},
	}
	for _, path := range caddyfiles {
		file := filepath.Base(path)
		purgesAll := file == "Caddyfile"
		proxies = append(proxies, &proxy{name: "Ours, " + file, ours: true, start: oursWith(path), primed: !purgesAll})
	}
	return proxies
}

func startPlainProxy(b *bench, gitea *rig.Gitea) forgeClient {
	node := rig.StartNode(b, rig.Caddyfile(fmt.Sprintf(plainProxy, gitea.Addr)))
	return forgeClient{node.Client, never}
}

func startMicrocache(b *bench, gitea *rig.Gitea) forgeClient {
	return forgeClient{b.startNginx(gitea.Addr, nginxForASecond), peerHit}
}

func varnishWith(ban string) func(*bench, *rig.Gitea) forgeClient {
	return func(b *bench, gitea *rig.Gitea) forgeClient {
		return forgeClient{b.startVarnish(gitea.Addr, fmt.Sprintf(varnishByToken, ban)), peerHit}
	}
}

func oursWith(caddyfile string) func(*bench, *rig.Gitea) forgeClient {
	return func(b *bench, gitea *rig.Gitea) forgeClient {
		node := gitea.StartCaddy(b, caddyfile, rig.StartRedis(b), "")
		node.Host = rig.Host // as for the others, since Gitea's links hold it
		node.AwaitMetric(b, "feed_up", 1)
		return forgeClient{node.Client, ourHit}
	}
}

func never(*rig.Reply) bool { return false }

func peerHit(reply *rig.Reply) bool {
	status := reply.Header.Get("X-Cache")
	return status == "HIT" || status == "UPDATING"
}

func ourHit(reply *rig.Reply) bool { return reply.Has("hit") || reply.Has("collapsed") }
