package rig

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"
)

// Link is a TCP relay that stands for the network between a client and a server.
type Link struct {
	Addr string // Dial this instead of the target.

	mu      sync.Mutex
	alive   context.Context // Ends at Cut, and the connections with it.
	cut     context.CancelFunc
	flowing chan struct{} // Closed unless stalled.
}

// StartLink relays to the target address.
func StartLink(t testing.TB, target string) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	l := &Link{Addr: listener.Addr().String(), flowing: make(chan struct{})}
	l.alive, l.cut = context.WithCancel(context.Background())
	close(l.flowing)
	t.Cleanup(func() {
		listener.Close()
		l.Cut()
	})
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go l.relay(client, target)
		}
	}()
	return l
}

// Option implements Store, for a link to a plain Redis.
func (l *Link) Option() string { return "url redis://" + l.Addr }

// Cut closes every connection, and new ones as they come, until Restore.
func (l *Link) Cut() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.cut()
}

// Stall holds all bytes back until Restore, and tells neither end.
func (l *Link) Stall() {
	l.mu.Lock()
	defer l.mu.Unlock()
	select {
	case <-l.flowing:
		l.flowing = make(chan struct{})
	default:
	}
}

// Restore undoes Cut and Stall.
func (l *Link) Restore() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.alive.Err() != nil {
		l.alive, l.cut = context.WithCancel(context.Background())
	}
	select {
	case <-l.flowing:
	default:
		close(l.flowing)
	}
}

func (l *Link) relay(client net.Conn, target string) {
	defer client.Close()
	l.mu.Lock()
	alive, hangUp := context.WithCancel(l.alive)
	l.mu.Unlock()
	defer hangUp()
	server, err := new(net.Dialer).DialContext(alive, "tcp", target)
	if err != nil {
		return
	}
	defer server.Close()
	pump := func(to, from net.Conn) {
		_, _ = io.Copy(linkWriter{l, alive, to}, from) // Any error ends the connection.
		hangUp()
	}
	go pump(server, client)
	go pump(client, server)
	<-alive.Done()
}

// linkWriter writes only while the link is neither stalled nor cut.
type linkWriter struct {
	link  *Link
	alive context.Context
	to    io.Writer
}

func (w linkWriter) Write(p []byte) (int, error) {
	w.link.mu.Lock()
	flowing := w.link.flowing
	w.link.mu.Unlock()
	select {
	case <-flowing:
	case <-w.alive.Done():
	}
	if err := w.alive.Err(); err != nil {
		return 0, err
	}
	return w.to.Write(p)
}
