package postgres

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
)

// leastRights is the ACL that the manual gives for caching and purging alone.
func leastRights(t *testing.T) string {
	page, err := os.ReadFile(filepath.Join(rig.Root(), "docs", "production.md"))
	rig.Must(t, err)
	return regexp.MustCompile("~cache:[^`]+").FindString(string(page))
}

// connectRedis returns a connection that a store keeps in use, as in a node.
func connectRedis(t *testing.T, address redisconn.Address) *redisconn.Conn {
	conn, err := redisconn.New(address, "cache:", telemetry.New())
	rig.Must(t, err)
	store := redistore.New(conn)
	store.Configure(1<<20, rig.Patience)
	t.Cleanup(func() { store.Close() })
	return conn
}

func standalone(url string) redisconn.Address {
	return redisconn.Address{Mode: redisconn.Standalone, URL: url}
}

func joinFleet(t *testing.T, url string, redis redisconn.Address, sink *recorder) *testNode {
	t.Helper()
	n := newNode(t, patient(t, url), connectRedis(t, redis), sink)
	n.awaitServing(t)
	return n
}

func TestFleet(t *testing.T) {
	t.Parallel()
	onDatabases(t, rig.StartPostgres(t), map[string]func(*testing.T, *rig.Postgres){
		"one server": func(t *testing.T, db *rig.Postgres) {
			testOneReaderForAll(t, db, standalone(rig.StartRedis(t).AddUser(t, "cache", leastRights(t)).URL))
		},
		"sentinel": func(t *testing.T, db *rig.Postgres) {
			testOneReaderForAll(t, db, redisconn.Address{Mode: redisconn.Sentinel, URL: rig.StartSentinel(t).URL()})
		},
		"cluster": func(t *testing.T, db *rig.Postgres) {
			testOneReaderForAll(t, db, redisconn.Address{Mode: redisconn.Cluster, URL: rig.StartCluster(t).URL()})
		},
		"reader cut off from postgres": testReaderCutOffFromPostgres,
		"reader cut off from redis":    testReaderCutOffFromRedis,
		"different rules":              testDifferentRules,
		"another redis database":       testAnotherRedisDatabase,
	})
}

func testOneReaderForAll(t *testing.T, db *rig.Postgres, redis redisconn.Address) {
	db.SQL(t, products+publishAll)
	reader := joinFleet(t, db.URL(), redis, needing("products id", "absent"))
	other := joinFleet(t, db.URL(), redis, needing("products id", "absent"))
	rig.WantEqual(t, "slots", strings.Count(slots(t, db), "|t"), 1)
	rig.WantEqual(t, "the reader that the other node names", other.Status().Reader, reader.node)
	rig.WantEqual(t, "the other node serves an unpublished table", other.serves("absent"), false)
	rig.WantText(t, other.logged(), "tables:[absent]")

	var writers sync.WaitGroup
	for id := 3; id < 11; id++ {
		writers.Go(func() {
			_, err := db.TrySQL(fmt.Sprintf("SET synchronous_commit = off; INSERT INTO products VALUES (%d)", id))
			if err == nil {
				err = other.Await(t.Context())
			}
			if err != nil || !reader.sink.has(fmt.Sprint("insert public.products ", id)) {
				t.Errorf("the write of %d was not purged at its barrier: %v", id, err)
			}
		})
	}
	writers.Wait()
	other.wantPurged(t)

	reader.Close()
	other.awaitReading(t)
	other.wantPurged(t, purgedAll)
}

func (r *recorder) has(purge string) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Contains(r.purged, purge)
}

func (n *testNode) awaitReading(t *testing.T) {
	t.Helper()
	rig.Eventually(t, "the node takes over", func() bool { return n.Status().Reader == n.node })
}

func testReaderCutOffFromPostgres(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	redis := rig.StartRedis(t)
	link := rig.StartLink(t, db.Addr)
	first := joinFleet(t, db.URLVia(link.Addr), standalone(redis.URL()), needing("products id"))
	second := joinFleet(t, db.URL(), standalone(redis.URL()), needing("products id"))
	link.Stall()
	second.awaitReading(t)
	second.wantPurged(t, purgedAll)

	first.awaitServing(t)
	db.SQL(t, "DELETE FROM products WHERE id = 1")
	rig.Must(t, first.Await(t.Context()))
	rig.WantSame(t, "purged", second.sink.take(), []string{"delete public.products 1"})
	for _, key := range redis.Keys(t, "*postgres*") {
		rig.WantEqual(t, key+" expires", redis.Client.PTTL(t.Context(), key).Val() > 0, true)
	}
}

func testReaderCutOffFromRedis(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	redis := rig.StartRedis(t)
	link := rig.StartLink(t, redis.Addr)
	first := joinFleet(t, db.URL(), standalone("redis://"+link.Addr), needing("products id"))
	second := joinFleet(t, db.URL(), standalone(redis.URL()), needing("products id"))
	link.Cut()
	second.awaitReading(t)
	second.wantPurged(t, purgedAll)
	first.awaitDown(t)
	rig.Eventually(t, "one slot is left", func() bool { return strings.Count(slots(t, db), "|t") == 1 })

	link.Restore()
	first.awaitServing(t)
	rig.WantEqual(t, "the reader", first.Status().Reader, second.node)
}

// In a rolling deploy, a reader with the old rules cannot purge for a node with the new ones.
func testDifferentRules(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	redis := standalone(rig.StartRedis(t).URL())
	old := joinFleet(t, db.URL(), redis, needing("products id"))
	updated := joinFleet(t, db.URL(), redis, needing("products price"))
	db.SQL(t, "INSERT INTO products VALUES (3, 30)")
	old.wantPurged(t, purgedAll, "insert public.products 3")
	updated.wantPurged(t, purgedAll, "insert public.products 30")

	old.Configure(old.settings, needing("products price"))
	rig.Eventually(t, "one node reads for both", func() bool { return old.Status().Reader == updated.node })
	rig.Eventually(t, "one slot is left", func() bool { return strings.Count(slots(t, db), "|t") == 1 })
}

func testAnotherRedisDatabase(t *testing.T, db *rig.Postgres) {
	db.SQL(t, products+publishAll)
	server := "redis://" + rig.StartRedis(t).Addr
	live := joinFleet(t, db.URL(), standalone(server+"/0"), needing("products id"))
	staging := joinFleet(t, db.URL(), standalone(server+"/1"), needing("products id"))
	rig.WantEqual(t, "one fleet heeds the other's reader",
		live.rules.Load().ruleSet == staging.rules.Load().ruleSet, false)
}
