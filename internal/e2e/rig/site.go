package rig

import "testing"

// LongTimeout is a line for Site.Options. It keeps a loaded machine from looking like a Redis outage.
const LongTimeout = "timeout 10s\n"

// ReadyRoute is lines for Site.Directive that cache the path which StartReady asks for.
const ReadyRoute = "route /ready {\nttl 1h\n}\n"

// Using is the site on a store, with LongTimeout, and with a new backend unless it has one.
func (s Site) Using(t testing.TB, store Store) Site {
	t.Helper()
	s.Store = store
	s.Options = LongTimeout + s.Options
	if s.Backend == nil {
		s.Backend = StartBackend(t)
	}
	return s
}

// StartReady starts a node and waits until it caches. The config must cache /ready.
func StartReady(t testing.TB, config Config) *Node {
	t.Helper()
	node := StartNode(t, config)
	node.Warm(t, "/ready")
	return node
}
