package main

import (
	"fmt"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A proxy is what stands before a real application.
type proxy struct {
	name  string
	ours  bool
	start func(*bench) proxyClient
	// outlivesWrites is for one whose entries do, so that a short run would leave it cold.
	outlivesWrites bool

	runs []runResult
}

// A proxyClient talks to a running proxy.
type proxyClient struct {
	rig.Client
	backend   rig.Client            // for the writes that go past the proxy
	fromCache func(*rig.Reply) bool // whether the reply took no call of the backend
}

const (
	noCache = "No cache"
	bansAll = "Varnish, bans all"
)

// The lock and the stale answer during an update are those of nginx's own guide to microcaching.
const nginxForASecond = `proxy_cache_key "$http_authorization $http_cookie $host$request_uri";
	proxy_cache_valid 200 1s;
	proxy_ignore_headers Cache-Control Expires;
	proxy_cache_lock on;
	proxy_cache_use_stale updating;
	proxy_buffers 16 16k;
	add_header X-Cache $upstream_cache_status;`

// varnishByUser follows VCL that has the subroutine after_write. Its ban comes once the backend has answered the
// write, and before the client has. A login bans nothing. Entries last an hour, as ours do.
const varnishByUser = `
sub vcl_recv {
	if (req.method == "GET") {
		return (hash);
	}
}
sub vcl_hash {
	hash_data(req.http.Authorization);
	hash_data(req.http.Cookie);
}
sub vcl_backend_response {
	if (bereq.method == "GET" && beresp.status == 200) {
		set beresp.ttl = 1h;
		return (deliver);
	}
	if (bereq.method != "GET" && beresp.status < 400 && bereq.url !~ "/login") {
		call after_write;
	}
}
sub vcl_deliver {
	if (obj.hits > 0) {
		set resp.http.X-Cache = "HIT";
	}
}`

// A ban names only the object, so that the lurker can clear it.
const varnishBanningAll = `sub after_write {
	std.ban("obj.status != 0");
}`

func plainBefore(backend rig.Client) *proxy {
	return &proxy{name: noCache, start: func(b *bench) proxyClient {
		return proxyClient{b.startPlainProxy(backend), backend, never}
	}}
}

func nginxBefore(backend rig.Client) *proxy {
	return &proxy{name: "nginx, 1 s", start: func(b *bench) proxyClient {
		return proxyClient{b.startNginx(backend.Addr, nginxForASecond), backend, peerHit}
	}}
}

func varnishBefore(backend rig.Client, name, bans string) *proxy {
	return &proxy{name: name, start: func(b *bench) proxyClient {
		return proxyClient{b.startVarnish(backend.Addr, "import std;\n"+bans+varnishByUser), backend, peerHit}
	}}
}

func (b *bench) startPlainProxy(backend rig.Client) rig.Client {
	return rig.StartNode(b, rig.Caddyfile(fmt.Sprintf(plainProxy, backend.Addr))).Client
}

func never(*rig.Reply) bool { return false }

func peerHit(reply *rig.Reply) bool {
	status := reply.Header.Get("X-Cache")
	return status == "HIT" || status == "UPDATING"
}

func ourHit(reply *rig.Reply) bool { return reply.Has("hit") || reply.Has("collapsed") }
