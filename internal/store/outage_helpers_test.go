package store_test

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/storetest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	prefix = storetest.Prefix
	memory = storetest.Memory
)

// node is a storetest.Node under the names that the tests of outages use.
type node struct{ storetest.Node }

func startNode(t *testing.T, url string) node { return node{storetest.StartNode(t, url)} }

func newNode(t *testing.T, url string) node {
	return node{storetest.NewNode(t, redisconn.Address{Mode: redisconn.Standalone, URL: url})}
}

func startWithRedis(t *testing.T) (node, *rig.Redis) {
	n, redis := storetest.StartWithRedis(t)
	return node{n}, redis
}

func (n node) awaitState(t *testing.T, state string)                      { n.AwaitState(t, state) }
func (n node) lease(t *testing.T, slot *store.Slot) store.Lease           { return n.Lease(t, slot) }
func (n node) fill(t *testing.T, slot *store.Slot, entry *store.Entry)    { n.Fill(t, slot, entry) }
func (n node) purge(t *testing.T, purge invalidate.Purge)                 { n.MustPurge(t, purge) }
func (n node) want(t *testing.T, slot *store.Slot, want string)           { n.Want(t, slot, want) }
func (n node) peek(slot *store.Slot) *store.Entry                         { return n.Copy(slot) }
func (n node) warm(t *testing.T, slot *store.Slot)                        { n.Warm(t, slot) }
func (n node) follow(t *testing.T, slot *store.Slot) <-chan store.Outcome { return n.Follow(t, slot) }
