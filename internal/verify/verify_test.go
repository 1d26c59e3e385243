package verify_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	dto "github.com/prometheus/client_model/go"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node/purger"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/local"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

const (
	held    = `{"price":1,"at":1}`
	changed = `{"price":"a-secret-value","at":1}`
)

var theEntry = &invalidate.Purge{Keys: []string{"item"}}

// bench is one route with one entry, on a fake clock.
type bench struct {
	*testing.T
	telemetry *telemetry.Telemetry
	logs      *observer.ObservedLogs
	store     store.Store
	reader    *fetch.Reader
	verifier  *verify.Verifier
	terms     verify.Terms

	backend caddyhttp.HandlerFunc
	calls   atomic.Int64
}

func run(t *testing.T, story func(b *bench)) {
	synctest.Test(t, func(t *testing.T) {
		b := &bench{T: t, telemetry: telemetry.New()}
		core, logs := observer.New(zap.WarnLevel)
		b.logs = logs
		b.telemetry.SetLogger(zap.New(core))
		b.store = local.New(time.Now, b.telemetry)
		b.store.Configure(1<<20, time.Second)
		defer b.store.Close()
		tasks := background.NewGroup(b.telemetry)
		defer tasks.Stop()
		b.reader = fetch.NewReader(
			fetch.Settings{Code: "items", Rules: policy.Rules{TTL: time.Hour}, MaxBody: 1 << 10},
			fetch.Environment{Store: b.store, Now: time.Now, Telemetry: b.telemetry, Background: tasks})
		b.verifier = verify.New(&purger.Purger{
			Store:     b.store,
			Report:    b.telemetry,
			Successor: func() *purger.Purger { return nil },
		})

		b.write("POST /earlier")()
		time.Sleep(time.Second)
		b.answer(http.StatusOK, held)
		b.read().Run()
		time.Sleep(time.Second)
		story(b)
	})
}

func (b *bench) answer(status int, body string) {
	b.backend = func(w http.ResponseWriter, _ *http.Request) error {
		b.calls.Add(1)
		w.WriteHeader(status)
		_, err := io.WriteString(w, body)
		return err
	}
}

func (b *bench) read() *fetch.Read {
	slot := store.Slot{Key: "item", Variant: keys.Variant{1}, MaxVariants: 8}
	request := httptest.NewRequestWithContext(b.Context(), http.MethodGet, "/item", nil)
	return &fetch.Read{
		Query: fetch.Query{
			Reader:  b.reader,
			Request: request,
			Slots:   []store.Slot{slot},
			Demands: b.reader.Rules.Demands(request.Header),
		},
		Next: b.backend,
	}
}

// write begins a write that is expected to make these purges, and makes them at its end.
func (b *bench) write(name string, purges ...*invalidate.Purge) (end func()) {
	open := b.store.BeginWrite(name)
	expected := new(invalidate.Purge)
	for _, purge := range purges {
		expected.Merge(purge)
	}
	open.Expect(expected)
	time.Sleep(time.Millisecond) // so that it began before what follows
	return func() {
		for _, purge := range purges {
			b.purge(purge)
		}
		b.telemetry.Advice.WriteEnded(name)
		open.End()
	}
}

func (b *bench) purge(purge *invalidate.Purge) {
	if err := b.store.Purge(purge); err != nil {
		b.Fatal(err)
	}
}

// verify verifies a hit, and lets some time pass.
func (b *bench) verify(wait time.Duration) {
	b.verifier.Verify(b.read(), b.terms)
	time.Sleep(wait)
	synctest.Wait()
}

