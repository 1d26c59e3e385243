package purger

import "github.com/caddyrediscache/caddy-redis-cache/invalidate"

// EndCredentials purges the private entries of sets of credentials, by their keys. It returns once that is final,
// or owed. The store counts the purge, since only it knows whether they had entries.
func (p *Purger) EndCredentials(keys []string) {
	if len(keys) > 0 {
		_ = p.send(&invalidate.Purge{Keys: keys, Credentials: true, Cause: "credentials"}) // one that fails is owed
	}
}
