package postgres

import (
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const blogSchema = `
	CREATE TABLE posts (id int PRIMARY KEY, slug text, public bool, twice int GENERATED ALWAYS AS (2 * id) STORED);
	CREATE TABLE comments (id int PRIMARY KEY, post int);
	CREATE TABLE visits (id int, day int) PARTITION BY RANGE (day);
	CREATE TABLE visits_1 PARTITION OF visits DEFAULT;
	CREATE TABLE members (id int PRIMARY KEY);
	CREATE TABLE settings (id int PRIMARY KEY);
	INSERT INTO posts VALUES (1, 'one', true), (2, 'two', true);
	INSERT INTO comments VALUES (1, 1);
	INSERT INTO members VALUES (1), (2);`

const blogRules = `
	ttl 1h
	verify off
	purge_on reads * except sett*
	gate member /club {
		check /member
		ttl 1h
	}
	route /own/:id {
		purge_on table posts id={row.id}
	}
	route /*`

func hash(value any) string { return fmt.Sprintf("%.4x", sha256.Sum256(fmt.Append(nil, value))) }

// readSets has what each page says that it read.
var readSets = map[string]string{
	"/post/1":    "posts:id=" + hash(1) + ", comments:post=" + hash(1),
	"/post/2":    "posts:id=" + hash(2) + ", comments:post=" + hash(2),
	"/post?slug": "posts:slug=" + hash("two") + "." + hash("three"),
	"/post?bool": "posts:public=" + hash(true),
	"/post?made": "posts:twice=" + hash(2),
	"/posts":     "posts",
	"/visits":    "visits:id=" + hash(1),
	"/silent":    "",
	"/own/2":     "*",
}

// A blog is two nodes before a backend that writes Cache-Reads by hand. Without Redis it is one.
type blog struct {
	db            *rig.Postgres
	backend       *rig.Backend
	writer, other *rig.Node
}

func startBlog(t *testing.T, store rig.Store, directive string) *blog {
	b := &blog{db: rig.StartPostgres(t), backend: rig.StartBackend(t)}
	b.db.SQL(t, blogSchema)
	site := rig.Site{Backend: b.backend, Options: b.db.Option() + " {\nmax_lag 30s\n}", Directive: directive}
	if store != nil {
		site = site.Using(t, store)
	}
	b.db.SQL(t, check(t, site).Stdout)
	if again := check(t, site); again.Code != 0 || len(again.Stdout) > 1000 {
		t.Errorf("check still finds something after its own script:\n%.2000s", again.Stdout)
	}

	b.backend.Handle("*", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Reads", readSets[r.URL.RequestURI()])
		b.backend.Echo(w, r)
	})
	b.backend.Handle("/member", b.backend.EchoWith("Cache-Reads", "members:id="+hash(1)))
	b.backend.Handle("POST /sql", func(w http.ResponseWriter, r *http.Request) {
		statement, _ := io.ReadAll(r.Body) // already in memory
		w.Header().Set("Cache-Reads", "posts")
		b.db.SQL(t, string(statement))
	})
	b.writer = rig.StartReady(t, site)
	b.other = b.writer
	if store != nil {
		b.other = rig.StartReady(t, site)
	}
	return b
}

func check(t *testing.T, site rig.Site) rig.Output {
	return rig.NewNode(t, site).CLI(t, "redis-cache", "postgres", "check")
}

func (b *blog) write(t *testing.T, statement string) {
	t.Helper()
	b.writer.Send(t, http.MethodPost, "/sql", statement).WantStatus(t, http.StatusOK).WantHeader(t, "Cache-Reads", "")
}

func (b *blog) wantPurged(t *testing.T, statement string, want ...string) {
	t.Helper()
	pages := slices.Sorted(maps.Keys(readSets))
	for _, page := range pages {
		b.other.Warm(t, page)
	}
	b.write(t, statement)
	purged := slices.DeleteFunc(pages, func(page string) bool { return b.other.Get(t, page).Has("hit") })
	rig.WantSame(t, statement, purged, slices.Sorted(slices.Values(want)))
}

func TestAChangePurgesOnlyWhatReadIt(t *testing.T) {
	t.Parallel()
	for name, start := range map[string]func(t *testing.T) rig.Store{
		"on a fleet":    func(t *testing.T) rig.Store { return rig.StartRedis(t) },
		"without Redis": func(*testing.T) rig.Store { return nil },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			b := startBlog(t, start(t), blogRules)
			t.Run("changes", b.testChanges)
			t.Run("a slow fill loses only to what it read", b.testSlowFills)
			t.Run("a write purges again what the feed purged before its end", b.testCopyDroppedLate)
			t.Run("a gate", b.testGate)
			t.Run("the commands", b.testCommands)
			t.Run("the headers", b.testHeaders) // last, since its DDL purges twice, and the second may come late
		})
	}
}

