package invalidate

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
)

const (
	// SurrogateKey names groups without being listed in groups_from.
	SurrogateKey = "Surrogate-Key"
	// MaxGroups is how many groups one response or purge request may name.
	MaxGroups = 2000

	maxGroupHeaders = 16
)

// GroupHeaders checks the names of groups_from: headers such as Cache-Tags and xkey, in which
// backends name groups for other caches. It returns them sorted and in canonical case.
func GroupHeaders(written []string, at conf.Places) (names []string, _ error) {
	for _, name := range written {
		if !httpguts.ValidHeaderFieldName(name) || strings.ContainsAny(name, "*|") {
			return nil, at.WrapArg("groups_from", name, fmt.Errorf(
				"groups_from: %q is not a header's name: write whole names between spaces, as in Cache-Tags xkey",
				name))
		}
		names = append(names, http.CanonicalHeaderKey(name))
	}
	slices.Sort(names)
	names = slices.Compact(names)
	if len(names) > maxGroupHeaders {
		return nil, at.Errorf("groups_from", "groups_from has more than %d headers: take some out", maxGroupHeaders)
	}
	return names, nil
}

// HeaderLines lists the values of the named headers.
func HeaderLines(header http.Header, names []string) (lines []string) {
	for _, name := range names {
		lines = append(lines, header[name]...)
	}
	return lines
}

// SplitGroups cuts lines at commas and spaces.
func SplitGroups(lines ...string) []string {
	return strings.Fields(strings.ReplaceAll(strings.Join(lines, " "), ",", " "))
}
