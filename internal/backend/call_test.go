package backend

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func callOf(ctx context.Context, backend http.HandlerFunc) (*Call, *httptest.ResponseRecorder) {
	client := httptest.NewRecorder()
	next := caddyhttp.HandlerFunc(func(w http.ResponseWriter, r *http.Request) error {
		backend(w, r)
		return nil
	})
	return &Call{
		Next:    next,
		Request: httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil),
		Client:  client,
		Limit:   10,
	}, client
}

func TestTheEndOfASlowBodyWaitsForRelay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call, client := callOf(t.Context(), func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "3")
			for _, piece := range []string{"a", "b", "c"} {
				_, _ = io.WriteString(w, piece)
				time.Sleep(2 * LongHold)
			}
		})
		response := call.Run()
		response.Stream(true)
		if !response.Collected || string(response.Body) != "abc" || client.Body.String() != "ab" {
			t.Errorf("collected %t %q, and sent %q", response.Collected, response.Body, client.Body)
		}
		if err := response.Relay(client); err != nil || client.Body.String() != "abc" {
			t.Errorf("sent %q in the end: %v", client.Body, err)
		}
	})
}

func TestASlowHeaderDoesNotSpill(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		call, client := callOf(t.Context(), func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Hour)
			_, _ = io.WriteString(w, "a")
		})
		response := call.Run()
		if response.Spilled != "" || string(response.Body) != "a" || client.Body.Len() > 0 {
			t.Errorf("got %+v, and sent %q", response, client.Body)
		}
	})
}

func TestACallOutlivesItsClientForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gone, leave := context.WithCancel(t.Context())
		leave()
		call, _ := callOf(gone, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
		began := time.Now()
		call.Run()
		if time.Since(began) != detachLimit {
			t.Errorf("the call ended after %s", time.Since(began))
		}
	})
}

func TestABodyCutShortIsAnError(t *testing.T) {
	for name, backend := range map[string]http.HandlerFunc{
		"by its length": func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "2")
			_, _ = io.WriteString(w, "a")
		},
		"by an abort": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "a")
			panic(http.ErrAbortHandler)
		},
	} {
		call, client := callOf(t.Context(), backend)
		response := call.Run()
		if !response.CutShort() || response.EffectiveStatus() != http.StatusBadGateway {
			t.Errorf("%s: got %+v", name, response)
		}
		if err := response.Relay(client); err == nil || client.Body.Len() > 0 {
			t.Errorf("%s: sent %q, with the error %v", name, client.Body, err)
		}
	}
}

// slowReader takes a while over each write.
type slowReader struct {
	http.ResponseWriter
	takes time.Duration
}

func (s slowReader) Write(data []byte) (int, error) {
	time.Sleep(s.takes)
	return len(data), nil
}

func TestAClientIsSlowOnceItsWaitsAddUp(t *testing.T) {
	for takes, want := range map[time.Duration]int64{0: 0, slowClient / 4: 1, time.Hour: 1} {
		synctest.Test(t, func(t *testing.T) {
			call, client := callOf(t.Context(), func(w http.ResponseWriter, _ *http.Request) {
				for range 10 {
					_, _ = io.WriteString(w, "a")
					time.Sleep(time.Second)
				}
			})
			var calls atomic.Int64
			call.Limit = 0
			call.Client = slowReader{client, takes}
			call.OnSlowClient = func() { calls.Add(1) }
			call.Run().Stream(false)
			if calls.Load() != want {
				t.Errorf("with %s for each write, it was called %d times", takes, calls.Load())
			}
		})
	}
}

func TestAFillOfUnknownLengthOutlivesItsClientOnlyWhileOthersMayWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		brief, leave := context.WithTimeout(t.Context(), 2*shortHold)
		defer leave()
		call, _ := callOf(brief, func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.WriteString(w, "a")
			<-r.Context().Done()
		})
		began := time.Now()
		response := call.Run()
		response.Stream(true)
		if response.Collected || time.Since(began) != LongHold {
			t.Errorf("the call ended after %s, collected: %t", time.Since(began), response.Collected)
		}
	})
}
