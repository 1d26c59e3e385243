package fleet

import (
	"maps"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

// A node purges only the routes of its own config. So a route's entries miss the writes that pass while some node runs
// a config without it, and must go before the route serves again. To know of that across restarts and nodes, each node
// records its routes in Redis when it adopts a config and when it stops. Each record has a serial number, and a route
// keeps the number of the last record that had it. When a node stops that has passed writes or read events, the others
// check their routes again, as if they had just started.

// maxRecordedRoutes bounds the ids that Redis keeps. Those that have been gone for longest are dropped.
const maxRecordedRoutes = 50_000

// Arrival says how a route came to run on this node.
type Arrival uint8

// The ways in which a route arrives.
const (
	// Started routes came with the node's first config on this Redis.
	Started Arrival = iota
	// Added routes came with a reload, so this node's earlier writes did not purge them.
	Added
	// Kept routes were in this node's config before the reload too.
	Kept
)

// checkRoutes purges the config's routes that have missed writes, and then records the routes.
func (f *Fleet) checkRoutes(config *adoption) error {
	if f.writerLeft.Swap(false) {
		f.routesChecked = nil
	}
	if config.Routes == nil || config == f.routesChecked {
		return nil
	}
	if err := f.recordRoutes(config, f.arrivalsOf(config)); err != nil {
		return err
	}
	for id := range config.Routes {
		config.Routes[id] = Kept // so that a later check does not purge the added routes again
	}
	f.routesChecked = config
	return nil
}

// arrivalsOf counts a route as kept only if the last check had it too. Redis may have been away during a reload.
func (f *Fleet) arrivalsOf(config *adoption) map[string]Arrival {
	arrivals := maps.Clone(config.Routes)
	for id, arrival := range arrivals {
		if arrival != Kept {
			continue
		}
		if f.routesChecked == nil {
			arrivals[id] = Started
		} else if _, checked := f.routesChecked.Routes[id]; !checked {
			arrivals[id] = Added
		}
	}
	return arrivals
}

// recordLastRoutes tells the other nodes, and the next to start, that this node's config passed writes until now.
func (f *Fleet) recordLastRoutes() {
	if config := f.routesChecked; config != nil {
		_ = f.recordRoutes(config, config.Routes) // if this fails, the record from the config's adoption stays
	}
}

func (f *Fleet) recordRoutes(config *adoption, arrivals map[string]Arrival) error {
	ids := slices.Sorted(maps.Keys(arrivals))
	args := make([]any, len(ids))
	for i, id := range ids {
		args[i] = id
	}
	read := redisconn.Script(readRoutesScript, []string{f.routesKey()}, args...)
	if err := f.conn.Probe(read); err != nil {
		return err
	}
	var outdated []string
	record := []any{maxRecordedRoutes, recordLife.Milliseconds()}
	for i, state := range textsOf(read.Val()) {
		id := ids[i]
		switch arrival := arrivals[id]; {
		case arrival == Kept && state == routeLapsed:
			continue // it never stopped serving here; it stays lapsed for the next node that starts with it
		case state == routeLapsed || arrival == Added && state == routeCurrent:
			outdated = append(outdated, id)
		}
		record = append(record, id)
	}
	if outdated != nil {
		if err := f.deliverFromHeartbeat(config.PurgeOf(outdated)); err != nil {
			return err
		}
	}
	return f.conn.Probe(f.call(recordRoutesScript, []string{f.routesKey()}, record...))
}

// What read_routes.lua says of a route that has been recorded: the latest record has it, or lacks it.
const (
	routeCurrent = "current"
	routeLapsed  = "lapsed"
)
