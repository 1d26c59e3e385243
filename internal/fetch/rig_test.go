package fetch

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/local"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

const (
	hit       = "hit"
	stored    = "fwd=uri-miss; stored"
	renewed   = "fwd=stale; stored"
	collapsed = "collapsed"
)

// site is one route on an in-process store, with a scripted backend and a fake clock.
type site struct {
	*testing.T
	*Reader
	store   *local.Store
	backend http.HandlerFunc
	calls   atomic.Int64
	// prepare, if set, changes each read before it runs.
	prepare func(*Read)
}

func play(t *testing.T, story func(s *site)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		metrics := telemetry.New()
		s := &site{T: t, store: local.New(time.Now, metrics)}
		s.store.Configure(64<<20, 0)
		defer s.store.Close()
		tasks := background.NewGroup(metrics)
		defer tasks.Stop()
		s.Reader = NewReader(
			Settings{Code: "test", Rules: policy.Rules{TTL: time.Minute}, MaxBody: 1 << 20},
			Environment{Store: s.store, Now: time.Now, Telemetry: metrics, Background: tasks},
		)
		s.backend = s.respond(http.StatusOK)
		story(s)
	})
}

// respond answers with the number of the call. A header is name, value, name, value.
func (s *site) respond(status int, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		addPairs(w.Header(), header)
		w.WriteHeader(status)
		_, _ = fmt.Fprint(w, s.calls.Load())
	}
}

// after answers late, or as reverse_proxy does if the call is cancelled first.
func after(delay time.Duration, answer http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if background.Sleep(r.Context(), delay) {
			answer(w, r)
		} else {
			w.WriteHeader(backend.StatusClientClosedRequest)
		}
	}
}

// trickle sends a body more slowly than it is held back.
func trickle(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "slow ")
	time.Sleep(3 * time.Second)
	_, _ = io.WriteString(w, "body")
}

func addPairs(header http.Header, pairs []string) {
	for i := 0; i < len(pairs); i += 2 {
		header.Add(pairs[i], pairs[i+1])
	}
}

// coverage ignores the query name utm, and has a variant for each X-Forwarded-Port.
type coverage struct{}

func (coverage) CoversHeader(name string) bool { return name == "X-Forwarded-Port" }
func (coverage) CoversQuery(name string) bool  { return name != "utm" }
func (coverage) IsSetLater(string) bool        { return false }

func (coverage) Varying(v keys.Variant, names []string, request http.Header) keys.Variant {
	return v.Varying(names, request)
}

func (coverage) Sent(request *http.Request, value string) (sent, inVariant bool) {
	return new(keys.Coverage).Sent(request, value)
}

func slotOf(path string) store.Slot {
	return store.Slot{Key: path, Variant: keys.Variant{}.With(path), MaxVariants: 100}
}

type answer struct {
	*httptest.ResponseRecorder
	t      *testing.T
	result Result
	took   time.Duration
}

func (s *site) get(target string, header ...string) *answer {
	return s.getUntil(s.Context(), target, header...)
}

// getUntil reads as a client that leaves when the context ends. All queries of a path are one variant.
func (s *site) getUntil(ctx context.Context, target string, header ...string) *answer {
	ctx = context.WithValue(ctx, caddy.ReplacerCtxKey, caddy.NewEmptyReplacer())
	request := httptest.NewRequestWithContext(ctx, http.MethodGet, target, nil)
	addPairs(request.Header, header)
	a := &answer{ResponseRecorder: httptest.NewRecorder(), t: s.T}
	read := &Read{
		Query:  Query{Reader: s.Reader, Request: request, Slots: []store.Slot{slotOf(request.URL.Path)}},
		Next:   caddyhttp.HandlerFunc(s.serve),
		Client: a.ResponseRecorder,
		Share:  new(backend.Share),
	}
	defer read.Share.Release()
	if s.prepare != nil {
		s.prepare(read)
	}
	began := time.Now()
	a.result = peekOrRun(read)
	if a.result.Kind == PassOn {
		a.result.Status.AddTo(a.Header())
	} else if err := a.result.Send(a.ResponseRecorder, request); err != nil {
		s.Error(err)
	}
	a.took = time.Since(began)
	return a
}

func peekOrRun(read *Read) Result {
	if found, ok := read.Peek(); ok && found.Reserve(read.Share, read.Request) {
		return Result{Kind: Entry, Reply: found}
	}
	return read.Run()
}

func (s *site) serve(w http.ResponseWriter, r *http.Request) error {
	s.calls.Add(1)
	s.backend(w, r)
	return nil
}

// begin starts a read, and returns once it is blocked.
func (s *site) begin(ctx context.Context, target string) (finish func() *answer) {
	answered := make(chan *answer, 1)
	go func() { answered <- s.getUntil(ctx, target) }()
	synctest.Wait()
	return func() *answer { return <-answered }
}

func (s *site) crowd(size int) []*answer {
	answers := make([]*answer, size)
	var clients sync.WaitGroup
	for i := range answers {
		clients.Go(func() { answers[i] = s.get("/") })
	}
	clients.Wait()
	return answers
}

// plant stores an entry that knows nothing of its request, as the first release did.
func (s *site) plant(path string, status int, header ...string) {
	slot := slotOf(path)
	fields := http.Header{}
	addPairs(fields, header)
	entry := &store.Entry{Status: status, Header: store.FieldsOf(fields), Terms: policy.Terms{Lifetime: time.Hour}}
	found, _ := s.store.Lookup(&slot, 0)
	if err := found.Lease.Commit(time.Hour, store.Put{Variant: slot.Variant, Entry: entry}); err != nil {
		s.Fatal(err)
	}
}

func (s *site) purge(purge invalidate.Purge) {
	if err := s.store.Purge(&purge); err != nil {
		s.Error(err)
	}
}

func (s *site) purgeKey() { s.purge(invalidate.Purge{Keys: []string{"/"}}) }
func (s *site) purgeGroup(group string) {
	s.purge(invalidate.Purge{Marks: invalidate.GroupMarks(group)})
}

func (s *site) wantCalls(want int64) {
	s.Helper()
	if got := s.calls.Load(); got != want {
		s.Errorf("the backend had %d calls, want %d", got, want)
	}
}

func (a *answer) want(status string) *answer {
	a.t.Helper()
	if got := a.Header().Get("Cache-Status"); !strings.Contains(got, status) {
		a.t.Errorf("got %q, want %q", got, status)
	}
	return a
}

func (a *answer) wantBody(body string) *answer {
	a.t.Helper()
	if got := a.Body.String(); got != body {
		a.t.Errorf("got the body %.40q, want %.40q", got, body)
	}
	return a
}

func (a *answer) wantField(name, value string) *answer {
	a.t.Helper()
	if got := a.Header().Get(name); got != value {
		a.t.Errorf("got %s: %q, want %q", name, got, value)
	}
	return a
}

func (a *answer) wantTook(duration time.Duration) {
	a.t.Helper()
	if a.took != duration {
		a.t.Errorf("it took %s, want %s", a.took, duration)
	}
}
