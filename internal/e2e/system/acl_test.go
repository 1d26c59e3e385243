package system

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// documentedACL is each command that the manual says to allow, and this test's keys.
func documentedACL(t *testing.T) string {
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "production.md"))
	rig.Must(t, err)
	unescaped := strings.ReplaceAll(string(page), `\|`, "|")
	commands := regexp.MustCompile(`\+[a-z|]+`).FindAllString(unescaped, -1)
	const names = "~cache:* &cache:* &__redis__:invalidate ~stream ~list &channel ~sess:* ~members:* ~jobs "
	return names + strings.Join(commands, " ")
}

type option string

func (o option) Option() string { return string(o) }

func TestTheDocumentedACLSuffices(t *testing.T) {
	t.Parallel()
	site := rig.Site{
		Options: "events stream stream\nevents list list\nevents channel channel",
		Directive: sessionBlock("index members:{session.classId}", "destroy_on DELETE /classes/:classId") + `
			enqueue jobs POST /uploads class={session.classId}
			route /plan {
				key plan:{session.classId}
				ttl 1h
				scope shared
				purge_on event Changed
			}`,
	}
	play := func(t *testing.T, s *system, servers []*rig.Redis) {
		for _, server := range servers {
			server.AddUser(t, "cache", documentedACL(t))
		}
		s.a = rig.StartReady(t, s.site)
		s.awaitReaders(t)
		pupil := s.login(t, "pupil", inClass(5))
		for _, send := range [][]any{
			{"XADD", "stream", "*", "type", "Changed"},
			{"LPUSH", "list", `{"type":"Changed"}`},
			{"PUBLISH", "channel", `{"type":"Changed"}`},
		} {
			s.a.Warm(t, "/plan", pupil...)
			s.do(t, send...)
			rig.Eventually(t, "the event purges", func() bool { return !s.a.Get(t, "/plan", pupil...).Has("hit") })
		}
		s.a.Send(t, http.MethodPost, "/uploads", nil, pupil...)
		s.a.Send(t, http.MethodDelete, "/classes/5", nil, pupil...)
		s.wantKeys(t, "jobs")
		s.wantNoKeys(t, "sess:pupil", "members:5")
		for _, server := range servers {
			for _, denied := range server.Client.ACLLog(t.Context(), 100).Val() {
				t.Errorf("Redis denied the %s %q", denied.Reason, denied.Object)
			}
		}
	}
	t.Run("cluster", func(t *testing.T) {
		cluster := rig.StartCluster(t)
		line := strings.Replace(cluster.Option(), "://", "://cache:cache-password@", 1)
		play(t, newSystem(t, site, option(line), cluster.Client), cluster.Primaries)
	})
	t.Run("sentinel", func(t *testing.T) {
		sentinel := rig.StartSentinel(t)
		line := sentinel.Option() + "&username=cache&password=cache-password"
		play(t, newSystem(t, site, option(line), sentinel.Servers[0].Client), sentinel.Servers)
	})
}
