package pipeline

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// healthSegments mark the paths that report on the backend itself. A stored answer would hide an outage.
var healthSegments = []string{
	"health", "healthz", "healthcheck", "health-check", "livez", "readyz", "ping", "up", "metrics",
}

// whyBypass names the request, and returns the reason to leave it to the backend, if there is one.
func (x *exchange) whyBypass() cachestatus.Detail {
	reason := x.whyRequestBypasses()
	if reason == policy.ReasonCredentials {
		x.node.Telemetry.Advice.BypassedForCredentials(x.route.Config.Code)
	}
	switch {
	case reason != "":
		return reason
	case x.feedDown(x.route.tables):
		return cachestatus.FeedDown
	case x.route.Config.Observe: // the backend answers in any case
		return ""
	case x.isVolatile():
		return cachestatus.Volatile
	case x.route.Config.Fence && !x.node.Store.KnowsFences(x.node.Now()):
		return cachestatus.RedisDown
	case x.isFenced():
		return cachestatus.Writing
	}
	return ""
}

// whyRequestBypasses has the reasons that lie in the request and the config alone, which a dry run can find too.
func (x *exchange) whyRequestBypasses() cachestatus.Detail {
	x.path = x.request.HTTP.URL.Path
	if reason := x.name(); reason != "" {
		return reason
	}
	if x.route.IsCatchAll() && x.isHealthCheck() {
		return cachestatus.Health
	}
	return ""
}

// isHealthCheck looks at the path before and after Caddy's rewrites, since a front controller's says nothing.
func (x *exchange) isHealthCheck() bool {
	if hasHealthSegment(x.r.URL.Path) {
		return true
	}
	original, _ := x.r.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	return original.URL != nil && original.URL.Path != x.r.URL.Path && hasHealthSegment(original.URL.Path)
}

func hasHealthSegment(path string) bool {
	for segment := range strings.SplitSeq(path, "/") {
		matches := func(word string) bool { return len(word) == len(segment) && strings.EqualFold(word, segment) }
		if slices.ContainsFunc(healthSegments, matches) {
			return true
		}
	}
	return false
}
