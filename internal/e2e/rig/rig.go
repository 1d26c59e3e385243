// Package rig runs what black-box tests need, all on loopback: real Redis
// servers, real Caddy processes, a scripted backend and links that can be cut.
// It imports nothing of the product. Whatever it starts ends with the test.
//
//	redis, backend := rig.StartRedis(t), rig.StartBackend(t)
//	node := rig.StartNode(t, rig.Site{Store: redis, Backend: backend, Directive: "ttl 1m"})
//	node.Get(t, "/a").Want(t, "fwd=uri-miss", "stored")
//	node.Get(t, "/a").Want(t, "hit")
//
// Methods take the test that calls them, so subtests can share one node.
//
// CADDY_BINARY names a ready Caddy to use instead of building ./cmd/caddy, and
// REDIS_SERVER another server than redis-server, such as Valkey.
package rig

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net"
	"os"
	"strconv"
	"sync"
	"testing"
	"time"
)

// Patience bounds every wait. It is long enough for a loaded machine under -race.
const Patience = 30 * time.Second

// Eventually polls until check holds, and fails the test if it never does.
func Eventually(t testing.TB, what string, check func() bool) {
	t.Helper()
	if !poll(check) {
		t.Fatalf("not within %s: %s", Patience, what)
	}
}

func poll(check func() bool) bool {
	for deadline := time.Now().Add(Patience); !check(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}

// Must fails the test on an error.
func Must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The ports of servers lie below the ephemeral range, so no outgoing connection takes one while its server is down.
const (
	firstPort = 10000
	portCount = 22000
)

// portLocks keeps the sockets of lockPort from the garbage collector, which would close them.
var portLocks sync.Map

// FreeAddr returns an unused loopback address that no other test gets.
func FreeAddr() string {
	for {
		port := firstPort + rand.IntN(portCount)
		if !lockPort(port) {
			continue
		}
		addr := "127.0.0.1:" + strconv.Itoa(port)
		if listener, err := net.Listen("tcp", addr); err == nil {
			listener.Close()
			return addr
		}
	}
}

// lockPort keeps a port from the tests of all packages, each of which is a process, until this one ends.
// The lock is a UDP socket. It has a port above those of the servers, since Caddy needs theirs for HTTP/3.
func lockPort(port int) bool {
	lock, err := net.ListenPacket("udp", "127.0.0.1:"+strconv.Itoa(port+portCount))
	if err == nil {
		portLocks.Store(port, lock)
	}
	return err == nil
}

func portOf(addr string) string {
	_, port, _ := net.SplitHostPort(addr)
	return port
}

func listening(addr string) bool {
	conn, err := net.Dial("tcp", addr)
	if err == nil {
		conn.Close()
	}
	return err == nil
}

// listenersOn counts the sockets that share a port. Only on Linux does Caddy open more than one.
func listenersOn(addr string) int {
	port, _ := strconv.Atoi(portOf(addr))
	table, _ := os.ReadFile("/proc/net/tcp")
	return bytes.Count(table, fmt.Appendf(nil, ":%04X 00000000:0000 0A ", port))
}
