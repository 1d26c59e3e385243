package backends

import (
	"net"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// issuer is npm's oauth2-mock-server.
type issuer struct {
	*rig.Process
	client rig.Client
}

func startIssuer(t *testing.T, addr, algorithm string) issuer {
	t.Helper()
	_, port, _ := net.SplitHostPort(addr)
	cmd := exec.Command("node", "testdata/issuer/issuer.mjs", port, algorithm)
	process := rig.Spawn(t, cmd, filepath.Join(t.TempDir(), "issuer.log"))
	process.AwaitListening(t, addr)
	return issuer{process, rig.NewClient(t, addr)}
}

// signIn returns the header of a new token.
func (i issuer) signIn(t *testing.T, user string) []string {
	t.Helper()
	reply := i.client.Send(t, http.MethodPost, "/token", "grant_type=password&password=x&username="+user,
		"Content-Type", "application/x-www-form-urlencoded")
	return []string{"Authorization", "Bearer " + reply.WantStatus(t, http.StatusOK).JSON("access_token").Str}
}

func TestTokensOfAnIssuerThatRotatesItsKeysAndStops(t *testing.T) {
	t.Parallel()
	rig.Run(t, rig.Root(), filepath.Join(rig.Root(), "scripts", "setup-issuer"))
	addr := rig.FreeAddr()
	redis := rig.StartRedis(t)
	id := startIssuer(t, addr, "RS256")
	site := rig.Site{Global: "debug", Directive: rig.ReadyRoute + `ttl 1h
		jwt {
			jwks http://` + addr + `/jwks
			issuer http://` + addr + `
		}
		route /orders {
			scope shared
			key orders:{jwt.sub}
			purge_on POST /checkout sub={jwt.sub}
		}`}.Using(t, redis)
	node := rig.StartReady(t, site)
	ann := id.signIn(t, "ann")
	node.Warm(t, "/orders", ann...)
	node.Get(t, "/orders", id.signIn(t, "bob")...).Want(t, "fwd=uri-miss")

	for _, algorithm := range []string{"ES256", "EdDSA"} {
		id.Kill()
		id = startIssuer(t, addr, algorithm)
		withdrawn := ann
		ann = id.signIn(t, "ann")
		node.Warm(t, "/orders", ann...)
		node.Get(t, "/orders", withdrawn...).Want(t, "fwd=bypass", "detail=token")
	}

	unseen := id.signIn(t, "cat")
	id.Kill()
	site.Directive += "\nroute /added"
	node.Reload(t, site)
	node.Get(t, "/orders", unseen...).Want(t, "fwd=uri-miss", "stored")
	node.Send(t, http.MethodPost, "/checkout", nil, unseen...)
	node.Get(t, "/orders", unseen...).Want(t, "!hit")
	node.Get(t, "/orders", ann...).Want(t, "hit")

	signature := ann[1][strings.LastIndex(ann[1], ".")+1:]
	for place, text := range map[string]string{
		"the log":      node.Log(),
		"the metrics":  node.Admin.Get(t, "/metrics").Body,
		"Redis's keys": strings.Join(redis.Keys(t, "*"), " "),
	} {
		rig.WantEqual(t, "a token is in "+place, strings.Contains(text, signature), false)
	}
}
