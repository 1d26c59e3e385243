package adapters_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/adapters"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A server is one of those in testdata, with its adapter and a database of its own.
type server struct {
	client  rig.Client
	db      *rig.Postgres
	version int // of the schema, as a cache would count it
}

// A step is a statement and its parameters.
type step []any

func run(statement string, parameters ...any) step {
	return step{statement, append([]any{}, parameters...)}
}

func byID(id any) step { return run("select id from a where id = $1", id) }

// startServer runs a command, in which PORT stands for the port.
func startServer(t *testing.T, env []string, command ...string) *server {
	s := &server{client: rig.NewClient(t, rig.FreeAddr()), db: startDatabase(t, adapters.Function)}
	s.db.SQL(t, "INSERT INTO a (id, x) VALUES (1, 7), (2, 8); INSERT INTO b (id) VALUES (7), (8)")
	port := strings.TrimPrefix(s.client.Addr, "127.0.0.1:")
	cmd := exec.Command(command[0])
	for _, word := range command[1:] {
		cmd.Args = append(cmd.Args, strings.ReplaceAll(word, "PORT", port))
	}
	cmd.Env = slices.Concat(os.Environ(), env, []string{"PORT=" + port, "DATABASE_URL=" + s.db.SuperuserURL()})
	rig.Spawn(t, cmd, filepath.Join(t.TempDir(), "log")).AwaitListening(t, s.client.Addr)
	return s
}

func target(mode string, steps ...step) string {
	text, _ := json.Marshal(append([]step{}, steps...))
	return "/" + mode + "?steps=" + url.QueryEscape(string(text))
}

func (s *server) begin(mode string, steps ...step) *rig.Pending {
	return s.client.Begin(http.MethodGet, target(mode, steps...), nil,
		"Want-Cache-Reads", fmt.Sprint(s.version), "Accept-Encoding", "gzip")
}

// want checks the header of a request that must succeed. In it, {VALUE VALUE} stands for the values' hashes.
func (s *server) want(t *testing.T, header, mode string, steps ...step) *rig.Reply {
	t.Helper()
	return s.begin(mode, steps...).Reply(t).WantStatus(t, http.StatusOK).WantHeader(t, "Cache-Reads", hashed(header))
}

var valuesInBraces = regexp.MustCompile(`\{.*?\}`)

func hashed(header string) string {
	return valuesInBraces.ReplaceAllStringFunc(header, func(braced string) string {
		var hashes []string
		for value := range strings.FieldsSeq(strings.Trim(braced, "{}")) {
			hashes = append(hashes, fmt.Sprintf("%.4x", sha256.Sum256([]byte(value))))
		}
		slices.Sort(hashes)
		return strings.Join(hashes, ".")
	})
}

func upTo(n int) (numbers []int) {
	for i := range n {
		numbers = append(numbers, i)
	}
	return numbers
}

// testContract checks what docs/internals/adapters.md asks of each adapter.
func (s *server) testContract(t *testing.T) {
	t.Run("values", s.testValues)
	t.Run("doubts", s.testDoubts)
	t.Run("it never changes a request", s.testTransactions)
	t.Run("a result that a later request shares", s.testSharedResult)
	t.Run("a search_path that a function has set", s.testHiddenSearchPath)
	t.Run("the schema's version", s.testVersions)
}

