package directive

import (
	"fmt"
	"net/http"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func (d *Directive) compileTokens(c Config, cc *route.CompileContext) (err error) {
	if c.JWT == nil {
		return nil
	}
	d.Credentials.TokenCookie = c.JWT.Cookie
	cc.TokenCookie = c.JWT.Cookie
	d.Tokens, err = c.JWT.Compile()
	return err
}

// tokenHeaders lists the header that holds the token, unless that is the usual one.
func tokenHeaders(c *jwt.Config) []string {
	if c == nil || c.Header == "" || http.CanonicalHeaderKey(c.Header) == "Authorization" {
		return nil
	}
	return []string{c.Header}
}

func (d *Directive) compileGroupHeaders(c Config, _ *route.CompileContext) (err error) {
	d.GroupHeaders, err = invalidate.GroupHeaders(c.GroupsFrom, c.Defaults.At)
	for _, r := range d.Routes {
		r.Fetch.GroupHeaders = d.GroupHeaders
	}
	for _, g := range d.Gates {
		g.Fetch.GroupHeaders = d.GroupHeaders
	}
	return err
}

func (d *Directive) compilePurgeRequests(c Config, cc *route.CompileContext) error {
	d.PurgeRequests = c.PurgeRequests
	if c.PurgeRequests == nil {
		return nil
	}
	for _, matcher := range c.PurgeRequests.MatchRaw { // an unset secret would match an empty header
		if _, err := cc.Expand(string(matcher)); err != nil {
			return fmt.Errorf("purge_requests: %w", err)
		}
	}
	return c.Defaults.At.Wrap("purge_requests", 0, c.PurgeRequests.Check())
}

func (d *Directive) loadPurgers(ctx caddy.Context) error {
	if d.PurgeRequests == nil {
		return nil
	}
	config := *d.PurgeRequests // loading empties the field
	loaded, err := ctx.LoadModule(&config, "MatchRaw")
	if err != nil {
		return fmt.Errorf("purge_requests: %w", err)
	}
	for _, matcher := range loaded.(map[string]any) {
		d.Purgers = append(d.Purgers, matcher)
	}
	return nil
}

// narrow keeps apart the entries of another issuer's users, and those that a purge request would not find.
func (d *Directive) narrow(seed keys.Variant, reads keys.Kind) keys.Variant {
	if reads&keys.FromJWT != 0 {
		seed = seed.With("jwt", d.Tokens.JWKS, d.Tokens.Issuer, d.Tokens.Audience)
	}
	if d.GroupHeaders != nil {
		seed = seed.With("groups_from").With(d.GroupHeaders...)
	}
	if d.PurgeRequests != nil {
		seed = seed.With("purge_requests")
	}
	return seed
}
