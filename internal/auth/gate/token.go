package gate

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// unverified stands for a claim in the name of a check that is never stored.
const unverified = "unverified"

// CheckOfBadToken is CheckOf for a request whose token is not valid. The backend judges
// that token, unless the check's URL needs one of its claims.
func (g *Gate) CheckOfBadToken(r *keys.Request, token jwt.State) Check {
	switch {
	case !g.checksAClaim():
	case token == jwt.Unchecked:
		return g.refuse(http.StatusServiceUnavailable, "the token cannot be checked")
	case token == jwt.Forged && g.Config.Optional: // it is worth as much as none
		return Check{Action: Skip}
	default:
		return g.refuse(http.StatusUnauthorized, "its check needs a claim, and the token is not valid")
	}
	params := g.Target.Params
	values, state := params.Collect(nil, func(i int) keys.Value {
		if params[i].Source.Kind() == keys.FromJWT {
			return keys.Text(unverified)
		}
		return params[i].Read(r)
	})
	return g.checkWith(r, values, state)
}

func (g *Gate) checksAClaim() bool {
	for i, param := range g.Target.Params {
		if used, _ := g.check.Uses(i); used && param.Source.Kind() == keys.FromJWT {
			return true
		}
	}
	return false
}
