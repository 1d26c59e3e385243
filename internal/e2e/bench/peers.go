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
	server {
		listen %s;
		location / {
			proxy_pass http://%s;
			proxy_cache bench;
			proxy_cache_valid 200 1h;
		}
	}
}`

var nginx = peer("nginx", func(b *bench, dir, addr, backend string) *exec.Cmd {
	me, err := user.Current()
	rig.Must(b, err)
	config := filepath.Join(dir, "nginx.conf")
	rig.Must(b, os.WriteFile(config, fmt.Appendf(nil, nginxConfig, me.Username, addr, backend), 0o600))
	return exec.Command("nginx", "-p", dir, "-e", "stderr", "-c", config)
})

var varnish = peer("varnish", func(_ *bench, dir, addr, backend string) *exec.Cmd {
	return exec.Command("varnishd", "-F", "-j", "none", "-T", "none", "-n", filepath.Join(dir, "state"),
		"-a", addr, "-b", backend, "-s", "malloc,64m", "-t", "3600")
})

func peer(name string, command func(b *bench, dir, addr, backend string) *exec.Cmd) *contender {
	return &contender{name, func(b *bench) *target {
		dir := b.TempDir()
		addr := rig.FreeAddr()
		o := b.startOrigin(productJSON(smallBody))
		cmd := command(b, dir, addr, o.addr)
		process := rig.Spawn(b, cmd, filepath.Join(dir, "log"))
		b.Cleanup(func() {
			// Killing it would leave its workers behind.
			_ = cmd.Process.Signal(syscall.SIGTERM) // It fails only once the process has ended.
			rig.Eventually(b, name+" ends", process.Exited)
		})
		process.AwaitListening(b, addr)
		client := rig.NewClient(b, addr)
		client.Host = rig.Host
		return &target{client: client, origin: o, requests: items(0, keyCount, 1)}
	}}
}
