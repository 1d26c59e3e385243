package system

import (
	"bufio"
	"fmt"
	"net/http"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// planner is the school planner on real Express; it needs `npm ci` in its folder.
type planner struct{ *example }

func TestSchoolPlannerExample(t *testing.T) {
	t.Parallel()
	p := planner{newExample(t, "school-planner")}
	p.env = append(p.env, "SESSION_SECRET=first-secret", "NEXT_SECRET=second-secret")
	p.startBackend(t, exec.Command("node", "server.js"))
	p.a = rig.StartNode(t, p.caddyfile(t), p.env...)
	p.b = rig.StartNode(t, p.caddyfile(t), p.env...)
	p.a.Warm(t, "/stats").WantHeader(t, "Cache-Control", "public, max-age=300")
	p.b.Warm(t, "/stats")

	t.Run("each viewer gets the backend's list", p.viewersGetTheirLists)
	t.Run("a refetch on the signal is fresh", p.refetchOnTheSignalIsFresh)
	t.Run("strangers stay out", p.strangersStayOut)
	t.Run("logout ends a session on every node", p.logoutEndsTheSession)
	t.Run("an upload becomes a job", p.uploadBecomesAJob)
	t.Run("a deleted account is shut out", p.deletedAccountIsShutOut)
	t.Run("a deleted class takes its sessions along", p.deletedClassEndsItsSessions)
	t.Run("substitutions are prefetched at the peak", p.substitutionsArePrefetched)
	t.Run("secrets rotate", p.secretsRotate)
}

func (p planner) logIn(t *testing.T, body string) []string {
	t.Helper()
	issued := p.a.Send(t, http.MethodPost, "/login", body).WantStatus(t, http.StatusOK).Header.Get("Set-Cookie")
	pair, _, _ := strings.Cut(issued, ";")
	return []string{"Cookie", pair}
}

func (p planner) viewersGetTheirLists(t *testing.T) {
	first := p.logIn(t, `{"classId":5,"accountId":11}`)
	second := p.logIn(t, `{"classId":5,"accountId":12}`)
	guest := p.logIn(t, `{"classId":5}`)
	neighbour := p.logIn(t, `{"classId":6}`)
	for _, list := range []string{"/api/homework", "/api/events"} {
		for _, write := range []struct {
			by                 []string
			method, path, body string
		}{
			{first, http.MethodPost, "", `{"title":"for all","submissionDate":30,"startDate":30}`},
			{first, http.MethodPost, "", `{"title":"mine","personal":true,"submissionDate":20,"startDate":20}`},
			{second, http.MethodPost, "", `{"title":"also mine","personal":true,"submissionDate":100,"startDate":100}`},
			{guest, http.MethodPost, "", `{"title":"soon","submissionDate":5,"startDate":5}`},
			{second, http.MethodPatch, "/3", `{"isPinned":true}`},
			{first, http.MethodDelete, "/1", `{}`},
		} {
			p.a.Send(t, write.method, list+write.path, write.body, write.by...)
			for _, who := range [][]string{first, second, guest, neighbour} {
				want := p.direct.Get(t, list, who...).WantStatus(t, http.StatusOK).Body
				p.b.Get(t, list, who...).WantBody(t, want)
				p.a.Get(t, list, who...).WantBody(t, want).Want(t, "hit")
			}
		}
		p.a.Get(t, list, second...).WantJSON(t, "#.title", `["also mine","soon"]`)
	}
	p.wantKeys(t,
		"cache:homework:5", "cache:homework:5:acc:11", "cache:events:5:acc:12",
		"cache:auth_class:5", "cache:auth_account:11")

	p.b.Warm(t, "/api/events/types/styles", guest...)
	p.a.Send(t, http.MethodPut, "/api/events/types", `{"exam":"red"}`, first...)
	p.b.Get(t, "/api/events/types/styles", guest...).WantBody(t, `{"exam":"red"}`)
}

func (p planner) refetchOnTheSignalIsFresh(t *testing.T) {
	writer := p.logIn(t, `{"classId":6}`)
	viewer := p.logIn(t, `{"classId":6}`)
	stream, err := p.b.Open(t.Context(), http.MethodGet, "/api/signals", nil, viewer...)
	rig.Must(t, err)
	defer stream.Body.Close()
	signals := bufio.NewScanner(stream.Body)

	// On a slow machine a refetch may come after the write's answer, which shows nothing.
	rig.Eventually(t, "a refetch comes during the write", func() bool {
		rows := p.b.WarmMemory(t, "/api/homework", viewer...).JSON("#").Int()
		write := p.a.Begin(http.MethodPost, "/api/homework", `{"title":"new"}`, writer...)
		for signals.Scan() && signals.Text() != "data: /api/homework" {
			continue
		}
		refetch := p.b.Get(t, "/api/homework", viewer...).WantJSON(t, "#", fmt.Sprint(rows+1))
		write.Reply(t).WantStatus(t, http.StatusCreated)
		return refetch.Has("detail=writing")
	})
}

func (p planner) strangersStayOut(t *testing.T) {
	member := p.logIn(t, `{"classId":5,"accountId":11}`)
	p.a.Warm(t, "/api/homework", member...)
	unsigned, _, _ := strings.Cut(member[1], ".")
	for _, header := range [][]string{
		nil,
		{"Cookie", unsigned},
		{"Cookie", member[1] + "A"},
		{"Cookie", strings.ToLower(member[1][:9]) + member[1][9:]},
	} {
		p.direct.Get(t, "/api/homework", header...).WantStatus(t, http.StatusUnauthorized)
		p.a.Get(t, "/api/homework", header...).WantStatus(t, http.StatusUnauthorized)
	}
	p.a.Get(t, "/internal/classes/5", member...).WantStatus(t, http.StatusNotFound)
}

func (p planner) logoutEndsTheSession(t *testing.T) {
	for range 10 {
		member := p.logIn(t, `{"classId":5,"accountId":11}`)
		p.a.Warm(t, "/api/homework", member...)
		p.b.Warm(t, "/api/homework", member...)
		p.a.Send(t, http.MethodPost, "/logout", nil, member...).WantStatus(t, http.StatusNoContent)
		p.b.Get(t, "/api/homework", member...).WantStatus(t, http.StatusUnauthorized)
		p.a.Get(t, "/api/homework", member...).WantStatus(t, http.StatusUnauthorized)
	}
}

func (p planner) uploadBecomesAJob(t *testing.T) {
	p.a.Send(t, http.MethodPost, "/api/uploads", nil, p.logIn(t, `{"classId":5}`)...).WantStatus(t, http.StatusCreated)
	rig.WantSame(t, "jobs", p.takeJobs(t, "file_jobs"), []string{`{"class":5,"upload":1}`})
}

func (p planner) deletedAccountIsShutOut(t *testing.T) {
	phone := p.logIn(t, `{"classId":5,"accountId":12}`)
	laptop := p.logIn(t, `{"classId":5,"accountId":12}`)
	p.b.Warm(t, "/api/homework", laptop...)
	p.a.Send(t, http.MethodDelete, "/api/account", nil, phone...).WantStatus(t, http.StatusNoContent)
	p.b.Get(t, "/api/homework", laptop...).WantStatus(t, http.StatusUnauthorized)
}

func (p planner) deletedClassEndsItsSessions(t *testing.T) {
	admin := p.logIn(t, `{"classId":6,"accountId":13}`)
	elsewhere := p.logIn(t, `{"classId":5}`)
	silent := p.logIn(t, `{"classId":6}`) // Only ever issued, never seen.
	id, _, _ := strings.Cut(strings.TrimPrefix(silent[1], "UserLogin=s%3A"), ".")
	rig.Eventually(t, "the issued session joins", func() bool {
		return slices.Contains(p.redis.SMembers(t.Context(), "class_sessions:6").Val(), id)
	})
	p.a.Send(t, http.MethodDelete, "/api/classes", nil, admin...).WantStatus(t, http.StatusNoContent)
	p.wantNoKeys(t, "sess:"+id, "class_sessions:6")
	p.direct.Get(t, "/api/homework", admin...).WantStatus(t, http.StatusUnauthorized)
	p.b.Get(t, "/api/homework", silent...).WantStatus(t, http.StatusUnauthorized)
	p.b.Get(t, "/api/homework", elsewhere...).WantStatus(t, http.StatusOK)
}

func (p planner) substitutionsArePrefetched(t *testing.T) {
	p.b.Stop(t)
	p.a.Reload(t, p.caddyfile(t,
		"peak Mon-Fri 06:00-09:00 60s", "peak daily 00:00-12:00 60s\npeak daily 12:00-00:00 60s",
		"every 1m", "every 1s"))
	header := []string{"Host", "planner.test", "X-API-Version", "2"}
	rig.Eventually(t, "a round", func() bool {
		return len(p.existing(t, "cache:substitutions_data:north", "cache:substitutions_data:south")) == 2
	})
	p.a.Get(t, "/substitutions?school=south", header...).WantJSON(t, "data.0.school", "south")
	p.a.Get(t, "/substitutions?school=nowhere", header...).WantJSON(t, "data", "No data").Want(t, "!stored")
}

func (p planner) secretsRotate(t *testing.T) {
	old := p.logIn(t, `{"classId":5}`)
	rotate := func(secrets string, env ...string) {
		p.process.Kill()
		p.startBackend(t, exec.Command("node", "server.js"), env...)
		p.a.Reload(t, p.caddyfile(t, "{env.SESSION_SECRET}", secrets))
	}
	rotate("{env.NEXT_SECRET} {env.SESSION_SECRET}", "SESSION_SECRET=second-secret", "OLD_SESSION_SECRET=first-secret")
	fresh := p.logIn(t, `{"classId":5}`)
	p.a.Warm(t, "/api/homework", old...)
	p.a.Get(t, "/api/homework", fresh...).Want(t, "hit")

	rotate("{env.NEXT_SECRET}", "SESSION_SECRET=second-secret")
	p.a.Warm(t, "/api/homework", fresh...)
	p.a.Get(t, "/api/homework", old...).WantStatus(t, http.StatusUnauthorized)
}
