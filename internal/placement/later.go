package placement

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/route"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// enteredGroups is Caddy's key for the groups, such as that of handle blocks, in which a request has taken a route.
const enteredGroups = caddy.CtxKey("route_group")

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

// For returns nil if the route's variant covers all that Caddy decides by.
func (d *Decisions) For(r *route.Route) *Later {
	c := newCover(r, d.defined)
	l := &Later{route: r}
	l.addPlan([]step{c.stepOfEach(d.between)})
	for _, after := range d.after {
		l.addPlan(c.stepsOf(after))
		l.fastCGI = l.fastCGI || anyHandler(after, func(h handler) bool { return h.fastCGI() != nil })
	}
	if l.gap == covered && !l.fastCGI {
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
	least := lacking
	if slices.ContainsFunc(l.normalizedReads, func(read string) bool { return isUnusual(read, r) }) {
		least = normalized
	}
	for i := 0; l.gap >= least && i < len(l.plans); i++ {
		t := trial{Later: l, request: r, variant: v, least: least}
		if r.Method == http.MethodHead || l.readsFillHeaders {
			t.fork()
		}
		if _, err := t.run(l.plans[i]); err != nil {
			return v, err
		}
		v = t.variant
	}
	if l.fastCGI {
		return l.withOriginalQuery(v, r)
	}
	return v, nil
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

// A trial takes a request through the steps, as Caddy will take its fill.
type trial struct {
	*Later
	request *http.Request
	forked  bool
	entered []string // groups
	variant keys.Variant
	least   gap // that counts
}

// run reports whether the request has come to its end.
func (t *trial) run(steps []step) (ended bool, _ error) {
	for i := range steps {
		s := &steps[i]
		enters, err := t.enters(s)
		if err != nil {
			return true, err
		}
		if !enters {
			continue
		}
		t.handle(s)
		if ended, err := t.run(s.inner); ended || s.last {
			return true, err
		}
	}
	return false, nil
}

func (t *trial) enters(s *step) (bool, error) {
	if s.group != "" && t.hasEntered(s.group) {
		return false, nil
	}
	holds, err := t.anyHolds(s.conditions)
	if holds && s.group != "" {
		t.entered = append(t.entered, s.group)
	}
	return holds, err
}

func (t *trial) hasEntered(group string) bool {
	groups, _ := t.request.Context().Value(enteredGroups).(map[string]struct{})
	_, before := groups[group]
	return before || slices.Contains(t.entered, group)
}

func (t *trial) anyHolds(conditions []condition) (bool, error) {
	for i := range conditions {
		holds, err := t.holds(&conditions[i].first)
		if holds {
			holds, err = t.holds(&conditions[i].rest)
		}
		if holds || err != nil {
			return holds, err
		}
	}
	return len(conditions) == 0, nil
}

// holds makes a test, and counts its outcome unless the variant covers it.
func (t *trial) holds(test *test) (bool, error) {
	if !test.pure {
		t.fork()
	}
	holds, err := test.matchers.MatchWithError(t.request)
	if test.gap >= t.least {
		t.variant = t.variant.With("matcher", test.name, strconv.FormatBool(holds), strconv.FormatBool(err == nil))
	}
	return holds && err == nil, err
}

func (t *trial) handle(s *step) {
	for _, value := range s.values {
		if value.gap >= t.least {
			t.fork()
			text, _ := replacerOf(t.request).GetString(value.placeholder)
			t.variant = t.variant.With("value", value.placeholder, text)
		}
	}
	for i := range s.maybe {
		_, _ = t.holds(&s.maybe[i]) // Caddy may never get to it, so an error is just one more outcome
	}
	if s.change != nil {
		t.fork()
		s.change(t.request)
	}
}

// fork goes on with a copy that may be changed, made as a fill would send it.
func (t *trial) fork() {
	if t.forked {
		return
	}
	t.forked = true
	var body []byte
	if t.readsBody {
		body, _ = backend.RequestBody(t.request, t.route.Config.MaxBody) // a larger one has bypassed
	}
	t.request = backend.Again(t.request.Context(), t.request, body)
	if t.request.Method == http.MethodHead {
		t.request.Method = http.MethodGet
	}
	maps.DeleteFunc(t.request.Header, func(name string, _ []string) bool { return isFillHeader(name) })
	t.request.Header.Set("Accept-Encoding", "identity")
}
