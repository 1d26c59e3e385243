package policy

import (
	"slices"
	"time"
)

// heuristicStatuses may be reused without explicit freshness (RFC 9110 section 15.1).
var heuristicStatuses = []int{200, 203, 204, 300, 301, 308, 404, 405, 410, 414, 501}

// originTerms reads the terms that the backend gives a shared cache.
func originTerms(response *Response, control directives, targeted bool) (Terms, Reason) {
	date, dated := parseDate(response.Header["Date"])
	if !dated {
		date = response.Received
	}
	terms := Terms{
		InitialAge: initialAge(response, date),
		// RFC 9111 section 3.5. It allows must-revalidate too, but backends
		// put that on responses that are meant for one user.
		Public: (control.has("public") || control.has("s-maxage")) && !control.has("private"),
	}
	// RFC 9111 section 4.2.4. s-maxage implies the ban too, but is commonly
	// sent together with an explicit leave to serve stale, which then holds.
	banned := slices.ContainsFunc([]string{"must-revalidate", "proxy-revalidate", "no-cache"}, control.has)
	terms.MustRevalidate = banned || control.has("s-maxage")
	if !banned {
		terms.StaleWhileRevalidate = control.seconds("stale-while-revalidate") // RFC 5861 section 3
		terms.StaleIfError = control.seconds("stale-if-error")                 // RFC 5861 section 4
	}
	lifetime, explicit := explicitLifetime(response, control, date, targeted)
	if !explicit {
		if !control.has("public") && !slices.Contains(heuristicStatuses, response.Status) {
			return terms, ReasonStatus
		}
		lifetime = heuristicLifetime(response, date)
	}
	if !control.has("no-cache") { // RFC 9111 section 5.2.2.4
		terms.Lifetime = min(lifetime, Unlimited)
	}
	return terms, ""
}

// explicitLifetime follows RFC 9111 section 4.2.1.
func explicitLifetime(response *Response, control directives, date time.Time, targeted bool) (time.Duration, bool) {
	switch {
	case control.has("s-maxage"):
		return control.seconds("s-maxage"), true
	case control.has("max-age"):
		return control.seconds("max-age"), true
	case response.Header["Expires"] == nil || targeted:
		return 0, false
	}
	expires, valid := parseDate(response.Header["Expires"])
	if !valid {
		return 0, true // RFC 9111 section 5.3: already expired
	}
	return max(expires.Sub(date), 0), true
}

// heuristicLifetime is a tenth of the time since the last change (RFC 9111 section 4.2.2).
func heuristicLifetime(response *Response, date time.Time) time.Duration {
	modified, ok := parseDate(response.Header["Last-Modified"])
	if !ok {
		return 0
	}
	return min(max(date.Sub(modified)/10, 0), maxHeuristic)
}

// initialAge is the corrected_initial_age of RFC 9111 section 4.2.3.
func initialAge(response *Response, date time.Time) time.Duration {
	apparent := response.Received.Truncate(time.Second).Sub(date) // Date counts whole seconds
	return min(max(apparent, ageValue(response.Header)+response.Delay), Unlimited)
}
