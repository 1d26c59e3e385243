package scenario

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var fillScenarios = []scenario{{
	name:   "a fill asks for the whole, plain response",
	routes: `route /whole/:case`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", rig.Respond(http.StatusOK, "0123456789"))
		s.Send(t, http.MethodHead, "/whole/head", nil).Want(t, "detail=head").WantHeader(t, "Content-Length", "10")
		s.backend.WantCalls(t, "GET /whole/head", 0)
		s.Get(t, "/whole/head").Want(t, "stored").WantBody(t, "0123456789")
		s.Send(t, http.MethodHead, "/whole/head", nil).Want(t, "hit").WantHeader(t, "Content-Length", "10")

		asked := []string{
			"Range", "bytes=0-1",
			"If-None-Match", `"x"`,
			"If-Modified-Since", "Mon, 05 Jan 2026 10:00:00 GMT",
			"Accept-Encoding", "br",
		}
		s.Get(t, "/whole/part", asked...).Want(t, "stored")
		fill := s.backend.Received("GET /whole/part")[0]
		for i := 0; i < len(asked); i += 2 {
			if fill.Header.Get(asked[i]) == asked[i+1] {
				t.Errorf("the fill had the client's %s", asked[i])
			}
		}
		s.Get(t, "/whole/part").Want(t, "hit").WantBody(t, "0123456789")
	},
}, {
	name:   "a backend that could compress is asked for the plain body, which every client can read",
	routes: `route /zipped`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", func(w http.ResponseWriter, r *http.Request) {
			if strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
				rig.Respond(http.StatusOK, gzipped(t, "text"), "Content-Encoding", "gzip")(w, r)
			} else {
				rig.Respond(http.StatusOK, "text")(w, r)
			}
		})
		s.Get(t, "/zipped", "Accept-Encoding", "gzip")
		s.Get(t, "/zipped").Want(t, "hit").WantBody(t, "text").WantHeader(t, "Content-Encoding", "")
	},
}, {
	name:   "a fill outlives its client",
	routes: `route /abandoned`,
	play: func(t *testing.T, s *stage) {
		hold := s.backend.Hold("GET /abandoned")
		first := s.Begin(http.MethodGet, "/abandoned", nil)
		hold.AwaitReached(t)
		first.HangUp()
		rig.Eventually(t, "the client has gone", first.Done)
		s.Get(t, "/elsewhere") // By its end Caddy has seen the hang-up.
		hold.Release()
		s.peer.Warm(t, "/abandoned")
		s.backend.WantCalls(t, "GET /abandoned", 1)
	},
}, {
	name:   "a body cut short is neither stored nor passed off as whole",
	routes: `route /cut/:case`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("/cut/sized", cutShort)
		s.backend.Handle("/cut/chunked", func(w http.ResponseWriter, r *http.Request) {
			flush(w, `{"cut`)
			hangUp(w, r)
		})
		for _, path := range []string{"/cut/sized", "/cut/chunked"} {
			if reply, err := s.Try(t.Context(), http.MethodGet, path, nil); err == nil && reply.Status < 500 {
				t.Errorf("got %s as if it were whole", reply)
			}
			s.backend.Handle(path, s.backend.Echo)
			s.Get(t, path).Want(t, "stored").WantVersion(t, 1)
		}
	},
}, {
	name:   "an unreachable backend is a 502 that says what the cache did",
	routes: `route /gone`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", hangUp)
		s.Get(t, "/gone").WantStatus(t, http.StatusBadGateway).Want(t, "fwd=uri-miss", "!stored")
	},
}, {
	name:   "a crowd makes one backend call",
	routes: `route /popular`,
	play: func(t *testing.T, s *stage) {
		finish := beginSlowRead(t, s.peer, s.backend, "/popular")
		crowd := beginCrowd(s.Client, 20, "/popular")
		awaitInFlight(t, s.node, 20+s.leadersOnFirstNode())
		body := finish().Want(t, "stored").Body
		collapsed := false
		for _, waiter := range crowd {
			collapsed = waiter.Reply(t).WantBody(t, body).Has("collapsed") || collapsed
		}
		if !collapsed {
			t.Error("no reply says collapsed")
		}
		s.backend.WantCalls(t, "GET /popular", 1)
	},
}, {
	name:   "waiters on what is not stored ask for themselves, side by side",
	routes: `route /unstorable/:round`,
	play: func(t *testing.T, s *stage) {
		var visitors atomic.Int64
		s.backend.Handle("*", func(w http.ResponseWriter, r *http.Request) {
			rig.Respond(http.StatusOK, visitors.Add(1), "Cache-Control", "private")(w, r)
		})
		// A request that looks only after the first fill has ended rightly waits for the
		// next, and nothing outside shows when one has looked. A queue fails every round.
		round := 0
		rig.Eventually(t, "the whole crowd is at the backend at once", func() bool {
			round++
			return s.asksSideBySide(t, fmt.Sprint("/unstorable/", round))
		})
	},
}, {
	name: "those who wait for a long poll get its response, although that is stale when it comes",
	routes: `route /poll {
			ttl origin
		}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", rig.Respond(http.StatusOK, "news", "Cache-Control", "max-age=1"))
		finish := beginSlowRead(t, s.peer, s.backend, "/poll")
		crowd := beginCrowd(s.Client, 5, "/poll")
		awaitInFlight(t, s.node, len(crowd)+s.leadersOnFirstNode())
		time.Sleep(1100 * time.Millisecond) // the poll outlasts its max-age
		finish()
		for _, waiter := range crowd {
			waiter.Reply(t).Want(t, "collapsed").WantBody(t, "news")
		}
		s.Get(t, "/poll").Want(t, "!hit", "!collapsed")
	},
}, {
	name: "bodies over max_body stream through in both directions",
	routes: `route GET POST /large/:case {
			max_body 1KiB
		}`,
	play: func(t *testing.T, s *stage) {
		fits := strings.Repeat("x", 1024)
		large := strings.Repeat("0123456789", 20_000)
		s.backend.Handle("/large/fits", rig.Respond(http.StatusOK, fits))
		s.backend.Handle("/large/over", rig.Respond(http.StatusOK, fits+"x"))
		s.backend.Handle("/large/chunked", rig.Respond(http.StatusOK, large))
		s.Warm(t, "/large/fits").WantBody(t, fits)
		s.wantNeverStored(t, "detail=too-large", "/large/over")
		s.wantNeverStored(t, "detail=too-large", "/large/chunked")
		s.Get(t, "/large/chunked").WantBody(t, large)
		s.Send(t, http.MethodPost, "/large/request", `"`+large+`"`).
			Want(t, "fwd=bypass").WantJSON(t, "body", `"`+large+`"`)
	},
}, {
	name:   "event streams and slow bodies reach the client as they come",
	routes: `route /stream/:kind`,
	play: func(t *testing.T, s *stage) {
		for kind, contentType := range map[string]string{"events": "text/event-stream", "slow": "text/plain"} {
			pause := s.backend.NewBarrier()
			s.backend.Handle("*", func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", contentType)
				flush(w, "first")
				pause.Wait()
				flush(w, "final")
			})
			response, err := s.Open(t.Context(), http.MethodGet, "/stream/"+kind, nil)
			rig.Must(t, err)
			wantNext(t, response.Body, "first")
			pause.Release()
			wantNext(t, response.Body, "final")
			response.Body.Close()
		}
		s.Get(t, "/stream/events", "Accept", "text/event-stream").Want(t, "!hit")
	},
}, {
	name:   "early hints pass at once",
	routes: `route /hinted`,
	play: func(t *testing.T, s *stage) {
		hinted := s.backend.NewBarrier()
		s.backend.Handle("*", func(w http.ResponseWriter, r *http.Request) {
			w.WriteHeader(http.StatusEarlyHints)
			hinted.Wait()
			s.backend.Echo(w, r)
		})
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{
			Got1xxResponse: func(int, textproto.MIMEHeader) error {
				hinted.Release()
				return nil
			},
		})
		reply, err := s.Try(ctx, http.MethodGet, "/hinted", nil)
		rig.Must(t, err)
		reply.Want(t, "stored").WantVersion(t, 1)
	},
}, {
	name:   "an upgrade passes, even where a response is cached",
	routes: `route /socket`,
	play: func(t *testing.T, s *stage) {
		s.Warm(t, "/socket")
		s.backend.Handle("*", func(w http.ResponseWriter, _ *http.Request) {
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			fmt.Fprint(conn,
				"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\nhello")
		})
		response, err := s.Open(t.Context(), http.MethodGet, "/socket", nil,
			"Connection", "Upgrade", "Upgrade", "websocket")
		rig.Must(t, err)
		defer response.Body.Close()
		wantNext(t, response.Body, "hello")
	},
}}

// leadersOnFirstNode counts a read begun on the peer among the first node's requests.
func (s *stage) leadersOnFirstNode() int {
	if s.peer.Addr == s.Addr {
		return 1
	}
	return 0
}

func flush(w http.ResponseWriter, text string) {
	fmt.Fprint(w, text)
	w.(http.Flusher).Flush()
}

func wantNext(t *testing.T, body io.Reader, want string) {
	t.Helper()
	got := make([]byte, len(want))
	if _, err := io.ReadFull(body, got); err != nil || string(got) != want {
		t.Errorf("read %q (%v), want %q", got, err, want)
	}
}

func (s *stage) asksSideBySide(t *testing.T, path string) bool {
	finish := beginSlowRead(t, s.peer, s.backend, path)
	var holds []*rig.Barrier
	for range 5 {
		holds = append(holds, s.backend.Hold("GET "+path))
	}
	crowd := beginCrowd(s.Client, len(holds), path)
	awaitInFlight(t, s.node, len(crowd)+s.leadersOnFirstNode())
	bodies := map[string]bool{finish().Body: true}
	missed := func(hold *rig.Barrier) bool { return !hold.ReachedWithin(2 * time.Second) }
	together := !slices.ContainsFunc(holds, missed)
	for _, hold := range holds {
		hold.Release()
	}
	for _, waiter := range crowd {
		bodies[waiter.Reply(t).Body] = true
	}
	if len(bodies) != 1+len(crowd) {
		t.Errorf("clients shared bodies: %v", bodies)
	}
	return together
}