func (b *blog) testChanges(t *testing.T) {
	const silent, own = "/silent", "/own/2"
	// The log has no hash for a boolean, and no value of a generated column on most versions.
	anyPost := []string{silent, "/posts", "/post?bool"}
	if b.db.SQL(t, "SELECT current_setting('server_version_num')::int < 180000") == "t" {
		anyPost = append(anyPost, "/post?made")
	}
	b.wantPurged(t, "UPDATE posts SET slug = 'deux' WHERE id = 2", append(anyPost, "/post/2", "/post?slug", own)...)
	b.wantPurged(t, "INSERT INTO posts VALUES (3, 'three')", append(anyPost, "/post?slug")...)
	b.wantPurged(t, "UPDATE comments SET post = 2", silent, own, "/post/1", "/post/2")
	b.wantPurged(t, "DELETE FROM comments", silent, own, "/post/2")
	b.wantPurged(t, "INSERT INTO comments VALUES (2, NULL)", silent, own)
	b.wantPurged(t, "INSERT INTO visits VALUES (1, 1)", silent, own, "/visits")
	b.wantPurged(t, "INSERT INTO comments SELECT generate_series(100, 41000)", silent, own, "/post/1", "/post/2")
	b.wantPurged(t, "INSERT INTO comments SELECT n, n FROM generate_series(50000, 61000) n",
		silent, own, "/post/1", "/post/2")
	b.wantPurged(t, "TRUNCATE comments", silent, own, "/post/1", "/post/2")
	b.wantPurged(t, "INSERT INTO settings VALUES (1)", slices.Collect(maps.Keys(readSets))...)
}

func (b *blog) testSlowFills(t *testing.T) {
	b.write(t, "TRUNCATE comments")
	var holds []*rig.Barrier
	var fills []*rig.Pending
	for _, page := range []string{"/post/1", "/post/2"} {
		holds = append(holds, b.backend.Hold("GET "+page))
		fills = append(fills, b.other.Begin(http.MethodGet, page, nil))
		defer holds[len(holds)-1].Release()
		holds[len(holds)-1].AwaitReached(t)
	}
	b.write(t, "INSERT INTO comments VALUES (1, 1)")
	for _, hold := range holds {
		hold.Release()
	}
	fills[0].Reply(t).Want(t, "!stored")
	fills[1].Reply(t).Want(t, "stored")
}

// The backend keeps a copy of its settings, and drops that only some time after the commit.
func (b *blog) testCopyDroppedLate(t *testing.T) {
	b.other.Warm(t, "/posts")
	committed := b.backend.NewBarrier()
	defer committed.Release()
	b.backend.Handle("POST /settings", func(http.ResponseWriter, *http.Request) {
		b.db.SQL(t, "INSERT INTO settings VALUES (2)")
		committed.Wait()
		b.backend.Version.Add(1)
	})
	b.writer.WarmMemory(t, "/ready")
	write := b.writer.Begin(http.MethodPost, "/settings", nil)
	committed.AwaitReached(t)
	b.writer.GetUntil(t, "stored", "/ready") // so the writer has heard of the purge
	old := b.other.Warm(t, "/posts").Version()

	committed.Release()
	write.Reply(t)
	b.other.Get(t, "/posts").WantVersion(t, old+1)
}

func (b *blog) testGate(t *testing.T) {
	visit := func() { b.other.Get(t, "/club", "Authorization", "Bearer ann").WantStatus(t, http.StatusOK) }
	visit()
	b.write(t, "DELETE FROM members WHERE id = 2")
	b.backend.WantCallsDuring(t, "GET /member", 0, visit)
	b.write(t, "DELETE FROM members WHERE id = 1")
	b.backend.WantCallsDuring(t, "GET /member", 1, visit)
}

