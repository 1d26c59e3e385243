package pipeline

import (
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// tagger returns what finds an entry's groups in its body, or nil if the route has no param from the response.
func (x *exchange) tagger() fetch.Tagger {
	if x.route.Needs&keys.FromResponse == 0 || x.query.Slots == nil {
		return nil
	}
	return responseParams{target: &x.route.Target, values: x.values}
}

// responseParams implements fetch.Tagger. Rules purge by a param from the response through the groups that it names.
type responseParams struct {
	target *invalidate.Target
	values []string
}

func (p responseParams) Groups(body []byte) []string {
	return p.target.GroupsOf(p.values, keys.JSONDocument(body))
}
