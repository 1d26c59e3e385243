package pipeline

import (
	"errors"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/purgereq"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

var errNoPurger = errors.New("purge_requests does not match the request")

// isPurgeRequest reports whether the request is a PURGE or BAN that the directive answers. No gate checks such a
// request, since its sender is a backend and not a user.
func (x *exchange) isPurgeRequest() bool { return x.PurgeRequests != nil && purgereq.Is(x.r.Method) }

// servePurgeRequest answers 200 once the purge is final. The backend never sees the request.
func (x *exchange) servePurgeRequest() error {
	plan, err := x.requestedPurge()
	if err != nil {
		return err
	}
	if err := x.node.Purger.Apply(plan, "request "+x.r.Method, false); err != nil {
		return caddyhttp.Error(http.StatusServiceUnavailable, err)
	}
	x.w.WriteHeader(http.StatusOK)
	return nil
}

// requestedPurge plans what a PURGE or BAN names. It fails if the sender may not purge.
func (x *exchange) requestedPurge() (invalidate.Plan, error) {
	allowed, err := x.Purgers.MatchWithError(x.r)
	if err != nil {
		return nil, err
	}
	if !allowed {
		return nil, caddyhttp.Error(http.StatusForbidden, errNoPurger)
	}
	plan := invalidate.Plan{}
	scope, groups := purgereq.Read(x.r, x.GroupHeaders)
	plan.Repeated(x.PurgeAgain).AddGroups(groups...)
	switch scope {
	case purgereq.Directive:
		x.addEveryTarget(plan)
	case purgereq.URL:
		x.addOwnURL(plan)
	}
	return plan, nil
}

func (x *exchange) addEveryTarget(plan invalidate.Plan) {
	for _, target := range x.Targets {
		plan.AddValues(target, nil)
	}
}

// addOwnURL purges the request's URL in each route that might take a GET of it.
func (x *exchange) addOwnURL(plan invalidate.Plan) {
	for _, i := range x.Table.Candidates(x.request.HTTP.URL, nil) {
		if takesAll := x.Routes[i].PurgeURL(plan, &x.request); takesAll {
			return
		}
	}
}
