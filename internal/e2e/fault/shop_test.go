package fault

import (
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"path"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	shopItems = 6 // the even ones are written through Caddy, and the odd ones past it
	// Two further items are raised only once before each fault, so that no later change makes up for a missing purge.
	standbyItem = shopItems     // is read from a standby that lags
	viewItem    = shopItems + 1 // is a constant in a view, which only DDL raises
	allItems    = shopItems + 2

	maxLag = 2 * time.Second

	shopSchema = `CREATE TABLE items (id int PRIMARY KEY, version bigint);
		INSERT INTO items SELECT generate_series(0, %d), 0;
		CREATE VIEW edition AS SELECT 0::bigint AS version;
		GRANT pg_read_all_stats TO cache;
		CREATE PUBLICATION redis_cache FOR ALL TABLES`
	shopRoutes = `ttl 1h
		purge_on table *
		route /items/:id {
			purge_on table items id={row.id}
		}
		route /all/:id`
)

// A shop is three nodes before a backend on Postgres, and clients that check each read.
// No rule names its writes.
type shop struct {
	t       *testing.T
	db      *rig.Postgres
	link    *rig.Link // the nodes' way to the database
	pool    *pgxpool.Pool
	standby *pgxpool.Pool
	site    rig.Site
	nodes   []*rig.Node

	// writing is held by each write, so that a crash need lose no commit.
	writing sync.RWMutex

	mu      sync.Mutex
	commits [allItems][]commit
	reads   int
	hits    int
	stale   []string
}

// A commit must show in each read that begins after it is due.
type commit struct {
	version int64
	due     time.Time
}

func startShop(t *testing.T, binary string) *shop {
	// The log is then written up to 600 ms after a commit, which only the barrier makes up for.
	s := &shop{t: t, db: rig.StartPostgres(t, "synchronous_commit=off")}
	s.db.SQL(t, fmt.Sprintf(shopSchema, standbyItem))
	s.link = rig.StartLink(t, s.db.Addr)
	s.pool = openPool(t, s.db)
	s.standby = openPool(t, s.db.StartStandby(t, "recovery_min_apply_delay=1s", "wal_retrieve_retry_interval=100ms"))
	backend := httptest.NewServer(s)
	t.Cleanup(backend.Close)
	s.site = rig.Site{
		Store:     rig.StartRedis(t),
		Options:   fmt.Sprintf("%spostgres %s {\nmax_lag %s\n}", rig.LongTimeout, s.db.URLVia(s.link.Addr), maxLag),
		Before:    "reverse_proxy " + backend.Listener.Addr().String(),
		Directive: shopRoutes,
	}
	for range 3 {
		s.nodes = append(s.nodes, rig.StartBinary(t, binary, s.site))
	}
	return s
}

func openPool(t *testing.T, db *rig.Postgres) *pgxpool.Pool {
	pool, err := pgxpool.New(t.Context(), db.SuperuserURL())
	rig.Must(t, err)
	t.Cleanup(pool.Close)
	return pool
}

// ServeHTTP answers with an item's version, which a POST first raises.
func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	id, _ := strconv.Atoi(path.Base(r.URL.Path))
	var version int64
	var err error
	if r.Method == http.MethodPost {
		version, err = s.raise(id)
	} else {
		version, err = s.version(r.Context(), id)
	}
	if err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintf(w, `{"v":%d}`, version)
}

func (s *shop) version(ctx context.Context, id int) (version int64, err error) {
	const query = "SELECT version FROM items WHERE id = $1"
	switch id {
	case viewItem:
		err = s.pool.QueryRow(ctx, "SELECT version FROM edition").Scan(&version)
	case standbyItem:
		err = s.standby.QueryRow(ctx, query, id).Scan(&version)
	default:
		err = s.pool.QueryRow(ctx, query, id).Scan(&version)
	}
	return version, err
}

