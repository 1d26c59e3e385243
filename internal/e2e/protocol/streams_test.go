package protocol

import (
	"io"
	"net/http"
	"net/http/httptrace"
	"net/textproto"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// drip has the backend send "first", and "last" once the barrier lets it.
func (r *resource) drip(header ...string) *rig.Barrier {
	barrier := r.backend.NewBarrier()
	r.script(dripping(barrier, header...))
	return barrier
}

func dripping(barrier *rig.Barrier, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, request *http.Request) {
		rig.Respond(200, "first", header...)(w, request)
		_ = http.NewResponseController(w).Flush()
		barrier.Wait()
		_, _ = io.WriteString(w, "last")
	}
}

func wantDetail(t *testing.T, response *http.Response, detail string) {
	t.Helper()
	(&rig.Reply{Status: response.StatusCode, Header: response.Header}).Want(t, "detail="+detail)
}

func TestInterimResponsesAndTrailers(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{Directive: "ttl 1h"})

	s.run(t, "a 103 passes at once and is not stored", "", func(t *testing.T, r *resource) {
		hinted := r.backend.NewBarrier()
		r.script(func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Link", "</a.css>")
			w.WriteHeader(http.StatusEarlyHints)
			hinted.Wait()
			w.Header().Del("Link")
			_, _ = io.WriteString(w, "page")
		})
		hints := make(chan string, 2)
		onHint := func(_ int, header textproto.MIMEHeader) error {
			hints <- header.Get("Link")
			hinted.Release()
			return nil
		}
		ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{Got1xxResponse: onHint})
		for _, result := range []string{"stored", "hit"} {
			reply, err := r.client.Try(ctx, "GET", r.path, nil)
			rig.Must(t, err)
			reply.Want(t, result).WantBody(t, "page").WantHeader(t, "Link", "")
		}
		rig.WantEqual(t, "hints", len(hints), 1)
		rig.WantEqual(t, "the hint", <-hints, "</a.css>")
	})
	for name, prefix := range map[string]string{"announced": "", "unannounced": http.TrailerPrefix} {
		s.run(t, name+" trailers", "", func(t *testing.T, r *resource) {
			r.script(func(w http.ResponseWriter, _ *http.Request) {
				if prefix == "" {
					w.Header().Set("Trailer", "X-Sum, Server-Timing")
				}
				_, _ = io.WriteString(w, "body")
				_ = http.NewResponseController(w).Flush()
				w.Header().Set(prefix+"X-Sum", "7")
				w.Header().Set(prefix+"Server-Timing", "db")
			})
			for _, timing := range []string{"db", ""} {
				response := r.open(t)
				rig.WantEqual(t, "the body", readAll(t, response.Body), "body")
				rig.WantEqual(t, "X-Sum in the header", response.Header.Get("X-Sum"), "")
				rig.WantEqual(t, "X-Sum in the trailer", strings.Join(response.Trailer["X-Sum"], ","), "7")
				rig.WantEqual(t, "Server-Timing in the trailer", response.Trailer.Get("Server-Timing"), timing)
			}
			r.get(t, "Range", "bytes=0-1").WantBody(t, "bo")
			r.wantFetches(t, 1)
		})
	}
}

func TestUpgradesAndEventStreams(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{Directive: "ttl 1h", Before: "encode gzip"})

	t.Run("an upgrade passes an entry by", func(t *testing.T) {
		r := s.resource("")
		r.get(t).Want(t, "stored")
		r.script(func(w http.ResponseWriter, _ *http.Request) {
			conn, buffered, err := http.NewResponseController(w).Hijack()
			if err != nil {
				return
			}
			defer conn.Close()
			_, _ = io.WriteString(conn,
				"HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.CopyN(conn, buffered, 4)
		})
		r.client.HTTP = &http.Client{Transport: r.client.HTTP.Transport} // a timeout would hide the connection
		response := r.open(t, "Connection", "Upgrade", "Upgrade", "echo")
		if response.StatusCode != http.StatusSwitchingProtocols {
			t.Fatalf("got %s, want 101", response.Status)
		}
		wantDetail(t, response, "upgrade")
		_, _ = io.WriteString(response.Body.(io.Writer), "ping")
		wantNext(t, response.Body, "ping")
	})
	s.run(t, "each client has an event stream of its own", "", func(t *testing.T, r *resource) {
		end := r.drip("Content-Type", "text/event-stream")
		streams := []*http.Response{r.open(t), r.open(t)}
		for _, stream := range streams {
			wantDetail(t, stream, "streaming")
			wantNext(t, stream.Body, "first")
		}
		end.Release()
		for _, stream := range streams {
			rig.WantEqual(t, "the rest", readAll(t, stream.Body), "last")
		}
		r.get(t).Want(t, "!hit")
	})
	s.run(t, "an event stream ends with its client", "", func(t *testing.T, r *resource) {
		r.script(func(w http.ResponseWriter, request *http.Request) {
			rig.Respond(200, "first", "Content-Type", "text/event-stream")(w, request)
			_ = http.NewResponseController(w).Flush()
			<-request.Context().Done()
		})
		r.open(t).Body.Close()
		r.awaitHangUp(t)
	})
}

// awaitHangUp waits for the end of the backend's first call.
func (r *resource) awaitHangUp(t *testing.T) {
	t.Helper()
	call := r.backend.Received("GET " + r.path)[0].Context()
	rig.Eventually(t, "the backend's call ends", func() bool { return call.Err() != nil })
}

func TestOurStatusFollowsTheBackends(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{Directive: "ttl 1h"})
	for name, c := range map[string]struct {
		method string
		header []string
		answer []string
		want   string
	}{
		"stored":     {"GET", nil, nil, "fwd=uri-miss; stored"},
		"not stored": {"GET", nil, []string{"Cache-Control", "no-store"}, "fwd=uri-miss; detail=no-store"},
		"bypass":     {"GET", []string{"Authorization", "a"}, nil, "fwd=bypass; detail=credentials"},
		"write":      {"PUT", nil, nil, "fwd=bypass; detail=write"},
	} {
		s.run(t, name, "", func(t *testing.T, r *resource) {
			r.backend.Handle(c.method+" "+r.path, func(w http.ResponseWriter, request *http.Request) {
				w.WriteHeader(http.StatusEarlyHints)
				rig.Respond(200, "page", append(c.answer, "Cache-Status", "inner; hit")...)(w, request)
			})
			reply, err := r.client.Try(t.Context(), c.method, r.path, nil, c.header...)
			rig.Must(t, err)
			members := strings.Join(reply.Header["Cache-Status"], ", ")
			rig.WantEqual(t, "Cache-Status", members, "inner; hit, redis-cache; "+c.want)
		})
	}
}
