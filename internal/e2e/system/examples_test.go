package system

import (
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// An example is one of examples/, run from its own Caddyfile and backend.
type example struct {
	system
	dir     string
	env     []string
	direct  rig.Client // To the backend.
	process *rig.Process
}

func newExample(t *testing.T, name string) *example {
	t.Helper()
	server := rig.StartRedis(t)
	e := &example{dir: filepath.Join(rig.Root(), "examples", name), direct: rig.NewClient(t, rig.FreeAddr())}
	e.redis = server.Client
	e.env = []string{"REDIS_PORT=" + port(t, server.Addr), "BACKEND_PORT=" + port(t, e.direct.Addr)}
	return e
}

func port(t *testing.T, addr string) string {
	t.Helper()
	_, port, err := net.SplitHostPort(addr)
	rig.Must(t, err)
	return port
}

func (e *example) startBackend(t *testing.T, cmd *exec.Cmd, env ...string) {
	t.Helper()
	cmd.Dir = e.dir
	cmd.Env = slices.Concat(os.Environ(), e.env, env)
	e.process = rig.Spawn(t, cmd, filepath.Join(t.TempDir(), "log"))
	e.process.AwaitListening(t, e.direct.Addr)
}

// caddyfile is the committed one at the rig's ports, with further edits as old, new, old, new.
func (e *example) caddyfile(t *testing.T, edits ...string) rig.Caddyfile {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(e.dir, "Caddyfile"))
	rig.Must(t, err)
	return rig.Caddyfile(strings.NewReplacer(append(edits,
		"127.0.0.1:{$ADMIN_PORT:2019}", "$ADMIN", "{$PORT:8080}", "$PORT", "url redis:", rig.LongTimeout+"url redis:",
	)...).Replace(string(text)))
}

func startGoExample(t *testing.T, name string) *example {
	t.Helper()
	e := newExample(t, name)
	binary := filepath.Join(t.TempDir(), "backend")
	build := exec.Command("go", "build", "-buildvcs=false", "-o", binary, ".")
	build.Dir = e.dir
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("building the backend: %v\n%s", err, out)
	}
	e.startBackend(t, exec.Command(binary))
	e.a = rig.StartNode(t, e.caddyfile(t), e.env...)
	return e
}

func TestRaffleIndexerExample(t *testing.T) {
	t.Parallel()
	e := startGoExample(t, "raffle-indexer")
	e.awaitAcknowledged(t, "raffle-events")
	paths := map[string]string{
		"raffle:active":         "/raffles?status=open",
		"raffle:1":              "/raffles/1",
		"raffle:2":              "/raffles/2",
		"leaderboard":           "/users/leaderboard",
		"leaderboard:wins:50:0": "/leaderboard",
		"user:A":                "/users/A",
		"user:B":                "/users/B",
		"stats:platform":        "/stats",
		"transparency:20:0:1":   "/transparency?raffleId=1",
	}
	for _, c := range []struct {
		event  string
		purged []string
	}{
		{`{"type":"RaffleCreated","id":3}`, []string{"raffle:active", "stats:platform"}},
		{`{"type":"TicketPurchased","id":1,"buyer":"A"}`, []string{"raffle:1", "user:A"}},
		{`{"type":"TicketRefunded","id":2,"recipient":"B"}`, []string{"raffle:2", "user:B"}},
		{
			`{"type":"RaffleFinalized","id":1,"winner":"B"}`,
			[]string{"raffle:1", "leaderboard", "stats:platform", "user:B"},
		},
		{`{"type":"RaffleCancelled","id":2}`, []string{"raffle:2", "raffle:active"}},
	} {
		// From an empty cache, so that no entry is near the end of its short TTL.
		for key, path := range paths {
			e.do(t, "DEL", "cache:"+key)
			e.a.GetUntil(t, "stored", path)
		}
		e.direct.Send(t, http.MethodPost, "/chain", c.event).WantStatus(t, http.StatusNoContent)
		e.awaitAcknowledged(t, "raffle-events")
		for key, path := range paths {
			if slices.Contains(c.purged, key) {
				e.a.Get(t, path).Want(t, "!hit").WantBody(t, e.direct.Get(t, path).Body)
			} else {
				e.wantKeys(t, "cache:"+key)
			}
		}
	}
	for _, uncached := range []string{
		"/raffles?status=cancelled",
		"/users/leaderboard?offset=20",
		"/leaderboard?offset=50",
	} {
		e.a.Get(t, uncached)
		e.a.Get(t, uncached).Want(t, "!hit").WantBody(t, e.direct.Get(t, uncached).Body)
	}
}

