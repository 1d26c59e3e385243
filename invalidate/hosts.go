package invalidate

import (
	"net"
	"slices"
)

// siteHosts are the names under which one site's entries are stored, for a target whose key starts with the host.
type siteHosts struct {
	// names are without a port, and ports are those that the site listens on.
	names []string
	ports []string
	// anyHost is the set of params, without the host, by which the entries of unlisted hosts are purged; or 0.
	anyHost paramSet
}

// The params of the one route of a directive that has none.
const (
	hostParam = 0
	pathParam = 1
)

// PurgeOnHosts makes each purge of a URL take it on all of these hosts, with and without each port.
// The target's first params must be the host and the path.
func (t *Target) PurgeOnHosts(names, ports []string) {
	t.hosts.names = names
	t.hosts.ports = ports
}

// PurgeOnAnyHost makes each purge of a URL also take its path from the targets that have called MarkByPath.
func (t *Target) PurgeOnAnyHost() { t.hosts.anyHost = 1 << pathParam }

// MarkByPath makes the entries carry a mark of their path alone, for an address whose hosts cannot be listed.
func (t *Target) MarkByPath() { t.addParamSet(1 << pathParam) }

// purgeOtherHosts repeats a purge by a set of params for the site's other hosts.
func (t *Target) purgeOtherHosts(p *Purge, set paramSet, values []string) {
	if t.hosts.names == nil && t.hosts.anyHost == 0 || !set.has(hostParam) {
		return
	}
	if t.hosts.anyHost != 0 {
		t.addSpellings(p, set&t.hosts.anyHost, values)
	}
	ports := t.hosts.ports
	// The client's port may be none of the site's, where a router in between maps it.
	if _, port, err := net.SplitHostPort(values[hostParam]); err == nil && !slices.Contains(ports, port) {
		ports = append(slices.Clip(ports), port)
	}
	other := slices.Clone(values)
	for _, name := range t.hosts.names {
		other[hostParam] = name
		t.addSpellings(p, set, other)
		for _, port := range ports {
			other[hostParam] = name + ":" + port
			t.addSpellings(p, set, other)
		}
	}
}
