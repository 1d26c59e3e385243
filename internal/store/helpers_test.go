package store_test

import (
	"context"
	"errors"
	"net/http"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/local"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/redistore"
	"github.com/caddyrediscache/caddy-redis-cache/internal/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

const (
	prefix = "cache:"
	memory = 1 << 20
	ttl    = time.Hour
)

// node is a store, with the steps that the tests are made of.
type node struct{ store.Store }

func startLocal(t *testing.T, now func() time.Time) node {
	s := local.New(now, telemetry.New())
	s.Configure(memory, 0)
	t.Cleanup(func() { s.Close() })
	return node{s}
}

func startNode(t *testing.T, url string) node {
	t.Helper()
	n := newNode(t, url)
	n.awaitState(t, "ok")
	return n
}

func newNode(t *testing.T, url string) node {
	t.Helper()
	conn, err := redisconn.New(redisconn.Address{Mode: redisconn.Standalone, URL: url}, prefix, telemetry.New())
	rig.Must(t, err)
	n := node{redistore.New(conn)}
	n.Configure(memory, rig.Patience)
	t.Cleanup(func() { n.Close() })
	return n
}

func (n node) awaitState(t *testing.T, state string) {
	t.Helper()
	rig.Eventually(t, "the state is "+state, func() bool { return n.Status().State == state })
}

func slotOf(key, variant string, marks ...string) *store.Slot {
	return &store.Slot{Key: key, Variant: keys.Variant{}.With(key, variant), Marks: marks, MaxVariants: 256}
}

func entryOf(body string, groups ...string) *store.Entry {
	return &store.Entry{
		Status: http.StatusOK, Body: []byte(body), Terms: policy.Terms{Lifetime: policy.Unlimited},
		Groups: (&invalidate.Purge{Groups: groups}).GroupMarks(),
	}
}

// try asks again while the node distrusts Redis, as it does after any stall of the machine.
func (n node) try(t *testing.T, slot *store.Slot, maxAge time.Duration) (found store.Found, err error) {
	t.Helper()
	rig.Eventually(t, "the store answers", func() bool {
		found, err = n.Lookup(slot, maxAge)
		return !errors.Is(err, redisconn.ErrDown)
	})
	if found.Lease != nil {
		t.Cleanup(found.Lease.Release)
	}
	return found, err
}

func (n node) lookup(t *testing.T, slot *store.Slot, maxAge time.Duration) store.Found {
	t.Helper()
	found, err := n.try(t, slot, maxAge)
	rig.Must(t, err)
	return found
}

// lease may have to wait for a voided fill to give its own back.
func (n node) lease(t *testing.T, slot *store.Slot) (lease store.Lease) {
	t.Helper()
	rig.Eventually(t, "the lease is free", func() bool {
		lease = n.lookup(t, slot, 0).Lease
		return lease != nil
	})
	return lease
}

func commit(lease store.Lease, slot *store.Slot, entry *store.Entry) error {
	return lease.Commit(ttl, store.Write{Variant: slot.Variant, Entry: entry})
}

func (n node) fill(t *testing.T, slot *store.Slot, entry *store.Entry) {
	t.Helper()
	rig.Must(t, commit(n.lease(t, slot), slot, entry))
}

func (n node) purge(t *testing.T, purge invalidate.Purge) {
	t.Helper()
	rig.Must(t, n.Purge(&purge))
}

// holds spells what a slot has: its body, "soft " and its body, or nothing.
func (n node) holds(t *testing.T, slot *store.Slot) string {
	t.Helper()
	switch found := n.lookup(t, slot, store.NoLease); {
	case found.Entry == nil:
		return ""
	case found.Soft:
		return "soft " + string(found.Entry.Body)
	default:
		return string(found.Entry.Body)
	}
}

// want checks the memory tier first, since a Lookup would renew its copy.
func (n node) want(t *testing.T, slot *store.Slot, want string) {
	t.Helper()
	if copied := n.peek(slot); copied != nil && string(copied.Body) != want {
		t.Errorf("memory has %q for %s, want %q", copied.Body, slot.Key, want)
	}
	if got := n.holds(t, slot); got != want {
		t.Errorf("%s holds %q, want %q", slot.Key, got, want)
	}
}

func (n node) peek(slot *store.Slot) *store.Entry { return n.Peek(slot.Key, slot.Variant, time.Now()) }

// warm reads a slot until the memory tier, if there is one, serves it.
func (n node) warm(t *testing.T, slot *store.Slot) {
	t.Helper()
	rig.Eventually(t, "memory serves "+slot.Key, func() bool {
		return n.holds(t, slot) != "" && (n.peek(slot) != nil || n.Status().MemoryLimit == 0)
	})
}

func wantError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got the error %v, want %v", got, want)
	}
}

// watched is a barrier: Await asks for Done only once it follows the fill.
type watched struct {
	context.Context
	asked context.CancelFunc
}

func (w watched) Done() <-chan struct{} {
	w.asked()
	return w.Context.Done()
}

// follow starts to wait for the fill that holds a slot.
func (n node) follow(t *testing.T, slot *store.Slot) <-chan store.Outcome {
	t.Helper()
	busy, outcome := n.lookup(t, slot, ttl).Busy, make(chan store.Outcome, 1)
	waiting, asked := context.WithCancel(t.Context())
	go func() {
		defer asked()
		ctx, cancel := context.WithTimeout(t.Context(), rig.Patience)
		defer cancel()
		if ended := n.Await(watched{ctx, asked}, slot, busy); ctx.Err() == nil {
			outcome <- ended
		}
		close(outcome)
	}()
	<-waiting.Done()
	return outcome
}

func outcomeOf(t *testing.T, following <-chan store.Outcome) store.Outcome {
	t.Helper()
	outcome, ended := <-following
	if !ended {
		t.Fatal("the waiter was never woken")
	}
	return outcome
}