func TestLearningPlatformExample(t *testing.T) {
	t.Parallel()
	e := startGoExample(t, "learning-platform")
	first := []string{"X-Authenticated-User-Token", "u1"}
	second := []string{"X-Authenticated-User-Token", "u2"}
	wrap := func(request string) string { return `{"request":` + request + `}` }

	t.Run("each caller has its own view and no cookie is replayed", func(t *testing.T) {
		e.a.Warm(t, "/v1/user/read/u1", first...).
			WantJSON(t, "result.email", "first@example.com").
			WantHeader(t, "Set-Cookie", "")
		filled := e.a.Get(t, "/v1/user/read/u1", second...).Want(t, "stored").WantJSON(t, "result.email", "")
		if filled.Header.Get("Set-Cookie") == "" {
			t.Error("the client that fetched the response lost its cookie")
		}
		e.a.Get(t, "/v1/user/read/u1").WantStatus(t, http.StatusUnauthorized)
		e.wantKeys(t, "cache:v1-u-r.u1")
	})
	t.Run("the envelope's noise is ignored", func(t *testing.T) {
		const read = "/v1/org/read"
		const (
			asked    = `{"ts":1,"params":{"msgid":"a"},"request":{"organisationId":"o1"}}`
			reworded = `{"request":{"organisationId":"o1"}, "params":{"msgid":"b"}, "ts":2}`
		)
		e.a.Send(t, http.MethodPost, read, asked, first...).Want(t, "stored")
		e.a.Send(t, http.MethodPost, read, reworded, second...).Want(t, "hit")
	})
	t.Run("a failure with status 200 is not stored", func(t *testing.T) {
		e.a.Get(t, "/v1/note/read/none", first...).WantStatus(t, http.StatusOK).Want(t, "!stored")
	})
	t.Run("issuers are cut from one entry", func(t *testing.T) {
		e.a.Get(t, "/v1/issuer/list?status=active&fields=id").Want(t, "stored").
			WantJSON(t, "result.issuers", `[{"id":"i1"}]`)
		e.a.Get(t, "/v1/issuer/list").Want(t, "hit").WantJSON(t, "result.issuers.#", "2")
	})
	for _, c := range []struct{ read, readBody, write, writeBody string }{
		{"GET /v1/user/read/u1", "", "PATCH /v1/user/update", `{"userId":"u1","name":"A"}`},
		{"GET /v2/user/read/u1", "", "PATCH /v1/user/update", `{"userId":"u1","name":"B"}`},
		{"POST /v1/user/getuser", `{"loginId":"first"}`, "PATCH /v1/user/update", `{"userId":"u1","name":"C"}`},
		{"GET /v1/user/course/list/u1", "", "POST /v1/user/course/enroll", `{"userId":"u1","courseId":"c1"}`},
		{"POST /v1/user/skill/read", `{"userId":"u1"}`, "POST /v1/user/skill/add", `{"userId":"u1","skill":"go"}`},
		{"POST /v1/org/read", `{"organisationId":"o1"}`, "PATCH /v1/org/update", `{"organisationId":"o1","name":"D"}`},
		{"GET /v1/page/read/p1", "", "PATCH /v1/page/update", `{"id":"p1","name":"E"}`},
		{"GET /v1/page/section/list", "", "PATCH /v1/page/section/update", `{"id":"s1","name":"F"}`},
		{"GET /v1/page/section/read/s1", "", "PATCH /v1/page/section/update", `{"id":"s1","name":"G"}`},
		{"GET /v1/course/batch/read/b1", "", "PATCH /v1/course/batch/update", `{"id":"b1","name":"H"}`},
		{"GET /v1/system/settings/get/theme", "", "POST /v1/system/settings/set", `{"field":"theme","value":"dark"}`},
		{"GET /v1/note/read/n1", "", "PATCH /v1/note/update/n1", `{"note":"I"}`},
		{"GET /v1/note/read/n1", "", "DELETE /v1/note/delete/n1", `{}`},
	} {
		t.Run(c.write+" renews "+c.read, func(t *testing.T) {
			send := func(client rig.Client, call, request string, caller []string) *rig.Reply {
				method, path, _ := strings.Cut(call, " ")
				if request == "" {
					return client.Send(t, method, path, nil, caller...)
				}
				return client.Send(t, method, path, wrap(request), caller...)
			}
			send(e.a.Client, c.read, c.readBody, second)
			send(e.a.Client, c.read, c.readBody, second).Want(t, "hit")
			send(e.a.Client, c.write, c.writeBody, first).WantJSON(t, "responseCode", "OK")
			reply := send(e.a.Client, c.read, c.readBody, second).Want(t, "!hit")
			reply.WantBody(t, send(e.direct, c.read, c.readBody, second).Body)
		})
	}
}
