package main

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	feedSchema = `CREATE TABLE items (id int PRIMARY KEY, version int);
		INSERT INTO items SELECT generate_series(0, 999), 0;
		CREATE PUBLICATION redis_cache FOR ALL TABLES`
	raiseItem  = "UPDATE items SET version = version + 1 WHERE id = $1"
	tableRoute = "ttl 1h\nroute /items/:id {\npurge_on table items id={row.id}\n}"
)

// startDatabase syncs to disk, as a real one does.
func (b *bench) startDatabase() *rig.Postgres {
	db := rig.StartPostgres(b, "fsync=on", "shared_buffers=128MB")
	db.SQL(b, feedSchema)
	return db
}

func (b *bench) connect(db *rig.Postgres) *pgx.Conn {
	conn, err := pgx.Connect(context.Background(), db.SuperuserURL())
	rig.Must(b, err)
	b.Cleanup(func() { _ = conn.Close(context.Background()) })
	return conn
}

var memoryHitWithFeed = &contender{"memory-hit-feed", func(b *bench) *target {
	site := rig.Site{Options: b.startDatabase().Option(), Directive: tableRoute}
	t := b.cache(site, b.startOrigin(productJSON(smallBody)), items(0, keyCount, 1), fromMemory)
	t.client.WarmMemory(b, itemPath(0))
	return t
}}

func measureFeed(b *bench) {
	db := b.startDatabase()
	redis := rig.StartRedis(b)
	nodes := b.startFleet(rig.Site{Options: db.Option(), Directive: tableRoute}, redis, 3)
	b.changeLatency(db, redis, nodes)
	b.keepingUp(db, nodes)
	b.largeTransaction(db, nodes)
}

// measureBarrier compares writes that commit a row, through a node with a table rule and one with a rule on the write.
func measureBarrier(b *bench) {
	b.barrierCost("The barrier", b.startDatabase())
}

// barrierCost returns the node with the table rule.
func (b *bench) barrierCost(measure string, db *rig.Postgres) *rig.Node {
	conn := b.connect(db)
	backend := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			return
		}
		if _, err := conn.Exec(r.Context(), raiseItem, 1); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	}))
	b.Cleanup(backend.Close)
	o := &origin{addr: backend.Listener.Addr().String()}
	plain := b.startNode(rig.Site{Directive: itemRoute}, rig.StartRedis(b), o)
	fed := b.startNode(rig.Site{Options: db.Option(), Directive: tableRoute}, rig.StartRedis(b), o)
	fed.WarmMemory(b, itemPath(1))
	took := b.writeTimes("/raise", plain, fed)
	b.report(measure, "%s added to a write of %s, median; %.2f x",
		millis(took[1]-took[0]), millis(took[0]), took[1].Seconds()/took[0].Seconds())
	return fed
}

// changeLatency lasts from a commit's return until the other nodes have confirmed the reader's purge.
// To poll them with reads instead would take the cores from what is timed.
func (b *bench) changeLatency(db *rig.Postgres, redis *rig.Redis, nodes []*rig.Node) {
	conn := b.connect(db)
	toNodes := redis.Client.PSubscribe(context.Background(), "cache:{node:*}")
	defer toNodes.Close()
	messages := toNodes.Channel()
	var latencies []time.Duration
	for id := range latencySamples {
		variant := func(node int) string { return fmt.Sprint(itemPath(id), "?node=", node) }
		for i, node := range nodes {
			node.WarmMemory(b, variant(i))
		}
		for len(messages) > 0 {
			<-messages
		}
		_, err := conn.Exec(context.Background(), raiseItem, id)
		rig.Must(b, err)
		committed := time.Now()
		for waiting := len(nodes) - 1; waiting > 0; {
			if message := <-messages; strings.HasPrefix(message.Payload, "confirmed ") {
				waiting--
			}
			if time.Since(committed) > rig.Patience { // heartbeats keep the messages coming
				b.Fatal("a change was not confirmed")
			}
		}
		latencies = append(latencies, time.Since(committed))
		for i, node := range nodes {
			node.Get(b, variant(i)).Want(b, "!hit")
		}
	}
	b.report("A change, until each of 3 nodes has purged it", "%s, median", millis(median(latencies)))
}

// keepingUp has pgbench commit single rows as fast as it can.
func (b *bench) keepingUp(db *rig.Postgres, nodes []*rig.Node) {
	out, lag, caughtUp := b.lagDuring(b.pgbench(db, 0, keyCount-1, "-c8", "-T10"), nodes[0])
	b.report("Single-row commits of `pgbench`", "%s/s; the feed's lag at most %.2f s, and it caught up in %s",
		find(`tps = (\d+)`, out), lag, millis(caughtUp))
}

// lagDuring runs a load. It returns its output, the feed's largest lag in seconds, and how long the feed then needed.
func (b *bench) lagDuring(load *exec.Cmd, node *rig.Node) (out []byte, lag float64, caughtUp time.Duration) {
	var err error
	watch(func() { out, err = load.CombinedOutput() }, func() {
		lag = max(lag, b.feedStatus(node).Get("lag_seconds").Float())
	})
	rig.Must(b, err)
	ended := time.Now()
	b.awaitFeed(node)
	return out, lag, time.Since(ended)
}

// awaitFeed sends a write, whose barrier waits for each commit so far.
func (b *bench) awaitFeed(node *rig.Node) { node.Send(b, http.MethodPut, "/barrier", nil) }

// pgbench is a command that commits updates of single items, in a range of ids.
func (b *bench) pgbench(db *rig.Postgres, firstID, lastID int, options ...string) *exec.Cmd {
	script := filepath.Join(b.TempDir(), "raise.sql")
	const commands = "\\set id random(%d, %d)\nUPDATE items SET version = version + 1 WHERE id = :id;\n"
	rig.Must(b, os.WriteFile(script, fmt.Appendf(nil, commands, firstID, lastID), 0o600))
	return exec.Command(rig.PostgresProgram(b, "pgbench"), append(options, "-n", "-f", script, db.SuperuserURL())...)
}

func (b *bench) largeTransaction(db *rig.Postgres, nodes []*rig.Node) {
	reader := nodes[slices.IndexFunc(nodes, func(n *rig.Node) bool { return b.feedStatus(n).Get("is_reader").Bool() })]
	inserts := func() int64 { return b.feedStatus(reader).Get(`changes.public\.items.insert`).Int() }
	before := b.residentKiB(reader.PID())
	peak := before
	db.SQL(b, "INSERT INTO items SELECT generate_series(1000, 1000999), 0")
	committed := time.Now()
	rig.Eventually(b, "the transaction is read", func() bool {
		peak = max(peak, b.residentKiB(reader.PID()))
		return inserts() == 1_000_000
	})
	b.report("A transaction of a million rows", "the reader grew by %d MiB resident, and took %.1f s",
		(peak-before)>>10, time.Since(committed).Seconds())
}

func (b *bench) feedStatus(node *rig.Node) gjson.Result {
	return node.Admin.Get(b, "/redis-cache/status").JSON("feed")
}

// watch samples ten times a second until the work is done.
func watch(work, sample func()) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		work()
	}()
	for {
		select {
		case <-done:
			return
		case <-time.After(100 * time.Millisecond):
			sample()
		}
	}
}
