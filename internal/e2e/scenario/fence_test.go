package scenario

import (
	"bufio"
	"fmt"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestFence(t *testing.T) { everywhere(t, fenceScenarios) }

// beginHeldWrite starts a PUT that has committed and is not answered until finish.
func beginHeldWrite(t *testing.T, s *stage, path string) (finish func()) {
	t.Helper()
	hold := s.backend.Hold("PUT " + path)
	write := s.Begin(http.MethodPut, path, nil)
	hold.AwaitReached(t)
	return func() {
		hold.Release()
		write.Reply(t)
	}
}

var fenceScenarios = []scenario{
	{
		name:   "it covers what the write could purge, until the last write has ended",
		routes: "fence\nroute /fenced/:id",
		play: func(t *testing.T, s *stage) {
			s.peer.Warm(t, "/fenced/1")
			s.peer.Warm(t, "/fenced/2")
			first := beginHeldWrite(t, s, "/fenced/1")
			second := beginHeldWrite(t, s, "/fenced/1")
			first()
			s.peer.Get(t, "/fenced/1").Want(t, "fwd=bypass", "detail=writing").WantVersion(t, 3)
			s.peer.Get(t, "/fenced/2").Want(t, "hit")
			second()
			s.peer.Warm(t, "/fenced/1").WantVersion(t, 3)
		},
	},
	{
		name:   "after a refusal the entries serve again",
		routes: "fence\nroute /refused",
		play: func(t *testing.T, s *stage) {
			s.backend.Handle("PUT /refused", rig.Respond(http.StatusUnprocessableEntity, nil))
			s.Warm(t, "/refused")
			beginHeldWrite(t, s, "/refused")()
			s.Get(t, "/refused").Want(t, "hit")
		},
	},
	{
		name: "it follows the rules from outside, and spares routes without it",
		routes: "purge_on any\nfence\nroute /all\nroute /own/:id {\npurge_on PUT /star/:id\n}\n" +
			"route /open {\nfence off\n}",
		play: func(t *testing.T, s *stage) {
			for _, path := range []string{"/all", "/own/1", "/own/2", "/open"} {
				s.peer.Warm(t, path)
			}
			defer beginHeldWrite(t, s, "/star/1")()
			s.peer.Get(t, "/all").Want(t, "detail=writing")
			s.peer.Get(t, "/own/1").Want(t, "detail=writing")
			s.peer.Get(t, "/own/2").Want(t, "hit")
			s.peer.Get(t, "/open").Want(t, "hit")
		},
	},
	{
		name:   "a value from the write's response counts as any",
		routes: "fence\nroute /any/:id {\npurge_on PUT /new id={response.id}\n}",
		play: func(t *testing.T, s *stage) {
			s.peer.Warm(t, "/any/1")
			defer beginHeldWrite(t, s, "/new")()
			s.peer.Get(t, "/any/1").Want(t, "detail=writing")
		},
	},
	{
		name:   "it covers params from the entry's response",
		routes: "fence\nroute /shelves/:name {\nparam book {response.books.*.id}\npurge_on PUT /books/:book\n}",
		play: func(t *testing.T, s *stage) {
			for _, path := range serveShelves(s) {
				s.peer.Warm(t, path)
			}
			defer beginHeldWrite(t, s, "/books/1")()
			s.peer.Get(t, "/shelves/a").Want(t, "detail=writing")
			s.peer.Get(t, "/shelves/b").Want(t, "hit")
		},
	},
	{
		name:   "a slow upload holds none",
		routes: "fence\nmax_body 1KiB\nroute /upload",
		play: func(t *testing.T, s *stage) {
			for _, size := range []int{10, 1 << 16} {
				s.peer.Warm(t, "/upload")
				hold := s.backend.Hold("PUT /upload")
				conn, err := net.Dial("tcp", s.Addr)
				rig.Must(t, err)
				defer conn.Close()
				fmt.Fprintf(conn, "PUT /upload HTTP/1.1\r\nHost: %s\r\nContent-Length: %d\r\n", s.Host, size)
				fmt.Fprint(conn, "Expect: 100-continue\r\n\r\n")
				replies := bufio.NewReader(conn)
				_, err = http.ReadResponse(replies, nil) // Caddy has begun to read the body
				rig.Must(t, err)
				fmt.Fprint(conn, strings.Repeat("x", size-1))
				s.peer.Get(t, "/upload").Want(t, "hit")

				fmt.Fprint(conn, "x")
				hold.AwaitReached(t)
				s.peer.Get(t, "/upload").Want(t, "detail=writing")
				hold.Release()
			}
		},
	},
}
