package rediscache

import (
	"encoding/json"
	"maps"

	"github.com/caddyserver/caddy/v2/caddyconfig"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/gate"
	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/session"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/enqueue"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/purgereq"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

func init() {
	httpcaddyfile.RegisterGlobalOption(appName, parseGlobalOption)
	httpcaddyfile.RegisterHandlerDirective(appName, parseDirective)
	// Any earlier, and a hit would skip the auth, abort and respond rules in between.
	httpcaddyfile.RegisterDirectiveOrder(appName, httpcaddyfile.Before, "reverse_proxy")
}

// Both parsers check the config as Provision will, since only here can an error name its line.

func parseGlobalOption(d *caddyfile.Dispenser, earlier any) (_ any, err error) {
	a := new(App)
	line := conf.Read(d)
	memory := conf.Parsed("SIZE|off", &a.Memory, func(text string) (*int64, error) {
		size, err := conf.Size(text)
		return &size, err
	})
	memory.Off = func() { a.Memory = new(int64) }
	a.at, err = line.Parse(conf.Options{
		"url":      conf.Text("redis://HOST:PORT", &a.URL).Secret(),
		"sentinel": conf.Text("redis://HOST:PORT?master_name=NAME&addr=HOST:PORT", &a.Sentinel).Secret(),
		"cluster":  conf.Text("redis://HOST:PORT?addr=HOST:PORT", &a.Cluster).Secret(),
		"tls":      conf.Nested(&a.TLS, redisconn.ParseTLSFiles),
		"prefix":   conf.MaybeEmpty("PREFIX", &a.Prefix),
		"timeout":  conf.Period(&a.Timeout),
		"memory":   memory,
		"buffers":  conf.Parsed("SIZE", &a.Buffers, conf.Size),
		"events":   events.SourceOption(&a.Events),
		"postgres": postgres.Option(&a.Postgres),
	})
	switch {
	case err != nil:
	case len(line.Args) > 0:
		err = a.at.Errorf("",
			"the global option redis_cache takes a block, not arguments: write url ADDRESS inside { }")
	case earlier != nil:
		err = a.at.Errorf("", "the global option redis_cache is given twice: join the two blocks")
	default:
		_, err = a.config().Settings(conf.Unexpanded)
	}
	return httpcaddyfile.App{Name: appName, Value: caddyconfig.JSON(a, nil)}, err
}

func parseDirective(helper httpcaddyfile.Helper) (_ caddyhttp.MiddlewareHandler, err error) {
	h := new(Handler)
	line := conf.Read(helper.Dispenser)
	options := h.Defaults.Options()
	maps.Copy(options, conf.Options{
		"route":    conf.Each("[METHODS] PATH [{ ... }]", 1, &h.Routes, route.Parse).WithBlock(),
		"session":  conf.Nested(&h.Session, session.Parse),
		"gate":     conf.Each("NAME [PATH...] { ... }", 1, &h.Gates, gate.Parse).WithBlock(),
		"enqueue":  conf.Each(enqueue.Usage, 3, &h.Enqueue, enqueue.Parse),
		"purge_on": rules.OutsideOption(&h.PurgeOn),
		"harmless": rules.HarmlessOption(&h.Harmless),
		"paths":    conf.Word("original", &h.Paths),

		"jwt":            conf.Nested(&h.JWT, jwt.Parse),
		"groups_from":    conf.List("HEADER...", &h.GroupsFrom),
		"purge_requests": purgereq.Option(&h.PurgeRequests, helper),
	})
	if h.Defaults.At, err = line.Parse(options); err != nil {
		return nil, err
	}
	if len(line.Args) > 0 {
		return nil, h.Defaults.At.Errorf("", "%q is not a matcher: write redis_cache [matcher] { ... }", line.Args[0])
	}
	var app App
	if option, given := helper.Option(appName).(httpcaddyfile.App); given {
		err = json.Unmarshal(option.Value, &app)
	}
	if err == nil {
		_, err = h.compile(app.config(), conf.Unexpanded)
	}
	h.Defaults.At = nil // or the JSON would hold an empty "defaults"
	h.Occurrence = countEarlier(helper, h)
	return h, err
}

// countEarlier counts the directives so far that are written as this one is. Caddy
// parses a directive once, however many addresses its site has, so they are other sites'.
func countEarlier(helper httpcaddyfile.Helper, h *Handler) int {
	config := appName + string(caddyconfig.JSON(h, nil))
	earlier, _ := helper.State[config].(int)
	helper.State[config] = earlier + 1
	return earlier
}
