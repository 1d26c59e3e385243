package scenario

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"

	"golang.org/x/net/http2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	socketRules = "purge_on any\nharmless GET /feed\nroute /notes/:note {\nttl 10m\n}"
	change      = `{"do":"update","note":1}`
	heartbeat   = `{"type":"ping"}`
	annsLogin   = "Authorization: Bearer ann\r\n"
)

// frameOf is a short text message as a client sends it, under a mask of zeros.
func frameOf(message string) string {
	return string([]byte{0x81, 0x80 | byte(len(message)), 0, 0, 0, 0}) + message
}

// echoSocket accepts a WebSocket, and sends back the bytes that it gets.
func echoSocket(w http.ResponseWriter, _ *http.Request) {
	conn, buffers, err := http.NewResponseController(w).Hijack()
	if err != nil {
		panic(err)
	}
	defer conn.Close()
	fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n\r\n")
	_, _ = io.Copy(conn, buffers.Reader) // until the client leaves
}

// openSocket sends an upgrade, and some first bytes in the same packet. It returns once those have come back.
func (s *stage) openSocket(t *testing.T, path, header, first string) net.Conn {
	t.Helper()
	s.backend.Handle(path, echoSocket)
	conn, err := net.Dial("tcp", s.Addr)
	rig.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	fmt.Fprintf(conn, "GET %s HTTP/1.1\r\nHost: %s\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n%s\r\n%s",
		path, s.Host, header, first)
	var head string
	for next := make([]byte, 1); !strings.HasSuffix(head, "\r\n\r\n"); head += string(next) {
		_, err := conn.Read(next)
		rig.Must(t, err)
	}
	rig.WantText(t, head, " 101 ")
	wantNext(t, conn, first)
	return conn
}

func sendMessage(t *testing.T, to io.Writer, from io.Reader, message string) {
	t.Helper()
	fmt.Fprint(to, frameOf(message))
	wantNext(t, from, frameOf(message))
}

func TestWebSockets(t *testing.T) { everywhere(t, socketScenarios) }

var socketScenarios = []scenario{{
	name:   "only a signed-in client's message purges, and status names its path",
	routes: socketRules,
	play: func(t *testing.T, s *stage) {
		s.peer.Warm(t, "/notes/1")
		version := s.backend.Version.Add(1)
		s.openSocket(t, "/stranger", "", frameOf(change))
		s.openSocket(t, "/feed", annsLogin, frameOf(change))
		s.openSocket(t, "/quiet", annsLogin, frameOf(heartbeat))

		conn := s.openSocket(t, "/rooms/7/socket", annsLogin, "")
		sendMessage(t, conn, conn, change)
		s.peer.AwaitVersion(t, version, "/notes/1")
		s.openSocket(t, "/eager", annsLogin, frameOf(change))
		s.openSocket(t, "/browser", "Sec-WebSocket-Protocol: access_token, 1\r\n", frameOf(change))

		status := s.node.Admin.Get(t, "/redis-cache/status").Body
		rig.WantText(t, status, "GET /rooms/:id/socket", "GET /eager", "GET /browser")
		for _, path := range []string{"/stranger", "/feed", "/quiet"} {
			rig.WantEqual(t, "status names "+path, strings.Contains(status, path), false)
		}
	},
}}

func TestAWebSocketThatOutlastsAReloadPurgesTheNewRoutes(t *testing.T) {
	t.Parallel()
	backend := rig.StartBackend(t)
	siteWith := func(path string) rig.Site {
		return rig.Site{Before: `redis_cache {
				route ` + path + ` {
					ttl 1h
					purge_on any
				}
			}
			reverse_proxy ` + backend.Addr + ` {
				stream_close_delay 1m
			}`}
	}
	node := rig.StartNode(t, siteWith("/notes"))
	s := &stage{Client: node.Client, backend: backend}
	conn := s.openSocket(t, "/socket", annsLogin, "")
	node.Reload(t, siteWith("/drafts"))
	node.Warm(t, "/drafts")
	version := backend.Version.Add(1)
	sendMessage(t, conn, conn, change)
	node.AwaitVersion(t, version, "/drafts")
}

func TestAMessageOnAWebSocketOverHTTP2Purges(t *testing.T) {
	t.Parallel()
	site := rig.Site{Backend: rig.StartBackend(t), Global: "servers {\nprotocols h1 h2c\n}", Directive: socketRules}
	site.Backend.Handle("/socket", echoSocket)
	node := rig.StartNode(t, site, "GODEBUG=http2xconnect=1")
	node.Warm(t, "/notes/1")
	version := site.Backend.Version.Add(1)

	sent, sender := io.Pipe()
	defer sender.Close()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodConnect, "http://"+node.Addr+"/socket", sent)
	rig.Must(t, err)
	request.Host = rig.Host
	request.Header = http.Header{":protocol": {"websocket"}, "Authorization": {"Bearer ann"}}
	dial := func(_ context.Context, network, address string, _ *tls.Config) (net.Conn, error) {
		return net.Dial(network, address)
	}
	//nolint:staticcheck // net/http refuses the pseudo-header :protocol
	response, err := (&http2.Transport{AllowHTTP: true, DialTLSContext: dial}).RoundTrip(request)
	rig.Must(t, err)
	defer response.Body.Close()
	sendMessage(t, sender, response.Body, change)
	node.AwaitVersion(t, version, "/notes/1")
}
