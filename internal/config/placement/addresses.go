package placement

import (
	"net"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
)

// maxListedHosts bounds the names that one write purges its URL under. A site with more purges by the path alone.
const maxListedHosts = 16

// Siblings takes the places of directives with the same config and upstreams, and lists for each the indexes of those
// that may be the same directive at another address of its site.
//
// Caddy copies a site into the server of each of its ports, so any two in different servers count. In a JSON config
// they may also be two sites on two ports each. That shows in each having a twin in the other's server: one that is
// reached by the same matchers.
func Siblings(alike []*Place) (siblings [][]int) {
	type position struct {
		server *caddyhttp.Server
		way    string
	}
	ways := make([]string, len(alike))
	taken := map[position]bool{}
	for i, p := range alike {
		for _, t := range p.way {
			ways[i] += Spell(t.entered().matchers)
		}
		taken[position{p.server, ways[i]}] = true
	}
	siblings = make([][]int, len(alike))
	for i, p := range alike {
		for j, other := range alike {
			if other.server == p.server {
				continue
			}
			if ways[i] == ways[j] || !taken[position{other.server, ways[i]}] || !taken[position{p.server, ways[j]}] {
				siblings[i] = append(siblings[i], j)
			}
		}
	}
	return siblings
}

// HostsOf lists the hosts of a place and of its siblings. It reports false for a site with one address.
func HostsOf(own *Place, siblings []*Place) (hosts route.Hosts, several bool) {
	if siblings == nil && len(own.Hosts()) < 2 {
		return hosts, false
	}
	for _, p := range append([]*Place{own}, siblings...) {
		hosts.Ports = append(hosts.Ports, p.ports()...)
		if p.hasListedHosts() {
			hosts.Names = append(hosts.Names, p.Hosts()...)
		} else {
			hosts.Unlisted = true
		}
	}
	for i, name := range hosts.Names {
		hosts.Names[i] = strings.TrimSuffix(net.JoinHostPort(strings.ToLower(name), ""), ":") // brackets for IPv6
	}
	hosts.Names = slices.Compact(slices.Sorted(slices.Values(hosts.Names)))
	hosts.Ports = slices.Compact(slices.Sorted(slices.Values(hosts.Ports)))
	hosts.UnlistedHere = !own.hasListedHosts()
	return hosts, true
}

// hasListedHosts is false if the place takes any host, a wildcard or placeholder, or too many names.
func (p *Place) hasListedHosts() bool {
	names := p.Hosts()
	return names != nil && len(names) <= maxListedHosts && !strings.ContainsAny(strings.Join(names, ""), "*{")
}

func (p *Place) ports() (ports []string) {
	for _, listen := range p.server.Listen {
		if address, err := caddy.ParseNetworkAddress(listen); err == nil && address.StartPort != 0 {
			ports = append(ports, strconv.Itoa(int(address.StartPort)))
		}
	}
	return ports
}
