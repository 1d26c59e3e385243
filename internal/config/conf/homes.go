package conf

import (
	"slices"
	"strings"
)

// homes lists the words of each block, to say where one belongs that stands in
// another. The blocks' own tables cannot tell: their packages import this one.
var homes = []struct{ block, words string }{
	{"the global option redis_cache", "url sentinel cluster tls prefix timeout memory buffers events postgres"},
	{"the global option's postgres block", "publication max_lag"},
	{"the global option's tls block", "ca cert key"},
	{"a site's redis_cache directive", "route session gate enqueue paths purge_on harmless " +
		"jwt groups_from purge_requests " + settingWords},
	{"a route block", "code param key when match group purge_on personal filter prefetch " + settingWords},
	{"a route's personal block", "account owner sort rows"},
	{"a route's filter block", "rows fields where"},
	{"a route's prefetch block", "list request header bind every during batch"},
	{"a gate block", "check param key ttl optional purge_on purge_again credentials otherwise store_if"},
	{"the session block", "cookie secret prefix index destroy_on"},
	{"the jwt block", "jwks key secret issuer audience from"},
}

const settingWords = "ttl private_ttl peak timezone stale_if_error stale_while_revalidate status store_if scope " +
	"credentials vary ignore force strip browser_cache encode max_body max_variants purge_again verify observe " +
	"debug fence"

// homeOf names the blocks that take a word, or is "" if none does.
func homeOf(word string) string {
	var blocks []string
	for _, home := range homes {
		if slices.Contains(strings.Fields(home.words), word) {
			blocks = append(blocks, home.block)
		}
	}
	return strings.Join(blocks, " or ")
}
