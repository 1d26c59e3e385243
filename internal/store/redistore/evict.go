package redistore

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	// freedFraction is the part of each route's hashes that one step frees: a sixteenth.
	freedFraction = 16
	// sampledHashes is how many hashes of a route are measured to estimate its size.
	sampledHashes = 8
)

// routeList is the mark of a route, which lists that route's hashes by when they expire.
type routeList struct {
	name   string
	hashes int
}

// noteRoute remembers the route of a slot that has missed. Its mark is where freeOldEntries finds entries.
func (s *Store) noteRoute(slot *store.Slot) {
	if code := routeOf(slot); code != "" {
		if _, known := s.routes.Load(code); !known {
			s.routes.Store(code, nil)
		}
	}
}

// routeOf is the code of a slot's own route or gate.
func routeOf(slot *store.Slot) string {
	for _, carried := range slot.Marks {
		if mark, _ := invalidate.ParseMark(carried); mark.Kind == invalidate.OfRoute && !mark.Shared() {
			return mark.Route
		}
	}
	return ""
}

// freeOldEntries frees the same fraction of each route: the entries that would expire first. It frees nothing if
// all entries together are smaller than the bytes that are wanted, since the hits would be lost for nothing.
func (s *Store) freeOldEntries(wanted int64, memory redisconn.Memory) (freed bool) {
	lists := s.routeLists()
	if s.estimateBytes(lists) < wanted*int64(memory.Primaries) {
		return false
	}
	// A small route keeps its entries for as long as a large one can give some up.
	least := 1
	if slices.ContainsFunc(lists, func(list routeList) bool { return list.hashes >= freedFraction }) {
		least = 0
	}
	now := s.Clock(time.Now()).UnixMilli()
	for _, list := range lists {
		count := min(max(list.hashes/freedFraction, least), callsAtOnce)
		visited, kept := s.sweepListed(list.name, 1, count, now) // the mark's nonce has rank 0
		freed = freed || visited > kept
	}
	if freed {
		s.room.noteFreed()
	}
	return freed
}

// routeLists lists the marks that have hashes, of the routes that have missed on this node.
func (s *Store) routeLists() (lists []routeList) {
	var counts []*redisconn.Call
	for code := range s.routes.Range {
		name := s.conn.Own(invalidate.RouteMark(code.(string)).String())
		lists = append(lists, routeList{name: name})
		counts = append(counts, redisconn.Command("zcard", name))
	}
	if s.sendInSteps(redisconn.List, counts) != nil {
		return nil
	}
	for i := range lists {
		members, _ := counts[i].Int()
		lists[i].hashes = members - 1
	}
	return slices.DeleteFunc(lists, func(list routeList) bool { return list.hashes <= 0 })
}

// estimateBytes measures a few hashes of each list, picked at random. It is 0 if Redis does not answer.
func (s *Store) estimateBytes(lists []routeList) (bytes int64) {
	var picks []*redisconn.Call
	for _, list := range lists {
		for range sampledHashes {
			rank := 1 + rand.IntN(list.hashes)
			picks = append(picks, redisconn.Command("zrange", list.name, rank, rank))
		}
	}
	if s.sendInSteps(redisconn.List, picks) != nil {
		return 0
	}
	var sizes []*redisconn.Call
	var standsFor []int64
	for i, pick := range picks {
		if picked, _ := pick.StringSlice(); len(picked) == 1 {
			sizes = append(sizes, redisconn.Script(sizeScript, []string{s.conn.Prefix + picked[0]}))
			standsFor = append(standsFor, int64(lists[i/sampledHashes].hashes))
		}
	}
	if s.sendInSteps(redisconn.List, sizes) != nil {
		return 0
	}
	for i, size := range sizes {
		valueBytes, _ := size.Int64()
		bytes += (valueBytes + entryOverhead/4) * standsFor[i] / sampledHashes
	}
	return bytes
}
