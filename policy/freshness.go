package policy

import (
	"net/http"
	"time"
)

// TTLAt is the route's TTL in force at a moment, before an entry's own terms.
func (r *Rules) TTLAt(now time.Time) time.Duration {
	return r.Lifetime(Terms{Lifetime: Unlimited}, now)
}

// Lifetime is the age at which an entry is stale, by the TTL in force now.
// A peak can shorten a lifetime that the backend or a status line gave, but not lengthen it.
func (r *Rules) Lifetime(terms Terms, now time.Time) time.Duration {
	if ttl, inPeak := r.Schedule.At(now); inPeak {
		return min(ttl, terms.Lifetime)
	}
	return r.offPeakTTL(terms)
}

func (r *Rules) offPeakTTL(terms Terms) time.Duration {
	switch {
	case r.TTL == 0:
		return terms.Lifetime
	case terms.Lifetime == Unlimited:
		return r.TTL
	}
	// Only a status line gives more than the TTL. A longer lifetime is from before a reload that shortened it.
	longest := r.TTL
	for _, ttl := range r.Statuses {
		longest = max(longest, ttl)
	}
	return min(terms.Lifetime, longest)
}

// longestLifetime is the most that Lifetime returns at any time of the week.
func (r *Rules) longestLifetime(terms Terms) time.Duration {
	longest := r.offPeakTTL(terms)
	for _, peak := range r.Schedule.Peaks {
		longest = max(longest, min(peak.ttl, terms.Lifetime))
	}
	return longest
}

// shorten returns terms under which an entry is stale by the age of limit at the latest. It lengthens nothing.
func (r *Rules) shorten(terms Terms, limit time.Duration) Terms {
	if limit < r.longestLifetime(terms) {
		terms.Lifetime = min(max(limit, 0), r.offPeakTTL(terms))
	}
	return terms
}

func (r *Rules) staleIfError(terms Terms) time.Duration {
	if terms.MustRevalidate {
		return terms.StaleIfError
	}
	return max(r.StaleIfError, terms.StaleIfError)
}

func (r *Rules) staleWhileRevalidate(terms Terms) time.Duration {
	if terms.MustRevalidate {
		return terms.StaleWhileRevalidate
	}
	return max(r.StaleWhileRevalidate, terms.StaleWhileRevalidate)
}

// Demands are a request's wishes for its response. The zero value has none.
type Demands struct {
	Revalidate   bool
	MaxAge       time.Duration
	MinFresh     time.Duration
	maxStale     time.Duration
	staleIfError time.Duration
	OnlyIfCached bool
	// Bypass, if set, is why only the backend can answer.
	Bypass Reason
}

// Demands reads a request's header. A route with a TTL of its own does not
// listen to its Cache-Control (RFC 9111 section 5.2.1, RFC 5861 section 4).
func (r *Rules) Demands(header http.Header) Demands {
	switch {
	case header["If-Match"] != nil || header["If-Unmodified-Since"] != nil: // RFC 9111 section 4.3.2
		return Demands{Bypass: ReasonPrecondition}
	case header["Range"] != nil && !AsksForBytes(header): // some APIs page their rows with it
		return Demands{Bypass: ReasonRangeUnit}
	case r.TTL > 0 || header["Cache-Control"] == nil:
		return Demands{}
	}
	control := parseDirectives(header["Cache-Control"])
	demands := Demands{
		Revalidate:   control.has("no-cache") || control.has("max-age") && control.seconds("max-age") == 0,
		MaxAge:       control.seconds("max-age"),
		MinFresh:     control.seconds("min-fresh"),
		maxStale:     control.seconds("max-stale"),
		staleIfError: control.seconds("stale-if-error"),
		OnlyIfCached: control.has("only-if-cached"),
	}
	if control.has("max-stale") && control["max-stale"] == "" {
		demands.maxStale = Unlimited
	}
	if control.has("no-store") {
		demands.Bypass = ReasonNoStore
	}
	return demands
}

// Use is the best that an entry is still good for.
type Use uint8

// The uses of an entry, from least to most.
const (
	UseToRevalidate Use = iota
	UseIfError
	UseWhileRevalidating
	UseAsIs
)

// Use judges an entry of a given age (RFC 9111 section 4.2). It also returns the lifetime that it went by.
func (r *Rules) Use(terms Terms, age time.Duration, now time.Time, demands *Demands) (Use, time.Duration) {
	lifetime := r.Lifetime(terms, now)
	overdue := age - lifetime
	wanted := !demands.Revalidate && (demands.MaxAge == 0 || age <= demands.MaxAge)
	switch {
	case wanted && overdue+demands.MinFresh < 0,
		wanted && overdue < demands.maxStale && demands.MinFresh == 0 && !terms.MustRevalidate:
		return UseAsIs, lifetime
	case wanted && demands.MaxAge == 0 && demands.MinFresh == 0 && overdue < r.staleWhileRevalidate(terms):
		return UseWhileRevalidating, lifetime
	case r.ServesOnError(terms, age, now, demands):
		return UseIfError, lifetime
	}
	return UseToRevalidate, lifetime
}

// ServesOnError reports whether an entry may stand in for a failure (RFC 5861 section 4).
func (r *Rules) ServesOnError(terms Terms, age time.Duration, now time.Time, demands *Demands) bool {
	leave := r.staleIfError(terms)
	if !terms.MustRevalidate {
		leave = max(leave, demands.staleIfError)
	}
	return leave > 0 && age-r.Lifetime(terms, now) < leave
}
