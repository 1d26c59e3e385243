package directive

import (
	"net/http"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/filter"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Exchange is one request on its way through a directive. It is one
// allocation, with room for all that a usual hit needs.
type Exchange struct {
	*Directive
	w    http.ResponseWriter
	r    *http.Request
	next caddyhttp.Handler

	// Request is what placeholders read.
	Request   keys.Request
	loaded    keys.Kind
	body      []byte
	bodyWhole bool
	sessionID string

	// Route is the one that matched, and Values are its params'.
	Route  *Route
	Values []string
	// Job is the read, once it is named.
	Job   fetch.Job
	loose bool                  // the path matched only generously
	cut   *filter.Cut           // what the request asks of the route's filter
	bound map[string]keys.Value // by a prefetch, whose credentials do not count

	pathSpace, valueSpace [3]string
	slotSpace             [1]store.Slot
}

// Begin starts an exchange.
func (d *Directive) Begin(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) *Exchange {
	replacer, _ := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	return &Exchange{Directive: d, w: w, r: r, next: next, Request: keys.Request{HTTP: r, Replacer: replacer}}
}

// load reads the sources that cost something, the first time that they are needed.
func (x *Exchange) load(needs keys.Kind, maxBody int64) {
	missing := needs &^ x.loaded
	x.loaded |= needs
	if missing&keys.FromSession != 0 {
		x.readSession()
	}
	if missing&keys.FromBody != 0 || needs&keys.FromBody != 0 && !x.bodyWhole {
		x.readBody(maxBody)
	}
}

func (x *Exchange) readBody(limit int64) {
	if x.body, x.bodyWhole = backend.RequestBody(x.r, limit); !x.bodyWhole {
		x.body = nil
		x.Request.SetBodyUnknown()
	} else if x.r.Header["Content-Encoding"] == nil {
		x.Request.SetBody(x.body)
	} else if plain, ok := backend.Decoded(x.r.Header, x.body, limit); ok {
		x.Request.SetBody(plain)
	} else {
		x.bodyWhole = false
		x.Request.SetBodyUnknown()
	}
}

// PassGates asks each gate that guards the request. If one refuses, it has answered the client.
func (x *Exchange) PassGates() (passed bool, err error) {
	for _, g := range x.Gates {
		if !g.Guards(&x.Request) {
			continue
		}
		x.load(g.Needs, x.maxBody)
		question, err := g.Question(&x.Request)
		if err != nil {
			x.announce(&g.meter, cachestatus.Bypassed(cachestatus.Gate), x.w.Header())
			return false, err
		}
		if question == nil {
			continue
		}
		verdict := g.Ask(question, x.w, x.r, x.next, x.sessionUnchanged(g.Target.Params))
		g.Requests[verdict.Result].Inc()
		if verdict.Refuse != nil {
			x.Request.Replacer.Map(g.placeholders[cachestatus.ResultBypass])
			return false, verdict.Refuse(x.w)
		}
		if g.answerRead {
			x.Request.SetGate(g.Config.Name, keys.JSONDocument(verdict.Answer))
		}
	}
	return true, nil
}

// MatchRoute finds the first route that takes the request as a read.
func (x *Exchange) MatchRoute() (matched bool, err error) {
	var space [8]int
	for _, i := range x.table.Candidates(x.r.URL, space[:0]) {
		r := x.Routes[i]
		if !r.Takes(x.r.Method) {
			continue
		}
		values, exact := r.Pattern.Exact(x.r.URL, x.pathSpace[:0])
		// Once a route has matched loosely, only its twin with the other ending may still have the request.
		if x.Route != nil && (!exact || !r.Pattern.Twin(x.Route.Pattern)) {
			continue
		}
		ok := exact
		if !exact {
			values, ok = r.Pattern.Generous(x.r.URL)
		}
		if ok, err = x.accepts(r, values, ok); err != nil || ok && exact {
			x.Route, x.loose = r, false
			return err == nil, err
		} else if ok {
			x.Route, x.loose = r, true
		}
	}
	return x.Route != nil, nil
}

func (x *Exchange) accepts(r *Route, pathValues []string, pathMatches bool) (bool, error) {
	if !pathMatches {
		return false, nil
	}
	if ok, err := r.Matchers.MatchWithError(x.r); !ok || err != nil {
		return false, err
	}
	x.Request.PathNames, x.Request.PathValues = r.Pattern.Names(), pathValues
	if len(r.Config.When) > 0 {
		x.load(r.Needs, r.Config.MaxBody)
	}
	holds, _ := r.Holds(&x.Request, x.bound)
	return holds, nil
}

// IsWrite reports whether the request may change something. A POST on a route
// is a read, unless the backend might take it for another request than we do.
func (x *Exchange) IsWrite() bool {
	if !invalidate.IsWrite(x.r.Method) || x.Route == nil {
		return invalidate.IsWrite(x.r.Method)
	}
	_, inDoubt := x.Route.Holds(&x.Request, x.bound)
	return inDoubt || keys.MethodOverrides(x.r.Header) != nil || !keys.Canonical(x.r.URL) || x.loose && x.meetsARule()
}

func (x *Exchange) meetsARule() bool {
	return slices.ContainsFunc(x.Triggers(), func(t *invalidate.Trigger) bool {
		_, exact := t.Exact(x.r)
		return exact
	})
}

// announce counts a response that is not an entry's, and says in its header what happened.
func (x *Exchange) announce(m *meter, s cachestatus.Status, header http.Header) {
	x.count(m, &s)
	s.AddTo(header)
}

func (x *Exchange) count(m *meter, s *cachestatus.Status) {
	result := s.Result()
	m.Requests[result].Inc()
	x.Request.Replacer.Map(m.placeholders[result])
	if x.Route != nil && x.Route.Config.Debug && len(x.Job.Slots) > 0 {
		s.Key = x.Job.Slots[0].Key
	}
}
