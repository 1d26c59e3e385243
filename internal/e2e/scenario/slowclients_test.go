package scenario

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// stall sends the start of a request, and then sends and reads only what the test does.
func (s *stage) stall(t *testing.T, requestLine string, header ...string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", s.Addr)
	rig.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	rig.Must(t, conn.(*net.TCPConn).SetReadBuffer(64<<10))
	lines := append([]string{requestLine + " HTTP/1.1", "Host: " + s.Host}, header...)
	fmt.Fprint(conn, strings.Join(lines, "\r\n"), "\r\n\r\n")
	return conn
}

func readHeader(t *testing.T, conn net.Conn) *http.Response {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	rig.Must(t, err)
	return response
}

func TestSlowClients(t *testing.T) {
	t.Parallel()
	// The field is more than the sockets hold. One copy of it may overdraw the buffers, and two may not.
	field := strings.Repeat("x", 6<<20)
	large := `[{"a":"` + field + `","b":"` + strings.Repeat("y", 7<<20) + `"}]`
	venue{options: "buffers 16MiB"}.play(t, []scenario{{
		name:   "a stalled gRPC upload holds no fence until it ends",
		routes: "fence\nroute /call",
		play: func(t *testing.T, s *stage) {
			s.Warm(t, "/call")
			hold := s.backend.Hold("POST /call")
			defer hold.Release()
			conn := s.stall(t, "POST /call",
				"Content-Type: application/grpc", "Transfer-Encoding: chunked", "Expect: 100-continue")
			readHeader(t, conn) // Caddy has begun to read the body
			fmt.Fprint(conn, "2\r\nab\r\n")
			s.Get(t, "/call").Want(t, "hit")
			fmt.Fprint(conn, "0\r\n\r\n")
			hold.AwaitReached(t)
			s.Get(t, "/call").Want(t, "detail=writing")
		},
	}, {
		name:   "a client that does not read a write's answer holds no fence",
		routes: "fence\nroute /report",
		play: func(t *testing.T, s *stage) {
			s.backend.Handle("PUT /report", func(w http.ResponseWriter, _ *http.Request) {
				for err := error(nil); err == nil; {
					_, err = w.Write(bytes.Repeat([]byte("x"), 64<<10))
				}
			})
			s.Warm(t, "/report")
			conn := s.stall(t, "PUT /report")
			readHeader(t, conn)
			began := time.Now()
			s.GetUntil(t, "hit", "/report")
			if took := time.Since(began); took > store.LongestFence/2 {
				t.Errorf("the fence stood for %s", took)
			}
		},
	}, {
		name:   "the slow clients of a body that is too large to filter keep no other from its turn",
		routes: "route /log {\nmax_body 128KiB\nfilter {\nfields fields\n}\n}",
		play: func(t *testing.T, s *stage) {
			s.backend.Handle("GET /log", func(w http.ResponseWriter, _ *http.Request) {
				for err := error(nil); err == nil; {
					_, err = w.Write(bytes.Repeat([]byte("x"), 64<<10))
				}
			})
			for range 8 {
				conn := s.stall(t, "GET /log?fields=a")
				rig.Must(t, conn.SetReadDeadline(time.Now().Add(rig.Patience)))
				readHeader(t, conn)
			}
		},
	}, {
		name:   "a purged entry takes room while it is read, and filtered copies cut off their slow clients",
		routes: "route /export {\nmax_body 16MiB\nfilter {\nfields fields\n}\n}",
		play: func(t *testing.T, s *stage) {
			s.backend.Handle("GET /export", rig.Respond(http.StatusOK, large))
			s.Warm(t, "/export")
			holder := readHeader(t, s.stall(t, "GET /export"))
			s.Send(t, http.MethodPut, "/export", nil)
			s.Get(t, "/export").Want(t, "detail=buffers")

			overdrawn := readHeader(t, s.stall(t, "GET /export?fields=a"))
			time.Sleep(300 * time.Millisecond) // it is slow by now
			later := readHeader(t, s.stall(t, "GET /export?fields=a"))
			time.Sleep(300 * time.Millisecond) // and so is this one
			if got, err := io.Copy(io.Discard, later.Body); int(got) != len(`[{"a":""}]`)+len(field) {
				t.Errorf("the later client got %d bytes: %v", got, err)
			}
			if _, err := io.Copy(io.Discard, overdrawn.Body); err == nil {
				t.Error("the slow client of a copy without room was not cut off")
			}
			if _, err := io.Copy(io.Discard, holder.Body); err != nil {
				t.Errorf("the slow client that had room was cut off: %v", err)
			}
		},
	}})
}
