package protocol

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// These are the lines that docs/migrating.md offers for options that the directive lacks.
func TestCaddysOwnLinesStandInForOptions(t *testing.T) {
	t.Parallel()
	backend := rig.StartBackend(t)
	s := startWith(t, rig.Site{Before: `
		request_header -Cache-Control
		@cached not path /admin*
		route {
			redis_cache @cached {
				ignore query *
			}
			header ?Cache-Control ` + freshFor + `
			reverse_proxy ` + backend.Addr + `
		}`}, backend)

	r := s.resource("")
	r.get(t).Want(t, "stored")
	r.client.Get(t, r.path+"?any=1", "Cache-Control", "no-cache").Want(t, "hit")

	r = s.resource("")
	r.answer(200, "a", "Cache-Control", "no-store")
	r.get(t).Want(t, "detail=no-store")

	s.resource("/admin").get(t).WantHeader(t, "Cache-Status", "")
}
