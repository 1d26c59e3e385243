package pipeline

import (
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// tagger is nil unless the route has params from the response.
func (x *exchange) tagger() fetch.Tagger {
	if x.route.Needs&keys.FromResponse == 0 || x.query.Slots == nil {
		return nil
	}
	return responseParams{target: &x.route.Target, values: x.values}
}

// responseParams puts an entry in the groups by which rules purge those params.
type responseParams struct {
	target *invalidate.Target
	values []string
}

func (p responseParams) Groups(body []byte) []string {
	return p.target.GroupsOf(p.values, keys.JSONDocument(body))
}
