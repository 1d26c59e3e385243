package rediscache

import (
	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/admin"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/cli"
)

func init() {
	caddy.RegisterModule(admin.API{})
	caddycmd.RegisterCommand(cli.Command())
}
