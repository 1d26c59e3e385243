package explain

import (
	"cmp"
	"maps"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/pipeline"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// JWT describes how a directive verifies tokens. It holds no secret.
type JWT struct {
	// From is "header NAME" or "cookie NAME".
	From string `json:"from"`
	// By is "jwks", "key" or "secret".
	By       string `json:"by"`
	Issuer   string `json:"issuer,omitempty"`
	Audience string `json:"audience,omitempty"`
}

func describeJWT(d *directive.Directive) *JWT {
	tokens := d.Tokens
	if tokens == nil {
		return nil
	}
	described := &JWT{From: "header " + tokens.Header, By: "secret", Issuer: tokens.Issuer, Audience: tokens.Audience}
	if tokens.Cookie != "" {
		described.From = "cookie " + tokens.Cookie
	}
	if tokens.JWKS != "" {
		described.By = "jwks"
	}
	if len(tokens.Keys) > 0 {
		described.By = "key"
	}
	return described
}

// needsAClaim reports whether only a request with a valid token has a key.
func needsAClaim(params keys.Params) bool {
	return slices.ContainsFunc(params, func(p keys.Param) bool {
		return p.Source.Kind() == keys.FromJWT && !p.Optional && p.Default == ""
	})
}

func purgeMatchers(c *directive.Config) []string {
	if c.PurgeRequests == nil {
		return nil
	}
	return slices.Sorted(maps.Keys(c.PurgeRequests.MatchRaw)) // their values may be secrets
}

// backendNotes says what the directive takes from tokens and from the backend.
func (d *Directive) backendNotes() (text string) {
	if j := d.JWT; j != nil {
		text += "\nClaims come from the `jwt` in " + code(j.From) + ", verified by " + code(j.By) +
			". Issuer: " + cmp.Or(code(j.Issuer), "any") + ". Audience: " + cmp.Or(code(j.Audience), "any") +
			". A read whose token is not valid goes to the backend.\n"
	}
	if d.GroupsFrom != nil {
		text += "\nThese response headers name groups too (`groups_from`): " + code(d.GroupsFrom...) + ".\n"
	}
	if d.PurgeRequests != nil {
		text += "\n`PURGE` and `BAN` requests purge if they match " + code(d.PurgeRequests...) +
			" (`purge_requests`). Others get a 403.\n"
	}
	return text
}

func purgeVerdict(d *directive.Directive, f *pipeline.Forecast) Verdict {
	purge := *f.Purge
	// The groups are the backend's, not those of params.
	purge.Marks = slices.DeleteFunc(slices.Clone(purge.Marks), func(m invalidate.Mark) bool {
		return m.Kind == invalidate.OfGroup
	})
	v := Verdict{Action: "purge", Purges: purgesOf(d, &purge)}
	v.Purges.Groups = f.Purge.Groups()
	if f.Purge.Size() == 0 {
		v.Note = "no route would take a GET of this URL, so nothing is purged"
	}
	return v
}
