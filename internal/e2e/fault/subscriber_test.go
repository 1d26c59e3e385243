package fault

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// subscriberRelay can silence a node's subscriptions while its commands still
// work, as when a firewall forgets one flow. Only the lease reveals that.
type subscriberRelay struct {
	addr    string
	silence sync.RWMutex // Locked to hold back what Redis sends to subscribers.
}

func startSubscriberRelay(t *testing.T, target string) *subscriberRelay {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	r := &subscriberRelay{addr: listener.Addr().String()}
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go r.serve(client, target)
		}
	}()
	return r
}

func (r *subscriberRelay) serve(client net.Conn, target string) {
	defer client.Close()
	server, err := net.Dial("tcp", target)
	if err != nil {
		return
	}
	var subscribed atomic.Bool
	go func() {
		defer server.Close()
		pump(server, client, func(sent []byte) {
			if bytes.Contains(sent, []byte("\r\nsubscribe\r\n")) {
				subscribed.Store(true)
			}
		})
	}()
	pump(client, server, func([]byte) {
		if subscribed.Load() {
			r.silence.RLock()
			defer r.silence.RUnlock()
		}
	})
}

// pump copies until either end fails, and shows each piece to a function before it passes it on.
func pump(to io.Writer, from io.Reader, before func([]byte)) {
	_, _ = io.Copy(to, io.TeeReader(from, observer(before)))
}

type observer func([]byte)

func (o observer) Write(p []byte) (int, error) {
	o(p)
	return len(p), nil
}
