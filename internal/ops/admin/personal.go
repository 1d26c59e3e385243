package admin

import (
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/keyreader"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// accountParts purges the accounts' parts of those keys that are the shared part of a route with personal.
//
// The parts have keys of their own, which nothing lists. So each key's params are read back from it, and
// purged as by a rule that binds no account: through a mark if the route's rules have made one, or else whole.
func accountParts(directives []*directive.Directive, names []string) *invalidate.Purge {
	plan := invalidate.Plan{}
	for _, d := range directives {
		for _, target := range d.Targets {
			if target.Account < 0 {
				continue
			}
			reader := keyreader.New(target)
			for _, key := range names {
				if values, ok := reader.Read(key); ok {
					addForAnyAccount(plan, target, values)
				}
			}
		}
	}
	return plan.Whole("", false)
}

func addForAnyAccount(plan invalidate.Plan, target *invalidate.Target, values map[string]string) {
	const event = "admin"
	trigger, err := invalidate.NewTrigger(invalidate.Rule{Events: []string{event}, Bind: values}, target.Params.Names())
	if err != nil {
		plan.Repeated(0).AddRoutes(target.Code)
		return
	}
	firing, _ := trigger.OnEvent(event)
	plan.Add(invalidate.Match{Firing: firing, Target: target}, new(keys.Request), false)
}
