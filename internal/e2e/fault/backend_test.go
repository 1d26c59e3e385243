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

const (
	// nodeHeader tells the backend which node a write came through.
	nodeHeader = "X-Node"
	// signalLead is how long before its answer a fenced write is signalled to the clients.
	signalLead = 20 * time.Millisecond
	bulkBytes  = 1 << 20
)

// backend holds the versions. It never answers 5xx, so any that a client sees is the cache's.
type backend struct {
	addr       string
	operations map[string]*operation
	// committed is called for each fenced write, before its answer.
	committed func(Commit)
	// held gets the version once a write of the notice or the memo has committed.
	held chan int

	mu       sync.Mutex
	versions map[string]int
	random   *rand.Rand
}

func startBackend(t *testing.T, a *api, random *rand.Rand, committed func(Commit)) *backend {
	b := &backend{
		operations: map[string]*operation{},
		committed:  committed,
		held:       make(chan int, 1),
		versions:   map[string]int{},
		random:     random,
	}
	for _, o := range slices.Concat(a.reads, a.writes) {
		b.operations[o.identity()] = o
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/", b.serveOperation)
	mux.HandleFunc("/internal/accounts/{id}", b.serveStanding)
	mux.Handle("/internal/classes/{id}", rig.Respond(http.StatusOK, "{}"))
	mux.Handle("/probes/{id}", rig.Respond(http.StatusOK, "{}"))
	mux.Handle("/bulk/{id}", rig.Respond(http.StatusOK, noise(bulkBytes)))
	mux.HandleFunc("PUT "+noticePath, b.commitAndHang)
	mux.HandleFunc("PUT "+memoPath, b.commitMemoAndHang)
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	b.addr = server.Listener.Addr().String()
	return b
}

func (b *backend) serveOperation(w http.ResponseWriter, r *http.Request) {
	credentials := cmp.Or(r.Header.Get("Cookie"), r.Header.Get("Authorization"))
	o := b.operations[identity(r.Method, r.URL.RequestURI(), credentials)]
	switch {
	case o == nil:
		http.NotFound(w, r)
	case o.signsOut:
		row := o.rows[0]
		row.Version = b.raise(row.Topic)
		rig.Respond(http.StatusUnauthorized, row)(w, r)
	case o.method == http.MethodGet:
		rig.Respond(http.StatusOK, b.slowRead(o.rows), o.answerHeader...)(w, r)
	case o.isFenced():
		row := o.rows[0]
		row.Version = b.commit(row.Topic, r)
		time.Sleep(signalLead)
		rig.Respond(http.StatusOK, row)(w, r)
	default:
		row := o.rows[0]
		row.Version = b.raise(row.Topic)
		rig.Respond(http.StatusOK, row, o.answerHeader...)(w, r)
	}
}

func (b *backend) commit(topic string, r *http.Request) (version int) {
	node, _ := strconv.Atoi(r.Header.Get(nodeHeader))
	version = b.raise(topic)
	b.committed(Commit{Node: node, Topic: topic, Version: version})
	return version
}

func (b *backend) commitAndHang(_ http.ResponseWriter, r *http.Request) {
	b.held <- b.commit(noticePath, r)
	<-r.Context().Done()
}

// noise is a body that Redis must hold at its full size.
func noise(size int) []byte {
	body := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(body) // It never fails.
	return body
}

func (b *backend) serveStanding(w http.ResponseWriter, r *http.Request) {
	account, err := strconv.Atoi(r.PathValue("id"))
	if err != nil {
		http.NotFound(w, r)
		return
	}
	rows := b.slowRead([]Row{{Topic: standing(account)}})
	status := http.StatusOK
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
