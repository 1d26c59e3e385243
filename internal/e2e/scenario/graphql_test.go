package scenario

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestGraphQL(t *testing.T) {
	t.Parallel()
	onRedis(t, 2, "").play(t, graphQLScenarios)
}

const (
	someQuery    = `{"query":"{ likes }"}`
	someMutation = `{"query":"mutation { like }"}`
	someHash     = `"extensions":{"persistedQuery":{"version":1,"sha256Hash":"ab"}}`
)

func (s *stage) graphQL(t *testing.T, body string, header ...string) *rig.Reply {
	t.Helper()
	return s.Send(t, http.MethodPost, "/graphql", body, header...)
}

var graphQLScenarios = []scenario{{
	name: "a mutation reaches the backend each time, and purges",
	routes: `route POST /graphql {
			purge_on POST /graphql
			max_body 64KiB
		}`,
	play: func(t *testing.T, s *stage) {
		s.graphQL(t, someQuery).Want(t, "stored")
		for _, c := range []struct{ body, contentType, detail string }{
			{someMutation, "application/json", "write"},
			{"[" + someQuery + "," + someMutation + "]", "application/json", "write"},
			{`{"query":"query A { a } query B { b }"}`, "application/json", "write"},
			{`{"query":"` + strings.Repeat("{a", 10_000) + `"}`, "application/json", "write"},
			{"{" + someHash + "}", "application/json", "write"},
			{"subscription { likes }", "application/graphql", "write"},
			{"query=mutation%7Blike%7D", "application/x-www-form-urlencoded", "write"},
			{someMutation + strings.Repeat(" ", 64<<10), "application/json", "too-large"},
		} {
			for range 2 {
				s.graphQL(t, someQuery).Want(t, "hit")
				s.graphQL(t, c.body, "Content-Type", c.contentType).Want(t, "fwd=bypass", "detail="+c.detail)
				s.peer.Send(t, http.MethodPost, "/graphql", someQuery).Want(t, "stored")
			}
		}
	},
}, {
	name: "a mutation by GET bypasses, and purges nothing",
	routes: `route GET|POST /graphql {
			purge_on POST /graphql
		}`,
	play: func(t *testing.T, s *stage) {
		query := "/graphql?query=" + url.QueryEscape("{ likes }")
		s.Warm(t, query)
		s.wantNeverStored(t, "detail=write", "/graphql?query="+url.QueryEscape("mutation { like }"))
		s.Get(t, query).Want(t, "hit")
	},
}, {
	name: "a hash alone is a read on a route that is picked",
	routes: `route POST /graphql {
			param name {body.operationName}
			when name=Likes
		}`,
	play: func(t *testing.T, s *stage) {
		for _, want := range []string{"stored", "hit"} {
			s.graphQL(t, `{"operationName":"Likes",`+someHash+"}").Want(t, want)
			s.graphQL(t, `{"operationName":"Likes","query":"mutation Likes { like }"}`).Want(t, "detail=write")
		}
	},
}, {
	name:   "errors are not stored, unless the request was no GraphQL",
	routes: `route GET|POST /graphql`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", rig.Respond(http.StatusOK, `{"errors":[{"message":"no"}]}`))
		s.wantNeverStored(t, "detail=graphql-errors", "/graphql?extensions="+url.QueryEscape(`{"persistedQuery":{}}`))
		for _, want := range []string{"stored", "hit"} {
			s.graphQL(t, someQuery).Want(t, "!stored", "detail=graphql-errors")
			s.graphQL(t, `{"query":"red shoes"}`).Want(t, want)
			s.graphQL(t, `{"query":{"match_all":{}}}`).Want(t, want)
		}
	},
}}
