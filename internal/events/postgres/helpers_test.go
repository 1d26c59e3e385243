package postgres

import (
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/jackc/pgx/v5/pgconn"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	products   = "CREATE TABLE products (id int PRIMARY KEY, price int); INSERT INTO products VALUES (1, 10), (2, 20);"
	publishAll = "CREATE PUBLICATION redis_cache FOR ALL TABLES;"

	purgedAll = "all"
)

// recorder is a Sink that notes each purge as text, such as "update public.products 1 > 2".
type recorder struct {
	needs catalog.Needs
	fails atomic.Bool

	mu     sync.Mutex
	purged []string
}

// needing makes a recorder for rules such as "products id price": a table, and the columns that are read of it.
func needing(rules ...string) *recorder {
	r := &recorder{needs: catalog.Needs{Tables: map[string][]string{}}}
	for _, rule := range rules {
		words := strings.Fields(rule)
		r.needs.Tables[words[0]] = words[1:]
	}
	return r
}

func (r *recorder) Needs() catalog.Needs { return r.needs }
func (r *recorder) Fingerprint() string  { return fmt.Sprint(r.needs) }
func (r *recorder) NewBatch() Batch      { return &recordedBatch{recorder: r} }
func (r *recorder) PurgeAll() error      { return r.note(purgedAll) }

func (r *recorder) purge(batch Batch) error { return purge(r, batch) }

func (r *recorder) note(purges ...string) error {
	if r.fails.Load() {
		return redisconn.ErrDown
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.purged = append(r.purged, purges...)
	return nil
}

// take returns what was purged since the last call. A batch that was purged again counts once.
func (r *recorder) take() (purged []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, purge := range r.purged {
		if !slices.Contains(purged, purge) {
			purged = append(purged, purge)
		}
	}
	r.purged = nil
	return purged
}

type recordedBatch struct {
	*recorder
	changes []string
}

func (b *recordedBatch) Add(change *Change) {
	for name, columns := range b.needs.Tables {
		if !slices.Contains(change.Names(), name) {
			continue
		}
		var rows []string
		for _, row := range change.Rows {
			rows = append(rows, spellRow(row, columns))
		}
		b.changes = append(b.changes, fmt.Sprint(change.Operation, " ", change.Table, " ", strings.Join(rows, " > ")))
	}
}

func (b *recordedBatch) Merge(other Batch) {
	b.changes = append(b.changes, other.(*recordedBatch).changes...)
}

func (b *recordedBatch) Purge() error { return b.note(b.changes...) }

func spellRow(row Row, columns []string) string {
	var values []string
	for _, column := range columns {
		var elements []string
		for _, element := range row.Value(column).Elements() {
			elements = append(elements, spellValue(element))
		}
		values = append(values, strings.Join(elements, "|"))
	}
	return strings.Join(values, ",")
}

func spellValue(value keys.Value) string {
	switch value.State {
	case keys.Null:
		return "NULL"
	case keys.Unknown, keys.Composite:
		return "?"
	default:
		return fmt.Sprintf("%.40s", value.Text)
	}
}

// testNode is a Feed, with what it has purged and logged.
type testNode struct {
	*Feed
	sink *recorder
	logs *observer.ObservedLogs
}

// patient are settings under which a busy machine does not make the feed late.
func patient(t testing.TB, url string) Settings {
	settings, err := (&Config{URL: url, MaxLag: caddy.Duration(rig.Patience)}).Settings(conf.FromEnvironment)
	rig.Must(t, err)
	return settings
}

func newNode(t testing.TB, settings Settings, conn *redisconn.Conn, sink *recorder) *testNode {
	core, logs := observer.New(zap.InfoLevel)
	report := telemetry.New()
	report.SetLogger(zap.New(core))
	feed, err := New(settings, conn, report)
	rig.Must(t, err)
	t.Cleanup(func() {
		feed.Close()
		if t.Failed() {
			t.Log(feed.node, feed.Status(), spellLogs(logs))
		}
	})
	feed.Configure(settings, sink)
	return &testNode{Feed: feed, sink: sink, logs: logs}
}

// startReader starts a single node, and waits until it has purged for the gap of its start.
func startReader(t testing.TB, url string, sink *recorder) *testNode {
	t.Helper()
	n := newNode(t, patient(t, url), nil, sink)
	n.awaitServing(t)
	n.wantPurged(t, purgedAll)
	return n
}

func (n *testNode) serves(tables ...string) bool { return n.Serves(time.Now(), tables) }

func (n *testNode) awaitServing(t testing.TB, tables ...string) {
	t.Helper()
	rig.Eventually(t, "the feed serves", func() bool { return n.serves(tables...) })
}

func (n *testNode) awaitDown(t testing.TB, tables ...string) {
	t.Helper()
	rig.Eventually(t, "the feed stops serving", func() bool { return !n.serves(tables...) })
}

// wantPurged passes a barrier, and checks what was purged since the last check.
func (n *testNode) wantPurged(t testing.TB, want ...string) {
	t.Helper()
	rig.Must(t, n.Await(t.Context()))
	rig.WantSame(t, "purged", n.sink.take(), want)
}

func (n *testNode) logged() string { return spellLogs(n.logs) }

func spellLogs(logs *observer.ObservedLogs) string {
	var text strings.Builder
	for _, entry := range logs.All() {
		fmt.Fprintln(&text, entry.Message, entry.ContextMap())
	}
	return text.String()
}

// onDatabases runs tests one by one on one server, each in a database of its own.
func onDatabases(t *testing.T, server *rig.Postgres, tests map[string]func(*testing.T, *rig.Postgres)) {
	for name, test := range tests {
		t.Run(name, func(t *testing.T) { test(t, server.NewDatabase(t, strings.ReplaceAll(name, " ", "_"))) })
	}
}

// begin leaves a transaction open.
func begin(t *testing.T, db *rig.Postgres, statement string) (commit func()) {
	conn, err := pgconn.Connect(t.Context(), db.SuperuserURL())
	rig.Must(t, err)
	t.Cleanup(func() { hangUp(conn) })
	rig.Must(t, conn.Exec(t.Context(), "BEGIN; "+statement).Close())
	return func() { rig.Must(t, conn.Exec(t.Context(), "COMMIT").Close()) }
}

func slots(t testing.TB, db *rig.Postgres) string {
	return db.SQL(t, "SELECT slot_name, temporary FROM pg_replication_slots WHERE database = current_database()")
}
