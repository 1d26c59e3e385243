package route

// Hosts are the names that a site with several addresses answers to.
type Hosts struct {
	// Names are in lower case, as in a Host header without its port.
	Names []string
	Ports []string
	// Unlisted says that some address takes further hosts, and UnlistedHere that this directive's own does.
	Unlisted     bool
	UnlistedHere bool
}

// PurgeOnHosts makes a write through one host purge its URL on the others. Only the route of a directive that has
// none needs that, since its key holds the host. It comes after Identify.
func (r *Route) PurgeOnHosts(hosts Hosts) {
	if !r.everyURL {
		return
	}
	r.Target.PurgeOnHosts(hosts.Names, hosts.Ports)
	if hosts.Unlisted {
		r.Target.PurgeOnAnyHost()
	}
	if hosts.UnlistedHere {
		r.Target.MarkByPath()
		r.seed = r.seed.With("marked by path") // an entry from before lacks that mark
	}
}
