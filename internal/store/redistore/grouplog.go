package redistore

import (
	"hash/maphash"
	"maps"
	"math"
	"strconv"
	"sync"

	"golang.org/x/sync/singleflight"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const (
	// maxLoggedGroups is how many group purges the log in Redis keeps before it drops the oldest.
	maxLoggedGroups = 10_000
	// maxKnownGroups bounds a node's copy of the log. Past it, the node forgets the older half.
	maxKnownGroups = 200_000
	logPage        = 500
)

var groupSeed = maphash.MakeSeed()

// logID names one log of group purges. A new root mark starts a new log, and voids all entries sealed by the old.
type logID struct {
	epoch uint64
	root  uint64
}

// logSpan is a part of the log. It has each group whose purge has a place above after, and up to through.
type logSpan struct {
	id      logID
	after   int64
	through int64
	// places has the latest place of each group, by a hash of its mark.
	places map[uint64]int64
}

func (l *logSpan) placeOf(group string) int64 { return l.places[maphash.String(groupSeed, group)] }

func (l *logSpan) has(group string) bool { return l.placeOf(group) > 0 }

// readLog reads the log from a place to its end. If a new log has replaced it, the span covers no place at all.
func (s *Store) readLog(id logID, after int64) (logSpan, error) {
	span := logSpan{id: id, after: after, through: after, places: map[uint64]int64{}}
	root := []string{s.conn.Own(rootMark)}
	for {
		call := redisconn.Script(readLogScript, root, span.through, logPage, maxLoggedGroups)
		if err := s.read(0, call, nil); err != nil {
			return logSpan{}, err
		}
		reply, _ := call.Slice()
		rootNonce, _ := reply[0].(int64)
		wholeAfter, _ := reply[1].(int64)
		page, _ := reply[2].([]any)
		if id != (logID{s.conn.Epoch(), nonce(rootNonce).hard()}) {
			return logSpan{after: math.MaxInt64}, nil
		}
		if wholeAfter > span.through {
			span.after = wholeAfter
		}
		span.addPage(page)
		// A group that is purged again moves to the end of the log, so the span is complete only with the last page.
		if len(page) < 2*logPage {
			return span, nil
		}
	}
}

func (l *logSpan) addPage(page []any) {
	for i := 0; i+1 < len(page); i += 2 {
		group, _ := page[i].(string)
		score, _ := page[i+1].(string)
		place, _ := strconv.ParseFloat(score, 64)
		l.through = int64(place)
		l.places[maphash.String(groupSeed, group)] = l.through
	}
}

// groupLog is this node's copy of the log. It is brought up to date by the first hit that finds it behind.
type groupLog struct {
	reading singleflight.Group

	mu    sync.RWMutex
	known logSpan
}

// suspectGroups lists, by index, the groups that may have been purged after a place.
func (s *Store) suspectGroups(groups []string, after int64, now marking) ([]int, error) {
	// A shared read that is under way may have begun before the latest purge. A second one has begun after it.
	for range 2 {
		if s.groupLog.through(now.log) >= now.groupPlace {
			break
		}
		if _, err, _ := s.groupLog.reading.Do("", func() (any, error) { return nil, s.catchUp(now.log) }); err != nil {
			return nil, err
		}
	}
	return s.groupLog.suspects(groups, after, now), nil
}

func (s *Store) catchUp(id logID) error {
	span, err := s.readLog(id, s.groupLog.through(id))
	if err == nil && span.id == id {
		s.groupLog.extend(span)
	}
	return err
}

// through is the last place that the copy has of a log.
func (g *groupLog) through(id logID) int64 {
	g.mu.RLock()
	defer g.mu.RUnlock()
	if g.known.id != id {
		return 0
	}
	return g.known.through
}

func (g *groupLog) extend(span logSpan) {
	g.mu.Lock()
	defer g.mu.Unlock()
	known := &g.known
	if known.id != span.id || span.after > known.through {
		*known = span
		return
	}
	maps.Copy(known.places, span.places)
	known.through = span.through
	if len(known.places) > maxKnownGroups {
		known.after = known.through - maxKnownGroups/2
		maps.DeleteFunc(known.places, func(_ uint64, place int64) bool { return place <= known.after })
	}
}

// suspects lists the groups that the copy has after a place. If it does not cover that whole time, it lists all.
func (g *groupLog) suspects(groups []string, after int64, now marking) (suspects []int) {
	g.mu.RLock()
	defer g.mu.RUnlock()
	known := &g.known
	covered := known.id == now.log && known.after <= after && after < now.groupPlace && now.groupPlace <= known.through
	for i, group := range groups {
		if !covered || known.placeOf(group) > after {
			suspects = append(suspects, i)
		}
	}
	return suspects
}
