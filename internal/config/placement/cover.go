package placement

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// gap is how far a route's variant falls short of covering a value.
type gap uint8

const (
	covered gap = iota
	// normalized values are covered in their usual spelling, but Caddy can tell others from that.
	normalized
	lacking
)

var (
	// alwaysCovered are in each variant, or the same for each request, or come from the response.
	alwaysCovered = []string{
		readsHost, readsScheme, readsMethod, "http.request.hostport", "http.request.port",
		headerPrefix + "Host", headerPrefix + "X-Forwarded-Host", headerPrefix + "X-Forwarded-Proto",
	}
	alwaysCoveredFamilies = []string{
		readsPath, "http.request.orig_uri.path", "http.request.host.labels.", "env.", "system.", "file.",
		"http.reverse_proxy.", "http.intercept.", "http.response.", "http.error",
	}
	// wholeQuery are the placeholders that hold all of the query.
	wholeQuery = []string{
		readsQuery, "http.request.uri", "http.request.uri_escaped", "http.request.uri.query_escaped",
		"http.request.uri.prefixed_query", "http.request.orig_uri", "http.request.orig_uri.query",
		"http.request.orig_uri.prefixed_query",
	}
	// unsetByDefault are the vars that Caddy's file matchers and servers read without being told to.
	unsetByDefault = []string{varsPrefix + "root", varsPrefix + "fs"}
)

// cover holds what is read after a directive against what the variant of one route covers.
type cover struct {
	route   *route.Route
	defined definitions
	// withUnknown takes the route's unknown headers for covered. It is off for what narrows a variant, because
	// stored entries have the outcome of a matcher on such a header in theirs.
	withUnknown bool

	// seen is all that has been asked about, with what that depends on.
	seen map[string]gap
}

func newCover(r *route.Route, defined definitions) *cover {
	return &cover{route: r, defined: defined, seen: map[string]gap{}}
}

// gapOf is the widest gap of some reads.
func (c *cover) gapOf(reads ...string) (widest gap) {
	for _, read := range reads {
		read = canonical(read)
		if _, known := c.seen[read]; !known {
			c.seen[read] = lacking // for a value that depends on itself
			c.seen[read] = max(c.ownGap(read), c.gapOf(c.defined[read]...))
		}
		widest = max(widest, c.seen[read])
	}
	return widest
}

// gapOfValue is gapOf for a value that is passed on, not tested. What the route ignores of a query may be passed on.
func (c *cover) gapOfValue(read string) gap {
	if slices.Contains(wholeQuery, read) {
		return covered
	}
	return c.gapOf(read)
}

func (c *cover) ownGap(read string) gap {
	inFamily := func(prefix string) bool { return strings.HasPrefix(read, prefix) }
	if slices.Contains(alwaysCovered, read) || slices.ContainsFunc(alwaysCoveredFamilies, inFamily) {
		return covered
	}
	if name, ok := strings.CutPrefix(read, queryPrefix); ok {
		return c.queryGap(name)
	}
	if name, ok := strings.CutPrefix(read, headerPrefix); ok {
		return c.headerGap(name)
	}
	if name, ok := strings.CutPrefix(read, cookiePrefix); ok {
		return c.cookieGap(name)
	}
	if _, isSet := c.defined[read]; isSet || slices.Contains(unsetByDefault, read) || c.inParam(keys.FromCaddy, read) {
		return covered
	}
	return lacking
}

func (c *cover) queryGap(name string) gap {
	coverage := &c.route.Coverage
	if slices.Contains(coverage.ParamQuery, name) {
		if !c.inParam(keys.FromQuery, name) {
			return lacking
		}
	} else if coverage.IgnoreQuery.Match(name) {
		return lacking
	}
	if len(coverage.IgnoreQuery) > 0 {
		return normalized // one malformed pair, though ignored, fails each query matcher
	}
	return covered
}

func (c *cover) headerGap(name string) gap {
	credentials := &c.route.Coverage.Credentials
	isCredential := credentials.IsHeader(name) && (name != "Cookie" || len(credentials.IgnoredCookies) == 0)
	switch {
	case isCredential && c.credentialsCount(), c.inParam(keys.FromHeader, name):
		return covered
	case c.withUnknown && c.route.Coverage.CountsUnknown(name):
		return covered
	case slices.Contains(c.route.Coverage.Vary, name):
		return normalized
	case name == "Upgrade": // any but h2c bypasses
		return normalized
	}
	return lacking
}

func (c *cover) cookieGap(name string) gap {
	// Caddy finds a cookie in any letter case, so one that is ignored may stand in for it.
	if c.inParam(keys.FromCookie, name) || c.headerGap("Cookie") == covered {
		return covered
	}
	return lacking
}

// credentialsCount reports whether requests with different credentials never share a variant.
func (c *cover) credentialsCount() bool {
	config := &c.route.Config
	return c.route.Coverage.Private || config.Scope == route.Anonymous && config.TTL != route.Origin
}

// inParam reports whether a param holds a value just as the request has it.
func (c *cover) inParam(kind keys.Kind, name string) bool {
	return slices.ContainsFunc(c.route.Target.Params, func(p keys.Param) bool {
		return p.Source.Kind() == kind && p.Source.Name() == name && p.As == "" && p.Default == "" && !p.Optional
	})
}

// normalizedReads lists the reads for which isUnusual must be asked.
func (c *cover) normalizedReads() (reads []string) {
	for read := range c.seen {
		if c.ownGap(read) == normalized {
			reads = append(reads, read)
		}
	}
	return reads
}

// isUnusual reports whether a request spells a value so that it shares its variant with another spelling.
func isUnusual(read string, r *http.Request) bool {
	name, isHeader := strings.CutPrefix(read, headerPrefix)
	if !isHeader {
		_, err := url.QueryUnescape(r.URL.RawQuery)
		return err != nil
	}
	lines := r.Header[name]
	switch {
	case len(lines) == 0:
		return false
	case len(lines) > 1 || name == "Upgrade":
		return true
	case name == "Accept-Language" && strings.ContainsFunc(lines[0], func(c rune) bool { return 'A' <= c && c <= 'Z' }):
		return true
	}
	return strings.Contains(lines[0], ",") && strings.ContainsAny(lines[0], " \t")
}
