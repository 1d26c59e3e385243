// Package purgereq reads the PURGE and BAN requests that backends send to Varnish and its like.
package purgereq

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	methodPurge = "PURGE"
	methodBan   = "BAN"

	apiPlatformHeader = "Apiplatform-Ban-Regex"
)

// Scope is how much a request asks to purge.
type Scope uint8

// The scopes.
const (
	// URL is the key that a GET of the request's URL would have.
	URL Scope = iota
	// Groups are those that the request lists.
	Groups
	// Directive is each route and gate, and any groups that are listed. It stands for any regexp or wildcard.
	Directive
)

// Is reports whether a method is that of a purge request.
func Is(method string) bool { return method == methodPurge || method == methodBan }

// Read says what a purge request names. groupHeaders are those of groups_from, in canonical case.
func Read(r *http.Request, groupHeaders []string) (scope Scope, groups []string) {
	if hasPattern(r.Header) {
		return Directive, nil
	}
	lines := invalidate.HeaderLines(r.Header, append([]string{invalidate.SurrogateKey}, groupHeaders...))
	if r.Method == methodBan {
		groups = banned(r.Header[apiPlatformHeader], lines)
	} else {
		groups = invalidate.SplitGroups(lines...)
	}
	slices.Sort(groups)
	groups = slices.Compact(groups)
	switch {
	case len(groups) > invalidate.MaxGroups:
		return Directive, nil
	case r.Method == methodPurge && strings.Contains(r.URL.Path+r.URL.RawQuery, "*"):
		return Directive, groups
	case len(groups) == 0 && r.Method == methodPurge:
		return URL, nil
	case len(groups) == 0:
		return Directive, nil
	}
	return Groups, groups
}

func hasPattern(header http.Header) bool {
	for name := range header {
		if strings.HasSuffix(name, "-Pattern") {
			return true
		}
	}
	return slices.ContainsFunc(header["X-Purge-Method"], func(method string) bool {
		return strings.EqualFold(method, "regex")
	})
}
