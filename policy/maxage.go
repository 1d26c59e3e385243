package policy

import (
	"cmp"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// maxAgePattern also takes what HTTP does not, such as a fraction, or a semicolon for the comma.
// Such a max-age can only shorten a TTL, and to overlook it would keep the response for too long.
var maxAgePattern = regexp.MustCompile(`(?:^|[\s,;])(s-maxage|max-age)\s*=\s*"?([\d.]+)`)

// heedMaxAge shortens a route's own TTL to each lifetime above 0 that the backend gives a shared cache.
func (r *Rules) heedMaxAge(terms Terms, header http.Header) Terms {
	for _, name := range []string{"Cache-Control", "Cdn-Cache-Control"} {
		if maxAge := maxAgeIn(header[name]); maxAge > 0 {
			terms = r.shorten(terms, maxAge-ageValue(header))
		}
	}
	return terms
}

// maxAgeIn is a field's first s-maxage above 0, or else its first such max-age.
func maxAgeIn(lines []string) time.Duration {
	ages := map[string]time.Duration{}
	for _, match := range maxAgePattern.FindAllStringSubmatch(strings.ToLower(strings.Join(lines, ",")), -1) {
		name := match[1]
		seconds, _ := strconv.ParseFloat(match[2], 64) // a malformed one is 0
		age := time.Duration(min(seconds, Unlimited.Seconds()) * float64(time.Second))
		ages[name] = cmp.Or(ages[name], age)
	}
	return cmp.Or(ages["s-maxage"], ages["max-age"])
}