func (b *bench) want(what string, got, want any) {
	b.Helper()
	if !reflect.DeepEqual(got, want) {
		b.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func (b *bench) wantCounts(same, different float64) {
	b.Helper()
	for result, want := range map[string]float64{"same": same, "different": different} {
		var metric dto.Metric
		b.want("error", b.telemetry.Verified.WithLabelValues("items", result).Write(&metric), nil)
		b.want(result, metric.GetCounter().GetValue(), want)
	}
}

func (b *bench) wantHeld(want bool) {
	b.Helper()
	_, fresh := b.read().Look()
	b.want("the entry is held", fresh, want)
}

func (b *bench) log() string {
	var text strings.Builder
	for _, line := range b.logs.All() {
		fmt.Fprintln(&text, line.Message, line.ContextMap())
	}
	return text.String()
}

func (b *bench) wantLog(texts ...string) {
	b.Helper()
	for _, text := range texts {
		if !strings.Contains(b.log(), text) {
			b.Errorf("the log lacks %q: %s", text, b.log())
		}
	}
}

func (b *bench) differences() advice.Differences { return b.telemetry.Advice.Differences("items") }

func once(name string) []advice.Count { return []advice.Count{{Name: name, Count: 1}} }

func TestSpacingOrderAndIgnoredPathsAreNoDifference(t *testing.T) {
	run(t, func(b *bench) {
		b.terms.Ignore = keys.Globs{"at"}
		b.answer(http.StatusOK, `{ "at": 2, "price": 1 }`)
		b.verify(time.Minute)
		b.wantCounts(1, 0)
		b.wantHeld(true)
	})
}

func TestADifferenceIsPurgedAndNamesItsPathsAndWrites(t *testing.T) {
	run(t, func(b *bench) {
		b.write("POST /prices/:id")()
		b.answer(http.StatusOK, changed)
		b.verify(time.Millisecond)
		b.write("POST /later")()
		b.verify(2 * time.Second)

		b.wantCounts(0, 1)
		b.wantHeld(false)
		b.want("paths", b.differences().Paths, once("price"))
		b.want("writes", b.differences().Writes, once("POST /prices/:id"))
		b.wantLog("paths:[price]", "writes:[POST /prices/:id]", "`purge_on POST /prices/:id`")
		b.want("a value is logged", strings.Contains(b.log(), "a-secret-value"), false)
	})
}

func TestAnotherStatusIsADifference(t *testing.T) {
	run(t, func(b *bench) {
		b.answer(http.StatusNotFound, held)
		b.verify(2 * time.Second)
		b.wantCounts(0, 1)
		b.want("statuses", b.differences().Statuses, once("200 to 404"))
	})
}

func TestAFailureIsNoDifference(t *testing.T) {
	run(t, func(b *bench) {
		for _, status := range []int{http.StatusTooManyRequests, http.StatusBadGateway} {
			b.answer(status, "")
			b.verify(time.Minute)
		}
		b.wantCounts(0, 0)
		b.wantHeld(true)
	})
}

func TestARefusalIsADifference(t *testing.T) {
	for name, refuse := range map[string]func(*bench){
		"401":          func(b *bench) { b.answer(http.StatusUnauthorized, "") },
		"403":          func(b *bench) { b.answer(http.StatusForbidden, held) },
		"a large page": func(b *bench) { b.answer(http.StatusForbidden, strings.Repeat("x", 2<<10)) },
		"a handler's error": func(b *bench) {
			b.backend = func(http.ResponseWriter, *http.Request) error {
				return caddyhttp.Error(http.StatusForbidden, nil)
			}
		},
	} {
		for shared, cure := range map[bool]string{true: "scope private", false: "lost their access"} {
			t.Run(fmt.Sprint(name, ", shared ", shared), func(t *testing.T) {
				run(t, func(b *bench) {
					b.terms.Shared = shared
					refuse(b)
					b.verify(2 * time.Second)
					b.wantCounts(0, 1)
					b.wantHeld(false)
					b.want("refused", b.differences().Refused, uint64(1))
					b.wantLog("refuses a client", "status:200 to 40", cure)
				})
			})
		}
	}
}

func TestALatePurgeExplainsADifference(t *testing.T) {
	run(t, func(b *bench) {
		b.terms.Again = 5 * time.Second
		b.answer(http.StatusOK, changed)
		b.verify(5 * time.Second)
		b.purge(theEntry)
		time.Sleep(time.Minute)
		b.wantCounts(0, 0)
		b.want("differences", b.differences(), advice.Differences{})
	})
}

func TestAnOpenWriteExplainsADifferenceAndSuggestsAFence(t *testing.T) {
	run(t, func(b *bench) {
		b.write("POST /ended")()
		end := b.write("PUT /item", theEntry)
		b.answer(http.StatusOK, changed)
		b.verify(30 * time.Second)
		end()
		time.Sleep(time.Minute)

		b.wantCounts(0, 0)
		b.want("open writes", b.differences().OpenWrites, once("PUT /item"))
		b.wantLog("only because a write was open", "`fence`")
	})
}

func TestALongWriteToSomethingElseHidesNoDifference(t *testing.T) {
	run(t, func(b *bench) {
		defer b.write("POST /upload", &invalidate.Purge{Keys: []string{"files"}})()
		b.answer(http.StatusOK, changed)
		b.verify(store.ShortWrite + 2*time.Second)
		b.wantCounts(0, 1)
		b.wantHeld(false)
	})
}

func TestAWriteThatNeverEndsIsLoggedAndTheEntryPurged(t *testing.T) {
	run(t, func(b *bench) {
		defer b.write("PUT /item", theEntry)()
		b.answer(http.StatusOK, changed)
		b.verify(61 * time.Second)
		b.wantCounts(0, 0)
		b.wantHeld(false)
		b.want("undecided", b.differences().Undecided, uint64(1))
		b.wantLog("still open after a minute", "PUT /item")
	})
}

func TestFetchesAreFewAtOnceAndInASecond(t *testing.T) {
	run(t, func(b *bench) {
		b.calls.Store(0)
		for range 100 {
			b.verify(0)
		}
		b.want("calls in one second", b.calls.Swap(0), int64(20))

		b.backend = func(_ http.ResponseWriter, r *http.Request) error {
			b.calls.Add(1)
			<-r.Context().Done()
			return r.Context().Err()
		}
		for range 10 {
			b.verify(time.Second)
		}
		b.want("calls at once", b.calls.Load(), int64(4))
	})
}
