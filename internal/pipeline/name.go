package pipeline

import (
	"errors"
	"maps"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/graphql"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/personal"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// name works out the request's key and variant, or else why it must bypass the cache.
func (x *exchange) name() cachestatus.Detail {
	r := x.route
	x.query = fetch.Query{Reader: r.reader, Request: x.r, Coverage: r}
	x.request.HTTP = x.r // the variant covers the path that the backend gets
	if upgrade := x.r.Header["Upgrade"]; upgrade != nil && !slices.Contains(upgrade, "h2c") {
		return cachestatus.Upgrade
	}
	if x.isSigned() {
		return cachestatus.Signed
	}
	x.loadForRoute()
	if !x.bodyWhole || int64(len(x.body)) > r.Config.MaxBody {
		return x.whyNoBody()
	}
	x.takeFilter()
	if x.hasBadToken() {
		return cachestatus.Token
	}
	if x.ungated {
		return cachestatus.Gate
	}
	if reason := x.admit(); reason != "" {
		return reason
	}
	if reason := x.readParams(); reason != "" {
		return reason
	}
	return x.findSlots()
}

func (x *exchange) loadForRoute() {
	r := x.route
	if r.ReadsBody(x.r.Method) {
		x.load(r.Needs|keys.FromBody, r.Config.MaxBody)
		return
	}
	x.load(r.Needs, r.Config.MaxBody)
	x.readOpaqueBody(r.Config.MaxBody)
}

// admit looks at all that is not the route's params.
func (x *exchange) admit() cachestatus.Detail {
	r := x.route
	if x.loose || keys.Misleading(x.r.Header) {
		return cachestatus.Ambiguous
	}
	if x.operation == graphql.Write { // by GET, which never purges
		return cachestatus.Write
	}
	x.query.Demands = r.Fetch.Rules.Demands(x.r.Header)
	if reason := x.query.Demands.Bypass; reason != "" {
		return reason
	}
	if x.bound != nil { // a prefetch's credentials are the config's own
		return ""
	}
	return x.admitCredentials()
}

func (x *exchange) admitCredentials() cachestatus.Detail {
	r := x.route
	x.query.Credentialed = r.Config.Scope == route.Anonymous && x.hasCredentials()
	switch {
	case x.query.Credentialed && r.Config.TTL != route.Origin:
		return policy.ReasonCredentials
	case x.hasExpiredToken():
		return cachestatus.Token
	case x.mayRunOutUnseen():
		x.query.Reader = r.privateReader
	}
	return ""
}

// hasCredentials counts the token that a dry run assumes, which is in no header.
func (x *exchange) hasCredentials() bool {
	return x.token.State == jwt.Valid || x.route.Coverage.Credentials.In(&x.request)
}

func (x *exchange) readParams() cachestatus.Detail {
	var state keys.State
	x.values, state = x.route.Values(&x.request, x.bound, x.valueSpace[:0])
	switch {
	case state == keys.Present:
		return ""
	case state == keys.Missing:
		return cachestatus.MissingParam
	case state == keys.Ambiguous:
		return cachestatus.Ambiguous
	case x.node != nil && x.node.RedisDown():
		return cachestatus.RedisDown
	}
	return cachestatus.SessionUnknown
}

func (x *exchange) findSlots() cachestatus.Detail {
	r := x.route
	slots, err := r.Slots(x.identity(), x.values, x.slotSpace[:0])
	for i := 0; err == nil && r.Later != nil && i < len(slots); i++ {
		slots[i].Variant, err = r.Later.Narrow(slots[i].Variant, x.query.Request)
	}
	switch {
	case errors.Is(err, directive.ErrAccessRule):
		return cachestatus.AccessRule
	case errors.Is(err, keys.ErrTooLarge):
		return cachestatus.TooLarge
	case err != nil:
		return cachestatus.Ambiguous
	}
	for i := range slots {
		slots[i].Variant = r.reader.UnderSchema(slots[i].Variant)
	}
	x.query.Slots = slots
	x.narrowToClient()
	if r.Layout != nil {
		x.query.Parts = &personal.Viewer{Layout: r.Layout, Account: r.Account(x.values)}
	}
	return ""
}

// identity is the request as the variant sees it: a prefetch's credentials are no part of it, unless vary names them.
func (x *exchange) identity() *keys.Request {
	cover := &x.route.Coverage
	if x.bound == nil || !cover.Private {
		return &x.request
	}
	bare := *x.request.HTTP
	bare.Header = bare.Header.Clone()
	maps.DeleteFunc(bare.Header, func(name string, _ []string) bool {
		return cover.Credentials.IsHeader(name) && !slices.Contains(cover.Vary, name)
	})
	request := x.request
	request.HTTP = &bare
	return &request
}