func (s *server) testValues(t *testing.T) {
	const id = "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"
	s.want(t, "a:id={1}", "plain", byID(1)).WantBody(t, "[[1]]")
	s.want(t, "a:id={1 2}", "plain", byID("01"), byID(2), byID(nil))
	s.want(t, "a", "plain", byID(" 1"))
	s.want(t, "a, b:x={3}", "plain", byID(1), run("select id from a"), run("select id from b where x = 3"))
	s.want(t, "a:s={café}", "plain", run("select id from a where s = $1", "café"))
	s.want(t, "a:u={"+id+"}", "plain", run("select id from a where u = $1", strings.ToUpper(id)))
	s.want(t, "odd:We%20ird={5}", "plain", run(`select 1 from odd where "We ird" = $1`, 5))
	s.want(t, "a:id={1 2}", "plain", run("select id from a where id = any($1)", []int{1, 2}))
	s.want(t, "a", "plain", run("select id from a where id = any($1)", upTo(101)))
	s.want(t, "a:id={2}, b:id={8}", "plain", run("select b.id from a join b on b.id = a.x where a.id = $1", 2))
	s.want(t, "a, b:id={7 8}", "plain", run("select b.id from a join b on b.id = a.x"))
	s.want(t, "a:id={2}", "orm", byID(2)).WantBody(t, "[[2]]")
	s.want(t, "a:id={1 2}", "background", byID(1), byID(2))

	var many []step
	for _, column := range []string{"a.id", "a.x", "b.id", "b.x", "r.id"} {
		table, _, _ := strings.Cut(column, ".")
		many = append(many, run(fmt.Sprintf("select 1 from %s where %s = any($1)", table, column), upTo(95)))
	}
	long := s.begin("plain", many...).Reply(t).Header.Get("Cache-Reads")
	if len(long) > 4000 || !strings.HasPrefix(long, "a, b:id=") {
		t.Errorf("a long header must lose the values of its largest table, and got %.100s", long)
	}
}

func (s *server) testDoubts(t *testing.T) {
	s.client.Get(t, target("plain", byID(1))).WantBody(t, "[[1]]").WantHeader(t, "Cache-Reads", "")
	s.want(t, "*", "plain")
	s.want(t, "*", "plain", run("select 1"))
	s.want(t, "*", "plain", byID(1), run("select f_stable(1)"))
	s.want(t, "*", "plain", byID(1), run("update a set s = 'x' where id = 9"))
	s.want(t, "*", "plain", byID(1), run("select 1 where '"+strings.Repeat(";x", 10)+"' = ''"))
	s.want(t, "*", "streamed", byID(1))
	s.want(t, "*", "session", run("set search_path = public, pg_catalog"), byID(1))
	s.want(t, "*", "session", run("/* as a user */ SET ROLE app"), byID(1))
	s.want(t, "*", "session", run("select set_config($1, $2, false)", "role", "app"), byID(1))
	s.want(t, "*", "session", run("RESET ROLE"), byID(1))
	s.want(t, "*", "session", run("set statement_timeout = 20000; -- as a user\nSET ROLE app"), byID(1))
	s.want(t, "a:id={1}", "session", run("set statement_timeout = 20000"), byID(1))
}

const brokenFunction = `CREATE OR REPLACE FUNCTION public.redis_cache_reads(statement text) RETURNS jsonb
	LANGUAGE plpgsql AS $$ BEGIN RAISE 'broken'; END $$`

func (s *server) testTransactions(t *testing.T) {
	s.want(t, "a:id={1}, b:id={7}", "session",
		run("begin"),
		run("set transaction isolation level repeatable read, read only"),
		run("select b.id from a join b on b.id = a.x where a.id = $1 and a.id > 0", 1),
		run("commit"))
	failed := s.begin("plain", run("select * from nowhere")).Reply(t).WantStatus(t, http.StatusInternalServerError)
	rig.WantText(t, failed.Body, `"nowhere" does not exist`)

	s.db.SQL(t, brokenFunction)
	s.want(t, "*", "session", run("begin"), run("select id + 0 from a where id = 1")).WantBody(t, "[[1]]")
	s.db.SQL(t, adapters.Function)
}

