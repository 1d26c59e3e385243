package policy

import (
	"net/http"
	"slices"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/graphql"
)

// Reason is why a response was not stored or a request not served, as Cache-Status spells it.
type Reason string

// The reasons that the policy gives.
const (
	ReasonStatus        Reason = "status"
	ReasonNoStore       Reason = "no-store"
	ReasonPrivate       Reason = "private"
	ReasonSetCookie     Reason = "set-cookie"
	ReasonVary          Reason = "vary"
	reasonStoreIf       Reason = "store-if"
	ReasonCredentials   Reason = "credentials"
	ReasonNoFreshness   Reason = "no-freshness"
	reasonRetryAfter    Reason = "retry-after"
	reasonGraphQLErrors Reason = "graphql-errors"

	ReasonPrecondition Reason = "precondition"
	ReasonRangeUnit    Reason = "range-unit"
)

const (
	// Unlimited is a Lifetime that leaves freshness to the route alone.
	Unlimited = time.Duration(1<<31) * time.Second

	maxHeuristic        = 24 * time.Hour
	keptForRevalidation = 10 * time.Minute
	keptForWaiters      = 2 * time.Second
	maxRetention        = 366 * 24 * time.Hour
	maxVaryNames        = 32
)

// aboutOneClient are the statuses that RFC 6585 forbids a cache to store.
var aboutOneClient = []int{
	http.StatusPreconditionRequired,
	http.StatusTooManyRequests,
	http.StatusRequestHeaderFieldsTooLarge,
	http.StatusNetworkAuthenticationRequired,
}

// Rules are one route's policy.
type Rules struct {
	// TTL is the route's own; at zero the backend's headers decide.
	TTL      time.Duration
	Schedule Schedule

	StaleIfError, StaleWhileRevalidate time.Duration

	// Statuses are stored, each with a TTL of its own or zero. Nil is the default.
	Statuses map[int]time.Duration
	StoreIf  []Condition

	// These store a response despite Set-Cookie, private and no-store.
	AllowSetCookie, AllowPrivate, AllowNoStore bool
	// HeedsMaxAge lets the backend's max-age or s-maxage shorten the route's own TTL.
	HeedsMaxAge bool
}

// Response is a backend's answer, and the facts of the request that matter to storing it.
type Response struct {
	Status int
	Header http.Header
	Body   []byte

	Received time.Time
	Delay    time.Duration // from the request to Received

	// Credentialed means that the request had credentials which the variant does not cover.
	Credentialed bool
	// Unidentified means that the request had no credential that we know, on a route that
	// keeps users apart by them. A private response is then for somebody whom we cannot tell.
	Unidentified bool
	// GraphQL means that the request was a GraphQL query, which can fail with any status.
	GraphQL bool
}

// Terms are what a stored response says of its own use.
type Terms struct {
	Lifetime   time.Duration
	InitialAge time.Duration

	StaleIfError, StaleWhileRevalidate time.Duration

	Public         bool // it may answer requests with credentials
	MustRevalidate bool // it serves stale only by its own two terms above
	Validator      bool // the backend sent an ETag or Last-Modified
}

// Admit decides whether a response may be stored (RFC 9111 section 3), and on what terms.
func (r *Rules) Admit(response *Response) (Terms, Reason) {
	control, targeted := r.control(response.Header)
	if reason := r.forbids(response, control); reason != "" {
		return Terms{}, reason
	}
	terms := Terms{Lifetime: Unlimited}
	if r.TTL == 0 {
		var reason Reason
		terms, reason = originTerms(response, control, targeted)
		if reason != "" && r.Statuses[response.Status] == 0 {
			return Terms{}, reason
		}
	}
	if ttl := r.Statuses[response.Status]; ttl > 0 {
		terms.Lifetime = ttl
	}
	if r.HeedsMaxAge {
		terms = r.heedMaxAge(terms, response.Header)
	}
	terms.Validator = response.Header["Etag"] != nil || response.Header["Last-Modified"] != nil
	// A response that went stale while the backend made it is still of use to those who waited for it.
	timely := terms
	timely.InitialAge = max(terms.InitialAge-response.Delay, 0)
	switch {
	case response.Credentialed && !terms.Public:
		return Terms{}, ReasonCredentials
	case r.usefulFor(timely) <= 0:
		return Terms{}, ReasonNoFreshness
	}
	return terms, ""
}

// control reads the directives that count, and reports whether they are CDN-Cache-Control's (RFC 9213 section 2.2).
func (r *Rules) control(header http.Header) (control directives, targeted bool) {
	if r.TTL == 0 {
		if cdn := parseTargeted(header["Cdn-Cache-Control"]); cdn != nil {
			return cdn, true
		}
	}
	return parseDirectives(header["Cache-Control"]), false
}

func (r *Rules) forbids(response *Response, control directives) Reason {
	// RFC 9111 section 5.2.2.3: must-understand lifts no-store for a status that we know.
	mustUnderstand := r.TTL == 0 && control.has("must-understand")
	vary := Vary(response.Header)
	switch {
	case !r.storesStatus(response.Status), mustUnderstand && http.StatusText(response.Status) == "":
		return ReasonStatus
	case r.FailsCondition(response.Status, response.Body):
		return reasonStoreIf
	case response.GraphQL && graphql.HasErrors(response.Body):
		return reasonGraphQLErrors
	case r.TTL > 0 && response.Status < http.StatusMultipleChoices && response.Header["Retry-After"] != nil:
		return reasonRetryAfter // a job in progress, whose end no write will announce
	case control.has("no-store") && !mustUnderstand && !r.AllowNoStore:
		return ReasonNoStore
	case control.has("private") && (!r.AllowPrivate || response.Unidentified):
		return ReasonPrivate
	case response.Header["Set-Cookie"] != nil && !r.AllowSetCookie:
		return ReasonSetCookie
	case slices.ContainsFunc(vary, unmatchable) || len(vary) > maxVaryNames:
		return ReasonVary
	}
	return ""
}

// unmatchable reports whether a name in Vary stands for something that a request
// does not show (RFC 9111 section 4.1). The proxy adds the client's address after us.
func unmatchable(name string) bool {
	return name == "*" || name == "X-Forwarded-For" || !httpguts.ValidHeaderFieldName(name)
}

// Storable reports whether a status can be that of a whole, final response.
func Storable(status int) bool {
	return status >= 200 && status <= 599 && status != http.StatusPartialContent && status != http.StatusNotModified
}

func (r *Rules) storesStatus(status int) bool {
	if r.Statuses != nil {
		_, listed := r.Statuses[status]
		return listed
	}
	if r.TTL == 0 {
		return Storable(status) && !slices.Contains(aboutOneClient, status)
	}
	return status == http.StatusOK || status == http.StatusNonAuthoritativeInfo || status == http.StatusNoContent
}

// Retention is how long a store should keep an entry: as long as it can be of any use.
// One that was old when it came is kept at least until those who waited for it, on any node, have read it.
func (r *Rules) Retention(terms Terms) time.Duration {
	if terms.Lifetime > 0 && terms.InitialAge > 0 {
		return max(r.usefulFor(terms), keptForWaiters)
	}
	return r.usefulFor(terms)
}

func (r *Rules) usefulFor(terms Terms) time.Duration {
	kept := r.longestLifetime(terms) + max(r.staleIfError(terms), r.staleWhileRevalidate(terms)) - terms.InitialAge
	if r.TTL == 0 && terms.Validator {
		kept = max(kept, 0) + keptForRevalidation
	}
	return min(kept, maxRetention)
}