func (b *blog) testHeaders(t *testing.T) {
	lastWant := func() string {
		calls := b.backend.Received("GET /posts")
		return calls[len(calls)-1].Header.Get("Want-Cache-Reads")
	}
	b.write(t, "DELETE FROM posts WHERE id = 3")
	b.other.Get(t, "/posts", "Want-Cache-Reads", "mine").Want(t, "stored").WantHeader(t, "Cache-Reads", "")
	b.other.Get(t, "/posts").Want(t, "hit").WantHeader(t, "Cache-Reads", "")
	version := lastWant()
	if version == "" || version == "mine" {
		t.Errorf("the fill asked with %q", version)
	}

	b.other.Get(t, "/posts", "Want-Cache-Reads", "mine", "Cookie", "sid=1").WantHeader(t, "Cache-Reads", "")
	rig.WantEqual(t, "what a bypass asks with", lastWant(), "")

	b.backend.Handle("/trailed", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Trailer", "Cache-Reads")
		b.backend.Echo(w, r)
		w.Header().Set("Cache-Reads", "posts")
	})
	for _, what := range []string{"the trailer of a fill", "the trailer of a hit"} {
		response, err := b.other.Open(t.Context(), http.MethodGet, "/trailed", nil)
		rig.Must(t, err)
		_, _ = io.Copy(io.Discard, response.Body)
		response.Body.Close()
		rig.WantEqual(t, what, response.Trailer.Get("Cache-Reads"), "")
	}

	b.write(t, "INSERT INTO posts VALUES (3)")
	b.other.Get(t, "/posts").Want(t, "stored")
	rig.WantEqual(t, "the version after a change of rows", lastWant(), version)

	b.db.SQL(t, "CREATE VIEW latest AS SELECT * FROM posts")
	rig.Eventually(t, "a fill asks with a new version", func() bool {
		return b.other.Get(t, "/posts").Has("hit") && lastWant() != version
	})
}

func (b *blog) testCommands(t *testing.T) {
	run := func(args ...string) string {
		return b.other.CLI(t, append([]string{"redis-cache"}, args...)...).Stdout
	}
	b.other.Warm(t, "/own/2")
	b.other.Warm(t, "/post/1")
	status := run("status", "-c", b.other.ConfigPath)
	rig.WantText(t, status, "fills read everything", "tables that purge most: comments (")
	rig.WantText(t, run("explain"), "`reads * except sett*`")
	rig.WantText(t, run("why", "/post/1"), "read set")
	rig.WantText(t, run("adapter", "Django"), "cache_reads.middleware")
	rig.WantText(t, b.other.CLI(t, "redis-cache", "adapter", "rails").Stderr, `no adapter "rails"`, "django or node")

	why := run("why", "--json", "http://api.test/post/1")
	key := (&rig.Reply{Body: why}).JSON("0.keys.0").Str
	entry := run("inspect", key, "-c", b.other.ConfigPath)
	rig.WantText(t, entry, "comments:post="+hash(1)+",posts:id="+hash(1))
}

func TestASpotCheckNamesTheListedTableThatTheBackendHasACopyOf(t *testing.T) {
	t.Parallel()
	b := startBlog(t, rig.StartRedis(t), "ttl 1h\npurge_on reads *\nroute /*")
	b.other.Get(t, "/posts").Want(t, "stored")
	b.backend.Version.Add(1)
	b.write(t, "INSERT INTO settings VALUES (1)")
	b.other.AwaitVersion(t, b.backend.Version.Load(), "/posts")
	rig.WantText(t, b.other.CLI(t, "redis-cache", "status", "-c", b.other.ConfigPath).Stdout, "`except settings`")
}

func TestAListedNameWithoutASchemaDoesNotMatchTheSchema(t *testing.T) {
	t.Parallel()
	b := startBlog(t, nil, "ttl 1h\nverify off\npurge_on reads p* public.comm*\nroute /*")
	b.other.Warm(t, "/post/1")
	b.write(t, "INSERT INTO posts VALUES (3); INSERT INTO comments VALUES (3, 3)")
	b.other.Get(t, "/post/1").Want(t, "hit")
	b.write(t, "INSERT INTO settings VALUES (1)")
	b.other.Get(t, "/post/1").Want(t, "!hit")
}

func TestStatusCountsThePurgesByReadSets(t *testing.T) {
	t.Parallel()
	b := startBlog(t, nil, "ttl 1h\nverify off\npurge_on reads *\nroute /*")
	b.writer.Warm(t, "/posts")
	for range 6 {
		b.write(t, "UPDATE posts SET public = NOT public WHERE id = 1")
		b.writer.Get(t, "/posts").Want(t, "stored")
	}
	status := b.writer.CLI(t, "redis-cache", "status", "-c", b.writer.ConfigPath).Stdout
	rig.WantText(t, status, "read sets (6)", "refills 6 after a purge")
}

func TestRedisKeepsNothingOfRowsThatNoEntryRead(t *testing.T) {
	t.Parallel()
	redis := rig.StartRedis(t)
	b := startBlog(t, redis, blogRules)
	b.other.Warm(t, "/post/1")
	logged := func() int64 { return redis.Client.ZCard(t.Context(), "cache:{all}").Val() }
	b.write(t, "INSERT INTO members VALUES (3)")
	keys, names := len(redis.Keys(t, "*reads*")), logged()
	b.write(t, "INSERT INTO members SELECT generate_series(100, 2000)")
	rig.WantEqual(t, "marks", len(redis.Keys(t, "*reads*")), keys)
	rig.WantEqual(t, "names in the group log", logged(), names)
	b.other.Get(t, "/post/1").Want(t, "hit")
}
