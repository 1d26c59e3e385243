package placement

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// Upstreams are the addresses that a directive's requests are proxied to, by the matchers that choose each proxy.
type Upstreams map[string][]string

// UpstreamsAt reads the proxies that follow the places of one directive. A dynamic source counts as one address.
func UpstreamsAt(places []*Place) Upstreams {
	upstreams := Upstreams{}
	for _, p := range places {
		for h := range handlersIn(p.after()) {
			if !h.isProxy() {
				continue
			}
			proxy := h.module.(*reverseproxy.Handler)
			chosenBy := Spell(caddyhttp.MatcherSets{h.guards})
			for _, upstream := range proxy.Upstreams {
				upstreams[chosenBy] = append(upstreams[chosenBy], upstream.Dial)
			}
			if proxy.DynamicUpstreams != nil {
				source, _ := json.Marshal(proxy.DynamicUpstreams) // it was loaded from JSON
				upstreams[chosenBy] = append(upstreams[chosenBy], string(source))
			}
		}
	}
	return upstreams
}

// Replaces reports whether one of an earlier config's proxies has kept none of its addresses.
// If that proxy's matchers have changed too, any proxy that has one of the addresses counts.
func (u Upstreams) Replaces(earlier Upstreams) bool {
	for chosenBy, before := range earlier {
		now, found := u[chosenBy]
		if !found {
			now = slices.Concat(slices.Collect(maps.Values(u))...)
		}
		if !slices.ContainsFunc(before, func(address string) bool { return slices.Contains(now, address) }) {
			return true
		}
	}
	return false
}
