package fetch

import (
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// bans are the reasons for which a backend forbids storing. They count even in a hidden header, which is one that
// handle_response has dropped.
var bans = []policy.Reason{policy.ReasonNoStore, policy.ReasonPrivate, policy.ReasonSetCookie, policy.ReasonVary}

// admit decides whether a whole response may be stored, and on what terms.
func (r *Read) admit(response *backend.Response, now time.Time, delay time.Duration) (policy.Terms, policy.Reason) {
	facts := r.factsOf(response, now)
	facts.Body = r.bodyToTest(response)
	facts.Delay = delay
	terms, reason := r.admitBy(&r.Rules, facts, response)
	if reason != "" || r.BodyOnly { // no client gets the links in a gate's answer
		return terms, reason
	}
	return r.Rules.LimitToLinks(terms, response.Header, r.plainBody(response), now)
}

// mayAdmit reports whether a response's header allows storing it. It is asked before the body has arrived.
func (r *Read) mayAdmit(response *backend.Response) bool {
	rules := r.Rules
	rules.StoreIf = nil
	_, reason := r.admitBy(&rules, r.factsOf(response, r.Store.Clock(r.Now())), response)
	return reason == ""
}

func (r *Read) factsOf(response *backend.Response, now time.Time) policy.Response {
	return policy.Response{
		Status:       response.Status,
		Header:       response.Header,
		Received:     now,
		Credentialed: r.Credentialed,
		Unidentified: r.Unidentified,
		GraphQL:      r.GraphQL,
	}
}

func (r *Read) admitBy(
	rules *policy.Rules, facts policy.Response, response *backend.Response,
) (policy.Terms, policy.Reason) {
	terms, reason := rules.Admit(&facts)
	switch {
	case reason != "":
		return terms, reason
	case isRedirect(response.Status) && r.leadsBack(response.Header["Location"]):
		return terms, cachestatus.Redirect
	case r.handsOutSession(response.Header):
		return terms, cachestatus.SessionHeader
	case r.Coverage != nil && slices.ContainsFunc(policy.Vary(response.Said()), r.Coverage.IsSetLater):
		return terms, policy.ReasonVary
	case response.Hidden == nil:
		return terms, ""
	}
	facts.Header = response.Hidden
	facts.Credentialed = false
	return narrowTerms(rules, &facts, terms)
}

// narrowTerms applies a header that handle_response has dropped. That header may forbid storing or shorten the
// lifetime, but never allows more than the header that the client sees.
func narrowTerms(rules *policy.Rules, hidden *policy.Response, terms policy.Terms) (policy.Terms, policy.Reason) {
	own, reason := rules.Admit(hidden)
	controlled := hidden.Header["Cache-Control"] != nil || hidden.Header["Cdn-Cache-Control"] != nil
	switch {
	case slices.Contains(bans, reason), controlled && reason == policy.ReasonNoFreshness:
		return terms, reason
	case controlled && reason == "":
		terms.Lifetime = min(terms.Lifetime, own.Lifetime)
		terms.MustRevalidate = terms.MustRevalidate || own.MustRevalidate
	}
	if rules.Retention(terms) <= 0 {
		return terms, policy.ReasonNoFreshness
	}
	return terms, ""
}

// bodyToTest returns the decoded body if store_if or the test for GraphQL errors needs it, and otherwise nil.
func (r *Read) bodyToTest(response *backend.Response) []byte {
	if r.Rules.StoreIf == nil && !r.GraphQL {
		return nil
	}
	return r.plainBody(response)
}
