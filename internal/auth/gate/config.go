// Package gate asks the backend whether a request may pass, and caches the yes.
package gate

import (
	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Config is one gate.
type Config struct {
	// Names the gate in {gate.NAME.*}, and as "gate.NAME" in metrics and purges.
	Name string `json:"name"`
	// The patterns of the paths that it guards. Default: every request.
	Paths []string `json:"paths,omitempty"`
	// A path for the next handler, or a URL on a fixed host, that answers 2xx to let the request pass.
	Check string `json:"check"`
	// Named values of the request, besides those of the paths.
	Params []route.Param `json:"params,omitempty"`
	// The key's template. Default: the name, then "." and a hash of the credentials.
	Key string `json:"key,omitempty"`
	// How long a yes is kept. Default: as the check's Cache-Control says.
	TTL caddy.Duration `json:"ttl,omitempty"`
	// Tests of the check's JSON. A 2xx that fails one is a no.
	StoreIf []string `json:"store_if,omitempty"`
	// What becomes of a request without a yes: "refuse", the default, or "bypass", which leaves it to the backend.
	Otherwise string `json:"otherwise,omitempty"`
	// Skip the gate when a param has no value, rather than answer 401.
	Optional bool `json:"optional,omitempty"`
	// The writes and events that end a yes.
	PurgeOn []invalidate.Rule `json:"purge_on,omitempty"`
	// Repeat each purge after this long.
	PurgeAgain caddy.Duration `json:"purge_again,omitempty"`
	// Further headers that are credentials.
	Credentials []string `json:"credentials,omitempty"`
	// With "purge_on", the gate takes no rule from outside it.
	Off []string `json:"off,omitempty"`

	At conf.Places `json:"-"`
}

// Parse reads a gate line and its block.
func Parse(line conf.Line) (c Config, err error) {
	c.Name = line.Args[0]
	c.Paths = line.Args[1:]
	purgeOn := invalidate.RuleOption(&c.PurgeOn)
	purgeOn.Off = func() { c.Off = []string{"purge_on"} }
	storeIf := conf.List("PATH=V|PATH!=V|PATH|!PATH...", &c.StoreIf)
	storeIf.Off = func() { c.StoreIf = nil }
	c.At, err = line.Parse(conf.Options{
		"check":       conf.Text("URL", &c.Check),
		"param":       route.ParamOption(&c.Params),
		"key":         conf.Text("TEMPLATE", &c.Key),
		"ttl":         conf.Period(&c.TTL),
		"store_if":    storeIf,
		"otherwise":   conf.Word("bypass|refuse", &c.Otherwise),
		"optional":    conf.Flag(&c.Optional),
		"purge_on":    purgeOn,
		"purge_again": conf.Period(&c.PurgeAgain),
		"credentials": conf.List("HEADER...", &c.Credentials),
	})
	return c, err
}
