package adapters_test

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestDjango(t *testing.T) {
	rig.NeedApps(t)
	threads := strings.Fields("-m gunicorn --threads=25 --limit-request-line=0 --bind=127.0.0.1:PORT server:wsgi")
	loop := strings.Fields("-m uvicorn --port=PORT server:asgi")
	for _, c := range []struct {
		name, django, binding string
		args                  []string
	}{
		{"4.2 and psycopg 2", "4.2", "client", threads},
		{"5.2 and psycopg 3", "5.2", "client", threads},
		{"5.2 under ASGI, with parameters bound by the server", "5.2", "server", loop},
	} {
		t.Run(c.name, func(t *testing.T) {
			python := rig.Run(t, rig.Root(), filepath.Join("scripts", "setup-django"), c.django)
			env := []string{"PYTHONPATH=.:testdata", "PYTHONDONTWRITEBYTECODE=1", "BINDING=" + c.binding}
			s := startServer(t, env, append([]string{strings.TrimSpace(python)}, c.args...)...)
			s.testContract(t)
			s.testExactAtOnce(t)
			s.want(t, "a:id={1}", "async", byID(1))
			s.want(t, "*", "raw", byID(1), byID(2)).WantBody(t, "[[2]]")
			s.want(t, "*", "raw-cursor", byID(1), byID(2)).WantBody(t, "[[2]]")
			s.want(t, "*", "copy-in-debug", byID(1), run("copy b to stdout"))
			s.client.Get(t, target("start-task")).WantStatus(t, http.StatusOK)
			s.want(t, "a:id={1 2}", "task", byID(1), byID(2))
			s.want(t, "*", "other-database", byID(1), run("select 1"))
			s.want(t, "a:id={2}", "named",
				run("select id from a where x > %(x)s %% 5 and id = %(id)s", map[string]int{"id": 2, "x": 1}))
			s.want(t, "a, b:id={7}", "composed", run("select 1 from a"), run("select 1 from b where id = 7"))
			s.want(t, "*", "composed", run("set search_path = public"), byID(1))
			if c.binding == "client" {
				s.want(t, "*", "plain", run("select id from a where s = '$1'", 5))
			}
			s.testUnseenSearchPath(t)
		})
	}
}

// testUnseenSearchPath uses the connection of a worker, which outlives each request.
func (s *server) testUnseenSearchPath(t *testing.T) {
	s.want(t, "a:id={1}, b:id={7}", "worker", joinOfRow1)
	s.want(t, "*", "backend", run("set search_path = tenant, public"))
	s.want(t, "a:id={1}, b:id={8}", "worker", joinOfRow1).WantBody(t, "[[8]]")
}
