package explain

import (
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/risk"
	"github.com/caddyrediscache/caddy-redis-cache/internal/pipeline"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// bypassNotes has each reason to bypass that a dry run can come to, but a missing param.
var bypassNotes = map[cachestatus.Detail]string{
	policy.ReasonCredentials: "the request has credentials and the route's scope is anonymous: " +
		"see scope, and ignore cookie",
	policy.ReasonNoStore:      "the request says Cache-Control: no-store, and the route has ttl origin",
	policy.ReasonPrecondition: "If-Match and If-Unmodified-Since are for the backend to judge",
	policy.ReasonRangeUnit:    "the request asks for a range of something other than bytes",

	cachestatus.Ambiguous: "backends differ on what the request means: " +
		"a repeated name, broken JSON, a param that is an array or object or fails its as=, " +
		"a path that is not canonical or a method override",
	cachestatus.Health: "the path looks like a health check, which a route that ends in * never caches: " +
		"to cache it, give it a route without a *",
	cachestatus.Gate:           "a gate with otherwise bypass has no yes for the request, so the backend decides",
	cachestatus.SessionUnknown: "a param needs the session, which cannot be read",
	cachestatus.TooLarge:       "the request is past max_body, or past the limit on query pairs or JSON depth",
	cachestatus.Write:          "the request is a GraphQL mutation or subscription, which is never cached",
	cachestatus.Signed:         "the request is signed, so the backend gets it as it was sent",
	cachestatus.AccessRule: "the request meets auth, abort or a refusal after the directive, which a hit would skip: " +
		"take out the order line, or move the directive behind them",
	cachestatus.Upgrade: "the request asks to switch protocols",
	cachestatus.Token:   "the request holds a JWT that is past its exp, so the backend decides",
}

func bypassNote(f *pipeline.Forecast) string {
	if f.Bypass == cachestatus.Token && f.TokenFault != "" {
		return "the request's token is not taken, so the backend decides: " + f.TokenFault
	}
	if f.Missing == nil {
		return bypassNotes[f.Bypass]
	}
	var missing []string
	for _, param := range f.Missing {
		missing = append(missing, "param "+param.Name+" has no value in "+risk.Shorten(param.Source.String()))
	}
	cure := "give it a default=, or bracket it in the key"
	if needsAClaim(f.Missing) {
		cure = "send a token that has the claim, with -H or --claims"
	}
	return strings.Join(missing, ", and ") + ": " + cure
}
