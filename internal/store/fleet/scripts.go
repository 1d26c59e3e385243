package fleet

import (
	_ "embed"
	"slices"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

var (
	//go:embed lua/shared.lua
	sharedSource string
	//go:embed lua/announce.lua
	announceSource string
	//go:embed lua/renew.lua
	renewSource string
	//go:embed lua/fence.lua
	fenceSource string
	//go:embed lua/read_routes.lua
	readRoutesSource string
	//go:embed lua/record_routes.lua
	recordRoutesSource string

	// AnnounceSource is the script of the call that Cache.Erase is given, for a redisconn.Chain.
	AnnounceSource = sharedSource + announceSource

	announceScript = redis.NewScript(AnnounceSource)
	renewScript    = redis.NewScript(sharedSource + renewSource)
	fenceScript    = redis.NewScript(sharedSource + fenceSource)

	readRoutesScript   = redis.NewScript(readRoutesSource)
	recordRoutesScript = redis.NewScript(sharedSource + recordRoutesSource)
)

func (f *Fleet) registerKey() string { return f.conn.Own("nodes") }

func (f *Fleet) fencesKey() string { return f.registerKey() + "fences" }

func (f *Fleet) epochKey() string { return f.registerKey() + "epoch" }

func (f *Fleet) willsKey() string { return f.registerKey() + "wills" }

func (f *Fleet) routesKey() string { return f.registerKey() + "routes" }

func (f *Fleet) channelOf(node string) string { return f.conn.Own("node:" + node) }

func (f *Fleet) purgeChannel() string { return f.conn.Prefix + "purges" }

func (f *Fleet) replacedChannel() string { return f.conn.Own("replaced") }

// call puts the keys and arguments that all scripts share in front of a script's own.
func (f *Fleet) call(script *redis.Script, keys []string, args ...any) *redisconn.Call {
	keys = slices.Concat([]string{f.registerKey()}, keys)
	args = slices.Concat([]any{f.history.Load(), registerLife.Milliseconds()}, args)
	return redisconn.Script(script, keys, args...)
}
