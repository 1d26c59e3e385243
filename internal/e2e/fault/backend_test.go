package fault

import (
	"cmp"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// backend holds the versions. It never answers 5xx, so any that a client sees is the cache's.
type backend struct {
	addr       string
	operations map[string]*operation

	mu       sync.Mutex
	versions map[string]int
	random   *rand.Rand
}

func startBackend(t *testing.T, a *api, random *rand.Rand) *backend {
	b := &backend{operations: map[string]*operation{}, versions: map[string]int{}, random: random}
	for _, o := range slices.Concat(a.reads, a.writes) {
		b.operations[o.identity()] = o
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", b.serveOperation)
	mux.HandleFunc("/internal/accounts/{id}", b.serveStanding)
	mux.Handle("/internal/classes/{id}", rig.Respond(http.StatusOK, "{}"))
	mux.Handle("/probes/{id}", rig.Respond(http.StatusOK, "{}"))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	b.addr = server.Listener.Addr().String()
	return b
}

func (b *backend) serveOperation(w http.ResponseWriter, r *http.Request) {
	o := b.operations[identity(r.Method, r.URL.RequestURI(), cmp.Or(r.Header.Get("Cookie"), r.Header.Get("Authorization")))]
	switch {
	case o == nil:
		http.NotFound(w, r)
	case o.method == http.MethodGet:
		rig.Respond(http.StatusOK, b.slowRead(o.rows), o.answerHeader...)(w, r)
	default:
		row := o.rows[0]
		row.Version = b.raise(row.Topic)
		rig.Respond(http.StatusOK, row, o.answerHeader...)(w, r)
	}
}

func (b *backend) serveStanding(w http.ResponseWriter, r *http.Request) {
	account, err := strconv.Atoi(r.PathValue("id"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	rows, status := b.slowRead([]Row{{Topic: standing(account)}}), http.StatusOK
	if banned(rows[0].Version) {
		status = http.StatusForbidden
	}
	rig.Respond(status, rows)(w, r)
}

// slowRead sometimes holds its answer back while writes overtake it, and now and then for longer than a lease.
func (b *backend) slowRead(rows []Row) []Row {
	rows = slices.Clone(rows)
	var delay time.Duration
	b.mu.Lock()
	for i := range rows {
		rows[i].Version = b.versions[rows[i].Topic]
	}
	switch luck := b.random.Float64(); {
	case luck < 0.0003:
		delay = between(b.random, 100*time.Millisecond, 1500*time.Millisecond)
	case luck < 0.1:
		delay = between(b.random, time.Millisecond, 40*time.Millisecond)
	}
	b.mu.Unlock()
	time.Sleep(delay)
	return rows
}

func (b *backend) raise(topic string) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.versions[topic]++
	return b.versions[topic]
}

// lastYes is the newest version of an account's standing that the gate could have let pass.
func (b *backend) lastYes(account int) Row {
	b.mu.Lock()
	defer b.mu.Unlock()
	row := Row{Topic: standing(account), Version: b.versions[standing(account)]}
	if banned(row.Version) {
		row.Version--
	}
	return row
}

func between(random *rand.Rand, least, most time.Duration) time.Duration {
	return least + time.Duration(random.Int64N(int64(most-least)))
}

func pick[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
