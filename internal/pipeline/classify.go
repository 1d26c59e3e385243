package pipeline

import (
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/graphql"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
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
	// Purge is a PURGE or BAN that the directive answers itself.
	Purge
)

// classify finds the request's route, if it has one, and its intent.
func (x *exchange) classify() (Intent, error) {
	if err := x.matchRoute(); err != nil {
		return Pass, err
	}
	switch {
	case isGet(x.r) && x.Rules.GetWrites(x.request.HTTP):
		x.whyWrite = cachestatus.Write
		return Write, nil
	case x.route == nil && invalidate.IsWrite(x.r.Method):
		return Write, nil
	case x.route == nil:
		return Pass, nil
	case x.r.Method == http.MethodPost:
		return x.classifyPost(), nil
	}
	x.operation = graphql.Classify(x.r, nil)
	return Read, nil
}

func isGet(r *http.Request) bool { return r.Method == http.MethodGet || r.Method == http.MethodHead }

// isHarmlessGet reports whether a harmless GET line names a request, as it reaches the directive.
func (p *Pipeline) isHarmlessGet(r *http.Request) bool {
	return p.Rules.IsHarmlessGet(p.asPatternsSee(r))
}

// classifyPost classifies a POST that has matched a route. It is a read only if the backend cannot take it for a write.
func (x *exchange) classifyPost() Intent {
	x.load(keys.FromBody, x.route.Config.MaxBody)
	x.operation = graphql.Classify(x.r, x.request.Body())
	switch {
	case x.operation == graphql.Write, x.operation == graphql.HashOnly && !x.route.IsPicked():
		x.whyWrite = cachestatus.Write
	case !x.bodyWhole: // the unread body may hold a mutation or a _method
		x.whyWrite = x.whyNoBody()
	case x.isInDoubt() && x.hasBadToken():
		x.whyWrite = cachestatus.Token
	case x.isInDoubt():
		x.whyWrite = cachestatus.Ambiguous
	default:
		return Read
	}
	return Write
}

// isInDoubt reports whether the backend might see another route, method or path in the request than the cache does.
func (x *exchange) isInDoubt() bool {
	_, inDoubt := x.route.Holds(&x.request, x.bound)
	switch {
	case inDoubt || x.readOverrides().InDoubt():
		return true
	case keys.Canonical(x.request.HTTP.URL):
		return x.loose && x.meetsARule()
	}
	// A backend that decodes %2F before it routes may find the path of a write in what the cache takes for one id.
	return x.loose || x.Rules.MatchWrite(x.request.HTTP, x.readOverrides()).HasPathRule()
}

// meetsARule reports whether some rule names exactly this method and path.
func (x *exchange) meetsARule() bool {
	return slices.ContainsFunc(x.Triggers(), func(t *invalidate.Trigger) bool {
		_, exact := t.Exact(x.request.HTTP)
		return exact
	})
}

// matchRoute finds the first route that takes the request. A route whose path matches only loosely, such as in another
// letter case, still takes it, so that no later and wider route caches it under other rules.
func (x *exchange) matchRoute() error {
	var space [8]int
	u := x.request.HTTP.URL
	for _, i := range x.Table.Candidates(u, space[:0]) {
		r := x.routes[i]
		if !r.Takes(x.r.Method) {
			continue
		}
		values, exact := r.Pattern.Exact(u, x.pathSpace[:0])
		// After a loose match, only the same pattern with or without its final slash can still take the request.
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