// testSharedResult holds a query of no request on a lock, until a second request has opened and waits for its result.
func (s *server) testSharedResult(t *testing.T) {
	locker := connect(t, s.db, "postgres")
	await := func(condition string) {
		rig.Eventually(t, condition, func() bool {
			return s.db.SQL(t, "SELECT count(*) FROM pg_stat_activity WHERE "+condition) != "0"
		})
	}
	for _, c := range []struct {
		firstAsks []string
		id, want  string
	}{
		{[]string{"Want-Cache-Reads", fmt.Sprint(s.version)}, "41", "a:id={41}, b"},
		{nil, "42", "*"}, // nobody was asking when the query was sent
	} {
		locker.must(t, "BEGIN")
		locker.must(t, "LOCK b")
		first := s.client.Begin(http.MethodGet, target("share", run("select id::int from b")), nil, c.firstAsks...)
		await("wait_event_type = 'Lock'")
		own := "select id from a where id = " + c.id
		second := s.begin("join", run(own))
		await("query = '" + own + "'")
		locker.must(t, "COMMIT")
		first.Reply(t).WantStatus(t, http.StatusOK)
		second.Reply(t).WantBody(t, "[[7],[8]]").WantHeader(t, "Cache-Reads", hashed(c.want))
	}
}

var joinOfRow1 = run("select b.id::int from a join b on b.id = a.x where a.id = $1", 1)

// testHiddenSearchPath uses a connection that outlives each request.
func (s *server) testHiddenSearchPath(t *testing.T) {
	s.db.SQL(t, `CREATE SCHEMA tenant; CREATE TABLE tenant.a (LIKE a); INSERT INTO tenant.a (id, x) VALUES (1, 8);
		CREATE FUNCTION public.enter(schema text, is_local bool DEFAULT false) RETURNS text LANGUAGE sql
			AS $$ SELECT set_config('search_path', schema || ', public', is_local) $$`)
	s.want(t, "a:id={1}, b:id={7}", "worker", joinOfRow1)
	s.client.Get(t, target("worker", run("select enter('tenant')"))).WantStatus(t, http.StatusOK)
	s.want(t, "a:id={1}, b:id={8}", "worker", joinOfRow1).WantBody(t, "[[8]]")
	s.want(t, "*", "worker", run("select enter('public')"))
	s.want(t, "a:id={1}, b:id={7}", "worker", joinOfRow1).WantBody(t, "[[7]]")

	s.want(t, "*", "worker", run("begin"), run("select enter('tenant', true)"), joinOfRow1, run("commit"))
	s.want(t, "a:id={1}, b:id={7}", "worker", joinOfRow1).WantBody(t, "[[7]]")
}

func (s *server) testVersions(t *testing.T) {
	view := run("select 1 from latest")
	s.db.SQL(t, "CREATE VIEW latest AS SELECT 1 FROM a")
	s.want(t, "a", "plain", view)
	s.db.SQL(t, "CREATE OR REPLACE VIEW latest AS SELECT 1 FROM b")
	s.want(t, "a", "plain", view) // it was remembered
	s.version++
	s.want(t, "b", "plain", view)

	s.db.SQL(t, "DROP FUNCTION public.redis_cache_reads(text)")
	s.version++
	s.want(t, "*", "session", run("begin"), byID(1)).WantBody(t, "[[1]]")
	s.db.SQL(t, adapters.Function)
	s.version++
	s.want(t, "a:id={1}", "plain", byID(1))
}

// twentyAtOnce returns the headers of requests that are all open at one time. The nth reads the rows n and 100+n.
func (s *server) twentyAtOnce(t *testing.T, mode string) (headers []string) {
	var pending []*rig.Pending
	for n := range 20 {
		pending = append(pending, s.begin(mode, byID(n), byID(100+n)))
	}
	for _, p := range pending {
		headers = append(headers, p.Reply(t).WantStatus(t, http.StatusOK).Header.Get("Cache-Reads"))
	}
	return headers
}

func (s *server) testExactAtOnce(t *testing.T) {
	for n, header := range s.twentyAtOnce(t, "together") {
		rig.WantEqual(t, "the header", header, hashed(fmt.Sprintf("a:id={%d %d}", n, 100+n)))
	}
}
