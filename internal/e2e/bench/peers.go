package main

import (
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"syscall"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// The user line keeps root's workers able to enter the temporary folder; for others nginx ignores it.
const nginxConfig = `daemon off;
user %s;
worker_processes auto;
pid nginx.pid;
events {}
http {
	access_log off;
	keepalive_requests 100000000;
	open_file_cache max=2000;
	client_body_temp_path temp;
	proxy_temp_path temp;
	fastcgi_temp_path temp;
	uwsgi_temp_path temp;
	scgi_temp_path temp;
	proxy_cache_path cache keys_zone=bench:8m inactive=1h;
	upstream backend {
		server %s;
		keepalive 64;
	}
	server {
		listen %s;
		location / {
			proxy_pass http://backend;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_set_header Host $http_host;
			proxy_cache bench;
			%s
		}
	}
}`

const (
	nginxForAnHour = "proxy_cache_valid 200 1h;\n"
	varnishConfig  = "vcl 4.1;\nbackend default { .host = %q; }\n%s\n"
)

var (
	nginx = &contender{"nginx", func(b *bench) *target {
		o := b.startOrigin(productJSON(smallBody))
		return &target{client: b.startNginx(o.addr, nginxForAnHour), origin: o, requests: items(0, keyCount, 1)}
	}}
	varnish = &contender{"varnish", func(b *bench) *target {
		o := b.startOrigin(productJSON(smallBody))
		return &target{client: b.startVarnish(o.addr, ""), origin: o, requests: items(0, keyCount, 1)}
	}}
)

// startNginx takes further lines for its one location.
func (b *bench) startNginx(backend, lines string) rig.Client {
	me, err := user.Current()
	rig.Must(b, err)
	addr := rig.FreeAddr()
	dir := b.TempDir()
	config := filepath.Join(dir, "nginx.conf")
	rig.Must(b, os.WriteFile(config, fmt.Appendf(nil, nginxConfig, me.Username, backend, addr, lines), 0o600))
	return b.startPeer(exec.Command("nginx", "-p", dir, "-e", "stderr", "-c", config), addr)
}

// startVarnish takes further VCL. Entries last an hour unless that says otherwise.
func (b *bench) startVarnish(backend, vcl string) rig.Client {
	addr := rig.FreeAddr()
	dir := b.TempDir()
	config := filepath.Join(dir, "default.vcl")
	rig.Must(b, os.WriteFile(config, fmt.Appendf(nil, varnishConfig, backend, vcl), 0o600))
	return b.startPeer(exec.Command("varnishd", "-F", "-j", "none", "-T", "none", "-n", filepath.Join(dir, "state"),
		"-a", addr, "-f", config, "-s", "malloc,256m", "-t", "3600"), addr)
}

func (b *bench) startPeer(cmd *exec.Cmd, addr string) rig.Client {
	process := rig.Spawn(b, cmd, filepath.Join(b.TempDir(), "log"))
	b.Cleanup(func() {
		// Killing it would leave its workers behind.
		_ = cmd.Process.Signal(syscall.SIGTERM) // It fails only once the process has ended.
		rig.Eventually(b, cmd.Path+" ends", process.Exited)
	})
	process.AwaitListening(b, addr)
	client := rig.NewClient(b, addr)
	client.Host = rig.Host
	return client
}