// migrate gives the view a version.
func (s *shop) migrate(version int) {
	s.db.SQL(s.t, fmt.Sprintf("CREATE OR REPLACE VIEW edition AS SELECT %d::bigint AS version", version))
	s.note(viewItem, commit{version: int64(version), due: time.Now().Add(maxLag)})
}

// watchStandby makes a version due max_lag after the standby has begun to show it.
func (s *shop) watchStandby(ctx context.Context) {
	if version, err := s.version(ctx, standbyItem); err == nil {
		s.note(standbyItem, commit{version: version, due: time.Now().Add(maxLag)})
	}
}

func (s *shop) raise(id int) (version int64, err error) {
	const update = "UPDATE items SET version = version + 1 WHERE id = $1 RETURNING version"
	s.writing.RLock()
	defer s.writing.RUnlock()
	err = s.pool.QueryRow(context.Background(), update, id).Scan(&version)
	return version, err
}

// startClients runs readers and writers until stop.
func (s *shop) startClients() (stop func()) {
	ctx, cancel := context.WithCancel(s.t.Context())
	var running sync.WaitGroup
	var clients uint64
	repeat := func(pause time.Duration, step func(*rand.Rand)) {
		clients++
		random := rand.New(rand.NewPCG(*seed, clients))
		running.Go(func() {
			for ctx.Err() == nil {
				step(random)
				time.Sleep(pause)
			}
		})
	}
	for _, node := range s.nodes {
		client := node.Client
		repeat(shortPause, func(random *rand.Rand) { s.read(ctx, client, random) })
		repeat(20*shortPause, func(random *rand.Rand) { s.writeThrough(ctx, client, 2*random.IntN(shopItems/2)) })
	}
	repeat(20*shortPause, func(random *rand.Rand) { s.writePast(1 + 2*random.IntN(shopItems/2)) })
	repeat(20*shortPause, func(*rand.Rand) { s.watchStandby(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	s.t.Cleanup(stop)
	return stop
}

func (s *shop) writeThrough(ctx context.Context, client rig.Client, id int) {
	reply, err := client.Try(ctx, http.MethodPost, fmt.Sprint("/raise/", id), nil)
	if err == nil && reply.Status == http.StatusOK {
		s.note(id, commit{version: reply.Version(), due: time.Now()})
	}
}

func (s *shop) writePast(id int) {
	if version, err := s.raise(id); err == nil {
		s.note(id, commit{version: version, due: time.Now().Add(maxLag)})
	}
}

func (s *shop) note(id int, c commit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.commits[id] = append(s.commits[id], c)
}

func (s *shop) read(ctx context.Context, client rig.Client, random *rand.Rand) {
	id := random.IntN(allItems)
	target := []string{"/items/", "/items/", "/all/"}[random.IntN(3)] + strconv.Itoa(id)
	began := time.Now()
	reply, err := client.Try(ctx, http.MethodGet, target, nil)
	if err != nil || reply.Status != http.StatusOK {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.reads++
	if reply.Has("hit") {
		s.hits++
	}
	for _, c := range s.commits[id] {
		if c.version > reply.Version() && c.due.Before(began) {
			late := fmt.Sprintf("%s, %s after version %d was due", reply, began.Sub(c.due), c.version)
			s.stale = append(s.stale, late)
			return
		}
	}
}

func (s *shop) staleReads() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.stale)
}

// awaitHits waits until each node serves from the cache again.
func (s *shop) awaitHits() {
	for _, node := range s.nodes {
		node.Warm(s.t, "/items/1")
	}
}

// reader is the node that reads the database's log.
func (s *shop) reader() (found *rig.Node) {
	rig.Eventually(s.t, "some node reads the log", func() bool {
		for _, node := range s.nodes {
			if node.Admin.Get(s.t, "/redis-cache/status", "Connection", "close").JSON("feed.is_reader").Bool() {
				found = node
			}
		}
		return found != nil
	})
	return found
}
