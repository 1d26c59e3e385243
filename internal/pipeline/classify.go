package pipeline

import (
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Intent is what a request means to the cache.
type Intent uint8

// The intents.
const (
	// Pass is a request that changes nothing, and that no route takes.
	Pass Intent = iota
	// Read is a request that a route may answer.
	Read
	// Write is a request that may change something.
	Write
)

// classify finds the request's route, if it has one, and its intent.
func (x *exchange) classify() (Intent, error) {
	if err := x.matchRoute(); err != nil {
		return Pass, err
	}
	unsafe := invalidate.IsWrite(x.r.Method)
	switch {
	case unsafe && (x.route == nil || x.mayBeAWrite()):
		return Write, nil
	case x.route == nil:
		return Pass, nil
	}
	return Read, nil
}

// mayBeAWrite reports whether the backend might take a POST on a route for another request than we do.
func (x *exchange) mayBeAWrite() bool {
	_, inDoubt := x.route.Holds(&x.request, x.bound)
	return inDoubt ||
		keys.MethodOverrides(x.r.Header) != nil ||
		!keys.Canonical(x.request.HTTP.URL) ||
		x.loose && x.meetsARule()
}

func (x *exchange) meetsARule() bool {
	return slices.ContainsFunc(x.Triggers(), func(t *invalidate.Trigger) bool {
		_, exact := t.Exact(x.request.HTTP)
		return exact
	})
}

// matchRoute finds the first route that takes the request as a read.
func (x *exchange) matchRoute() error {
	var space [8]int
	u := x.request.HTTP.URL
	for _, i := range x.Table.Candidates(u, space[:0]) {
		r := x.routes[i]
		if !r.Takes(x.r.Method) {
			continue
		}
		values, exact := r.Pattern.Exact(u, x.pathSpace[:0])
		// Once a route has matched loosely, only its twin with the other ending may still have the request.
		if x.route != nil && (!exact || !r.Pattern.Twin(x.route.Pattern)) {
			continue
		}
		if !exact {
			var generous bool
			if values, generous = r.Pattern.Generous(u); !generous {
				continue
			}
		}
		accepted, err := x.accepts(r, values)
		if err != nil {
			return err
		}
		if accepted {
			x.route = r
			x.loose = !exact
		}
		if accepted && exact {
			break
		}
	}
	return nil
}

// accepts tests the match and when lines of a route whose path matches.
func (x *exchange) accepts(r *routeState, pathValues []string) (bool, error) {
	if ok, err := r.Matchers.MatchWithError(x.r); !ok || err != nil {
		return false, err
	}
	x.request.PathNames = r.Pattern.Names()
	x.request.PathValues = pathValues
	if len(r.Config.When) > 0 {
		x.load(r.Needs, r.Config.MaxBody)
	}
	holds, _ := r.Holds(&x.request, x.bound)
	return holds, nil
}
