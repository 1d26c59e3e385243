package postgres

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const schema = `
	CREATE TABLE products (id int PRIMARY KEY, price int);
	CREATE TABLE reviews (id serial PRIMARY KEY, product_id int);
	CREATE TABLE tokens (id int PRIMARY KEY, used int);
	CREATE TABLE audit (id serial PRIMARY KEY);
	INSERT INTO products VALUES (1, 10), (2, 20);
	INSERT INTO tokens VALUES (1, 0);`

const shopRules = `
	ttl 1h
	purge_on table *
	harmless table audit
	harmless update tokens
	route /products/:id {
		purge_on table products id={row.id}
		purge_on table reviews id={row.product_id}
	}
	route /news
	route /static {
		purge_on off
	}`

const (
	first  = "/products/1"
	second = "/products/2"
	news   = "/news"
	static = "/static"

	listSlots = "SELECT slot_name, temporary FROM pg_replication_slots"
)

var reads = []string{first, second, news, static}

// shop is two nodes in front of a backend whose POST /sql runs its body as a statement.
type shop struct {
	db     *rig.Postgres
	site   rig.Site
	reader *rig.Node
	other  *rig.Node
}

func startShop(t *testing.T) *shop {
	s := &shop{db: rig.StartPostgres(t, "wal_writer_delay=10s")}
	s.db.SQL(t, schema+"CREATE PUBLICATION redis_cache FOR ALL TABLES")
	s.site = rig.Site{Options: s.db.Option() + " {\nmax_lag 30s\n}", Directive: shopRules}.Using(t, rig.StartRedis(t))
	runStatementsOn(s.site, s.db)
	s.reader = rig.StartNode(t, s.site)
	s.reader.Warm(t, first)
	s.other = rig.StartNode(t, s.site)
	return s
}

func runStatementsOn(site rig.Site, db *rig.Postgres) {
	site.Backend.Handle("POST /sql", func(w http.ResponseWriter, r *http.Request) {
		statement, _ := io.ReadAll(r.Body) // already in memory
		if _, err := db.TrySQL("SET synchronous_commit = off; " + string(statement)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
}

// wantPurged checks which reads a node no longer holds once an act has returned.
func wantPurged(t *testing.T, node *rig.Node, act func(), want ...string) {
	t.Helper()
	rig.WantSame(t, "purged", purgedBy(t, node, reads, act), want)
}

func purgedBy(t *testing.T, node *rig.Node, targets []string, act func()) (purged []string) {
	t.Helper()
	for _, target := range targets {
		node.Warm(t, target)
	}
	act()
	for _, target := range targets {
		if !node.Get(t, target).Has("hit") {
			purged = append(purged, target)
		}
	}
	return purged
}

func write(t *testing.T, node *rig.Node, statement string) func() {
	return func() { node.Send(t, http.MethodPost, "/sql", statement).WantStatus(t, http.StatusOK) }
}

// The steps run in order, since the last ones take the fleet apart.
func TestAFleetFollowsTheDatabase(t *testing.T) {
	t.Parallel()
	s := startShop(t)
	t.Run("each node reads the writes of each", s.readYourWrites)
	t.Run("a change behind the cache's back purges", s.outsideChange)
	t.Run("status and metrics show the feed", s.status)
	t.Run("a reload keeps the feed", s.reload)
	t.Run("another node takes over from a paused reader", s.takeover)
	t.Run("only routes with table rules bypass without the database", s.outage)
	for _, node := range []*rig.Node{s.reader, s.other} {
		said := node.Log() + node.Admin.Get(t, "/redis-cache/status").Body + node.Admin.Get(t, "/metrics").Body
		rig.WantEqual(t, "the password shows", strings.Contains(said, rig.PostgresPassword), false)
	}
}

func (s *shop) readYourWrites(t *testing.T) {
	writer, witness := s.reader, s.other
	witness.Warm(t, first)
	for _, step := range []struct {
		statement string
		want      []string
	}{
		{"UPDATE products SET price = 11 WHERE id = 1", []string{first, news}},
		{"INSERT INTO reviews (product_id) VALUES (2)", []string{second, news}},
		{"UPDATE reviews SET product_id = 2", []string{first, second, news}},
		{"INSERT INTO reviews (product_id) VALUES (NULL)", []string{first, second, news}},
		{"INSERT INTO audit DEFAULT VALUES; UPDATE tokens SET used = 1", nil},
		{"DELETE FROM tokens", []string{first, second, news}},
		{"INSERT INTO products SELECT generate_series(100, 30000)", []string{first, second, news}},
	} {
		t.Log(step.statement)
		wantPurged(t, witness, write(t, writer, step.statement), step.want...)
		writer, witness = witness, writer
	}
	rig.WantEqual(t, "temporary slots", strings.Count(s.db.SQL(t, listSlots), "|t"), 1)
}

func (s *shop) outsideChange(t *testing.T) {
	s.other.Warm(t, second)
	version := s.site.Backend.Version.Add(1)
	s.db.SQL(t, "UPDATE products SET price = 21 WHERE id = 2")
	s.other.AwaitVersion(t, version, second)
	write(t, s.other, "SELECT 1")() // so that no part of that purge falls into the next step
}

func (s *shop) status(t *testing.T) {
	rig.WantEqual(t, "the reader's gauge", s.reader.Metric(t, "feed_reader"), 1)
	rig.WantEqual(t, "the other's gauge", s.other.Metric(t, "feed_reader"), 0)
	rig.WantEqual(t, "up", s.other.Metric(t, "feed_up"), 1)
	deletes := `feed_changes_total{operation="delete",table="public.tokens"}`
	rig.WantEqual(t, "deletes", s.reader.Metric(t, deletes), 1)
	rig.WantText(t, s.reader.CLI(t, "redis-cache", "status", "--config", s.reader.ConfigPath).Stdout,
		"postgres feed: ok", "reader: this node", "changes to public.tokens: 1 update, 1 delete")
}

func (s *shop) reload(t *testing.T) {
	slots := s.db.SQL(t, listSlots)
	site := s.site
	site.Directive += "\nroute /about {\npurge_on off\n}"
	wantPurged(t, s.reader, func() { s.reader.Reload(t, site) })
	wantPurged(t, s.reader, write(t, s.other, "UPDATE products SET price = 12 WHERE id = 1"), first, news)
	rig.WantEqual(t, "the slots", s.db.SQL(t, listSlots), slots)
}

func (s *shop) takeover(t *testing.T) {
	s.other.Warm(t, first)
	s.reader.Pause()
	version := s.site.Backend.Version.Add(1)
	s.db.SQL(t, "UPDATE products SET price = 13 WHERE id = 1")
	s.other.AwaitVersion(t, version, first)
	rig.WantEqual(t, "gaps", s.other.Metric(t, "feed_gaps_total"), 1)

	s.reader.Resume()
	s.reader.AwaitMetric(t, "feed_reader", 0)
	s.reader.Warm(t, first).WantVersion(t, version)
}

func (s *shop) outage(t *testing.T) {
	s.other.Warm(t, first)
	s.other.Warm(t, static)
	s.db.Crash()
	version := s.site.Backend.Version.Add(1)
	s.other.GetUntil(t, "detail=feed-down", first).WantVersion(t, version)
	s.other.Get(t, static).Want(t, "hit")

	s.other.Send(t, http.MethodPost, "/anything", nil)
	rig.WantEqual(t, "barriers that did not wait", s.other.Metric(t, `feed_barriers_total{result="down"}`), 1)

	s.db.Restart(t)
	s.other.Warm(t, first).WantVersion(t, version)
}
