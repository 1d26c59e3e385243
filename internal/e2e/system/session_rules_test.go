package system

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestARulePurgesByTheSessionOfBeforeAndAfter(t *testing.T) {
	t.Parallel()
	s := startOne(t, rig.Site{Directive: sessionBlock() + "ttl 1h\n" +
		"route /classes/:class {\npurge_on POST /move class={session.class}\n}"})
	for _, c := range []struct {
		name, before, after string
		purged              []string
	}{
		{"it moves", `{"class":1}`, `{"class":2}`, []string{"1", "2"}},
		{"it joins", `{}`, `{"class":2}`, []string{"2"}},
		{"it leaves", `{"class":1}`, `{"class":null}`, []string{"1"}},
		{"it logs in", "", `{"class":3}`, []string{"3"}},
		{"it is given a session with no class", "", `{}`, nil},
		{"it never has a class", `{}`, `{}`, []string{"1", "2", "3"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			var header []string
			if c.before != "" {
				header = s.login(t, "mover", c.before)
			}
			s.backend.Handle("POST /move", func(w http.ResponseWriter, _ *http.Request) {
				s.redis.Set(t.Context(), "sess:mover", c.after, time.Hour)
				if c.before == "" {
					w.Header().Set("Set-Cookie", "sid="+sign("mover", secret))
				}
			})
			classes := []string{"1", "2", "3"}
			for _, class := range classes {
				s.a.Warm(t, "/classes/"+class)
			}
			s.a.Send(t, http.MethodPost, "/move", nil, header...)
			purged := slices.DeleteFunc(classes, func(class string) bool {
				return s.a.Get(t, "/classes/"+class).Has("hit")
			})
			rig.WantSame(t, "the purged classes", purged, c.purged)
		})
	}
}
