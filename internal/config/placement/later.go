package placement

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// maxQueryPairs is the most that keys.Coverage spells.
const maxQueryPairs = 1000

// Later is what Caddy decides about one route's requests after the directive, as far as the variant does not cover it.
type Later struct {
	route *route.Route
	// plans has the steps of each place.
	plans [][]step
	gap   gap

	normalizedReads []string
	readsBody       bool
	// readsFillHeaders says that some step may read a header which a fill does not send as it came.
	readsFillHeaders bool
	fastCGI          bool
	// originalPaths says that the variant has the path that the client sent in place of the rewritten one.
	originalPaths bool
}

// Decisions holds what follows a directive at each of its places.
type Decisions struct {
	after   [][]branch
	defined definitions
	// between are the matchers that choose between the places, if there are several.
	between []any
}

// DecisionsAt reads what follows the places of one directive.
func DecisionsAt(places []*Place) *Decisions {
	d := &Decisions{defined: definitions{}}
	for _, p := range places {
		d.after = append(d.after, p.after())
		for name, reads := range p.definitions() {
			d.defined.add(name, reads)
		}
		if len(places) > 1 {
			d.between = append(d.between, p.choosers()...)
		}
	}
	return d
}

// choosers are the matchers on the way, and those that would have led a request elsewhere.
func (p *Place) choosers() (matchers []any) {
	for _, t := range p.way {
		matchers = append(matchers, slices.Concat(t.entered().matchers...)...)
	}
	for _, b := range p.before() {
		if b.terminal {
			matchers = append(matchers, slices.Concat(b.matchers...)...)
		}
	}
	return matchers
}

// Tell gives each route of the directive what it needs to know of these decisions.
func (d *Decisions) Tell(to *directive.Directive) {
	for _, r := range to.Routes {
		if later := d.For(r.Route, to.OriginalPaths); later != nil {
			r.Later = later
		}
		r.LaterHeaders = d.laterHeaders(r.Route)
	}
}

// For returns nil if the route's variant covers all that Caddy decides by.
func (d *Decisions) For(r *route.Route, originalPaths bool) *Later {
	c := newCover(r, d.defined)
	l := &Later{route: r, originalPaths: originalPaths}
	l.addPlan([]step{c.stepOfEach(d.between)})
	for _, after := range d.after {
		l.addPlan(c.stepsOf(after))
		l.fastCGI = l.fastCGI || anyHandler(after, func(h handler) bool { return h.fastCGI() != nil })
	}
	if l.gap == covered && !l.fastCGI && !originalPaths {
		return nil
	}
	l.normalizedReads = c.normalizedReads()
	for read := range c.seen {
		header, isHeader := strings.CutPrefix(read, headerPrefix)
		l.readsBody = l.readsBody || read == readsUnknown || strings.HasPrefix(read, readsBody)
		l.readsFillHeaders = l.readsFillHeaders || isHeader && isFillHeader(header)
	}
	return l
}

// addPlan leaves out the steps at the end that count for nothing.
func (l *Later) addPlan(steps []step) {
	for len(steps) > 0 && steps[len(steps)-1].gap == covered {
		steps = steps[:len(steps)-1]
	}
	if len(steps) > 0 {
		l.plans = append(l.plans, steps)
		l.gap = max(l.gap, widestGap(steps))
	}
}

// isFillHeader reports whether a fill drops or replaces a header, to get the whole response unencoded.
func isFillHeader(name string) bool {
	return name == "Accept-Encoding" || name == "Range" || strings.HasPrefix(name, "If-")
}

// Narrow adds what Caddy will decide about a request to its variant. The request stays as it is.
func (l *Later) Narrow(v keys.Variant, r *http.Request) (keys.Variant, error) {
	v, err := l.withOutcomes(v, r)
	if err != nil {
		return v, err
	}
	if l.originalPaths { // a rewrite before the directive may have gone by any matcher
		v = v.With("rewritten path", r.URL.Path, r.URL.RawPath)
	}
	if l.fastCGI {
		return l.withOriginalQuery(v, r)
	}
	return v, nil
}

func (l *Later) withOutcomes(v keys.Variant, r *http.Request) (keys.Variant, error) {
	least := lacking
	if slices.ContainsFunc(l.normalizedReads, func(read string) bool { return isUnusual(read, r) }) {
		least = normalized
	}
	if l.gap < least {
		return v, nil
	}
	body, err := l.bodyOf(r)
	for i := 0; err == nil && i < len(l.plans); i++ {
		t := trial{request: r, body: body, variant: v, least: least}
		if r.Method == http.MethodHead || l.readsFillHeaders {
			t.fork()
		}
		_, err = t.run(l.plans[i])
		v = t.variant
	}
	return v, err
}

// bodyOf is nil unless some step may read the body.
func (l *Later) bodyOf(r *http.Request) ([]byte, error) {
	if !l.readsBody {
		return nil, nil
	}
	body, whole := backend.RequestBody(r, l.route.Config.MaxBody)
	if !whole {
		return nil, keys.ErrTooLarge
	}
	return body, nil
}

// withOriginalQuery counts the query from before any rewrite, which FastCGI hands on as REQUEST_URI.
func (l *Later) withOriginalQuery(v keys.Variant, r *http.Request) (keys.Variant, error) {
	original, _ := r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	if original.URL == nil || original.URL.RawQuery == r.URL.RawQuery {
		return v, nil
	}
	if strings.Count(original.URL.RawQuery, "&") >= maxQueryPairs {
		return v, keys.ErrTooLarge
	}
	query := l.route.Coverage.Query(original.URL.RawQuery)
	if query == l.route.Coverage.Query(r.URL.RawQuery) {
		return v, nil
	}
	return v.With("original query", query), nil
}
