package scenario

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestManyUsersOfOneKey(t *testing.T) { everywhere(t, manyUsersScenarios) }

// manyUsers is more than the variants that one user may have.
const manyUsers = 300

// readAsEachUser reads a path that answers with the caller's credentials.
func readAsEachUser(t *testing.T, client rig.Client, path string) {
	t.Helper()
	for user := range manyUsers {
		token := fmt.Sprint("Bearer ", user)
		client.Get(t, path, "Authorization", token).WantBody(t, token)
	}
}

func answerWithCredentials(w http.ResponseWriter, r *http.Request) {
	rig.Respond(http.StatusOK, r.Header.Get("Authorization"))(w, r)
}

var manyUsersScenarios = []scenario{{
	name: "each user of a private route hits, until one purge takes them all",
	routes: `scope private
		route /everybody`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("GET /everybody", answerWithCredentials)
		read := func() { readAsEachUser(t, s.peer, "/everybody") }
		readAsEachUser(t, s.Client, "/everybody")
		s.backend.WantCallsDuring(t, "GET /everybody", 0, read)
		s.Send(t, http.MethodPut, "/everybody", nil)
		s.backend.WantCallsDuring(t, "GET /everybody", manyUsers, read)
		if s.redis != nil {
			rig.Must(t, s.redis.Del(t.Context(), "cache:everybody").Err())
			s.peer.GetUntil(t, "fwd=uri-miss", "/everybody", "Authorization", "Bearer 150")
		}
	},
}, {
	name: "a gate's key keeps each user's yes",
	routes: `gate member {
			check /check
			key members
			ttl 10m
			purge_on PUT /members
		}
		route /nothing`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("GET /guarded", answerWithCredentials)
		read := func() { readAsEachUser(t, s.peer, "/guarded") }
		readAsEachUser(t, s.Client, "/guarded")
		s.backend.WantCallsDuring(t, "GET /check", 0, read)
		s.Send(t, http.MethodPut, "/members", nil, "Authorization", "Bearer 0")
		s.backend.WantCallsDuring(t, "GET /check", manyUsers, read)
	},
}}
