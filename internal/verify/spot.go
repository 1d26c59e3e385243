package verify

import (
	"math"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// The least times between two spot checks.
const (
	betweenChecks        = time.Second      // on one node
	betweenChecksOfShape = 10 * time.Second // of one shape
)

// Spot is one request on a route with spot checks, and what is known of its shape.
type Spot struct {
	route, path string
	shape       *shape // nil until the shape's first check
	// Volatile says that the request must bypass the cache.
	Volatile bool
}

// Spot finds the shape of a request. The route is named by its Route.ShapesName.
func (v *Verifier) Spot(route, path, query string) Spot {
	s := v.shapes.find(route, path)
	return Spot{route: route, path: path, shape: s, Volatile: s.bypasses(query)}
}

// MaxAge is the time since the shape ceased to be volatile, or 0 if it never was. Older entries were
// never purged, and must not come back.
func (s *Spot) MaxAge() time.Duration {
	if s.shape == nil || s.shape.released.IsZero() {
		return 0
	}
	return max(time.Since(s.shape.released), 1)
}

func (s *Spot) name() shapeName {
	return shapeName{s.route, string(advice.AppendFoldedPath(nil, s.path))}
}

// due is when the request's known shape is next checked, or if it is volatile, tried again.
func (s *Spot) due() time.Time {
	if s.Volatile && s.shape.volatile.Until.After(s.shape.due) {
		return s.shape.volatile.Until
	}
	return s.shape.due
}

// turns gives out a node's one check a second. Of the requests that come during that second, it keeps the one whose
// shape has been due for the longest, so that a busy shape starves no quiet one. New shapes go first in
// every other turn and last in the rest: a flood of them takes only half of the turns, and so do the known ones.
type turns struct {
	started  time.Time
	newFirst atomic.Bool
	// best is the rank of next, or noRank. It tells most hits that they are not wanted, without the lock.
	best atomic.Int64

	mu      sync.Mutex
	next    *candidate
	running bool
}

// noRank is worse than the rank of any request that is due. The lowest rank goes first.
const noRank = math.MaxInt64

type candidate struct {
	spot  Spot
	read  *fetch.Read
	terms Terms
}

func newTurns() *turns {
	t := &turns{started: time.Now()}
	t.best.Store(noRank)
	return t
}

func (t *turns) rank(spot *Spot) int64 {
	switch {
	case spot.shape == nil && t.newFirst.Load():
		return math.MinInt64
	case spot.shape == nil:
		return noRank - 1
	case time.Until(spot.due()) > 0:
		return noRank
	}
	return int64(spot.due().Sub(t.started))
}

// offer keeps a candidate if it is the best so far. It reports whether the caller must start the turns.
func (t *turns) offer(c *candidate) (start bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rank := t.rank(&c.spot)
	if rank >= t.best.Load() {
		return false
	}
	t.next = c
	t.best.Store(rank)
	start = !t.running
	t.running = true
	return start
}

// take returns the candidate whose turn it is. If there is none, the turns end until the next offer.
func (t *turns) take() *candidate {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.next
	t.next = nil
	t.best.Store(noRank)
	t.running = c != nil
	return c
}

// Wants reports whether a hit, or a request that bypasses as volatile, is worth an Offer. It allocates nothing.
func (v *Verifier) Wants(spot *Spot) bool { return v.turns.rank(spot) < v.turns.best.Load() }

// Offer makes a request the next to be checked, within a second, unless a better one comes.
func (v *Verifier) Offer(spot Spot, read *fetch.Read, terms Terms) {
	if spot.Volatile && read.Request.Method == http.MethodHead {
		return // its retry would send GETs of a URL that nobody has got
	}
	read = detached(read)
	read.Demands = policy.Demands{} // under a limit on its age, the entry would seem purged while it is investigated
	if v.turns.offer(&candidate{spot: spot, read: read, terms: terms}) {
		read.Background.Go(func() { v.takeTurns(read.Background) })
	}
}

func (v *Verifier) takeTurns(tasks *background.Group) {
	for c := v.turns.take(); c != nil; c = v.turns.take() {
		if !v.startCheck(c) {
			continue
		}
		if !background.Sleep(tasks.Context(), betweenChecks) {
			return
		}
	}
}

// startCheck reports whether the candidate has used up the turn. It has not if things have changed while it waited.
func (v *Verifier) startCheck(c *candidate) bool {
	spot := v.Spot(c.spot.route, c.spot.path, c.read.Request.URL.RawQuery)
	if v.turns.rank(&spot) == noRank {
		return false
	}
	name := spot.name()
	check := func() { v.retry(name, c.read, c.terms) }
	if !spot.Volatile {
		seen, fresh := c.read.Look()
		if !fresh {
			return false
		}
		check = func() { v.compare(&suspect{read: c.read, seen: seen, terms: c.terms, shape: &name}, ask(c.read)) }
	}
	if v.takeFetch() {
		v.shapes.update(name, func(s *shape) { s.due = time.Now().Add(betweenChecksOfShape) })
		v.turns.newFirst.Store(spot.shape != nil)
		v.fetchInBackground(c.read.Background, check)
	}
	return true
}

// retry asks twice for a volatile shape whose time is up, while its requests go on bypassing.
// The pause lets a clock's seconds show. After a failure, a later request tries again.
func (v *Verifier) retry(name shapeName, read *fetch.Read, terms Terms) {
	// The client's own request goes first, since its URL may work only once.
	if !background.Sleep(read.Background.Context(), time.Second) {
		return
	}
	difference, differs, answered := askTwice(read, time.Second, terms.Ignore)
	if !answered {
		return
	}
	v.shapes.update(name, func(s *shape) {
		if differs {
			s.makeVolatile(name.path, read, difference)
		} else {
			s.release()
		}
	})
}
