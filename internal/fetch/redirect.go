package fetch

import (
	"cmp"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func isRedirect(status int) bool {
	return status >= http.StatusMultipleChoices && status < http.StatusBadRequest
}

// leadsBack reports whether a Location may have the request's own variant, where a stored redirect would loop.
func (q *Query) leadsBack(location []string) bool {
	if len(location) == 0 || q.Coverage == nil {
		return false
	}
	sent := q.Request.URL
	original, _ := q.Request.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	if original.URL != nil {
		sent = original.URL
	}
	target, err := (&url.URL{Path: sent.Path, RawPath: sent.RawPath, RawQuery: sent.RawQuery}).Parse(location[0])
	if err != nil || !q.isOwnHost(target) {
		return false
	}
	if target.RequestURI() == sent.RequestURI() && target.Scheme != "" && target.Scheme != schemeOf(q.Request) {
		return false // it only changes the scheme, as from http to https
	}
	// A proxy in front may have taken a prefix off the path.
	prefix := strings.TrimSuffix(q.Request.Header.Get("X-Forwarded-Prefix"), "/")
	samePath := target.Path == sent.Path || target.Path == prefix+sent.Path
	return samePath && slices.Equal(q.coveredPairs(target.RawQuery), q.coveredPairs(sent.RawQuery))
}

// isOwnHost ignores the port, which a proxy in front may have changed.
func (q *Query) isOwnHost(target *url.URL) bool {
	isNamed := func(host string) bool {
		return strings.EqualFold((&url.URL{Host: strings.TrimSpace(host)}).Hostname(), target.Hostname())
	}
	forwarded, _, _ := strings.Cut(q.Request.Header.Get("X-Forwarded-Host"), ",")
	return target.Host == "" || isNamed(q.Request.Host) || isNamed(forwarded)
}

func schemeOf(r *http.Request) string {
	own := "http"
	if r.TLS != nil {
		own = "https"
	}
	return cmp.Or(strings.ToLower(r.Header.Get("X-Forwarded-Proto")), own)
}

// coveredPairs lists the pairs of a query that tell variants apart, decoded and sorted.
func (q *Query) coveredPairs(query string) (pairs []string) {
	for pair := range strings.SplitSeq(query, "&") {
		name, value, _ := strings.Cut(pair, "=")
		name = unescape(name)
		if pair != "" && q.Coverage.CoversQuery(name) {
			pairs = append(pairs, name+"="+unescape(value))
		}
	}
	slices.Sort(pairs)
	return pairs
}

func unescape(text string) string {
	if decoded, err := url.QueryUnescape(text); err == nil {
		return decoded
	}
	return text
}
