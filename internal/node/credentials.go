package node

import (
	"reflect"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// PrivateCredentials lists the different ways in which the private routes of all directives define credentials.
// It is complete once all directives have been added.
func (n *Node) PrivateCredentials() (definitions []*keys.Credentials) {
	for _, d := range n.Directives {
		for _, r := range d.Routes {
			own := &r.Coverage.Credentials
			isSame := func(other *keys.Credentials) bool { return reflect.DeepEqual(own, other) }
			if r.Coverage.Private && !slices.ContainsFunc(definitions, isSame) {
				definitions = append(definitions, own)
			}
		}
	}
	return definitions
}
