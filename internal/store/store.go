// Package store is the contract of a place for entries, and what its two implementations share. The package local keeps
// entries in this process, and redistore keeps them in Redis.
//
// A read calls Peek, and then Lookup. On a miss, Lookup gives one request the Lease to fill the slot, and the others
// Await that fill. A write calls BeginWrite, and Purge once the backend has answered. A purge is final when no node can
// serve what it names.
package store

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// The errors that a caller tells apart. Any other means that the store is unavailable.
var (
	ErrPurged  = errors.New("the entry was purged while it was fetched")
	ErrForeign = errors.New("the key holds a value that the cache did not write")
	ErrFull    = errors.New("redis has no room for the entry")
	ErrOwed    = errors.New(
		"redis is unavailable: the purge is kept, and applied before this node uses the cache again")
)

// Store is a place for entries. Once Purge returns nil, no Peek or Lookup on
// any node finds what it named, and no lease from before it can commit.
type Store interface {
	// Peek returns an entry if this process holds it. It does no I/O.
	Peek(key string, variant keys.Variant, now time.Time) *Entry
	// Lookup finds a slot's entry. If there is none, or it is older than maxAge or its own lifetime, Lookup also takes
	// the lease to fill the slot, or says which fill holds it.
	Lookup(slot *Slot, maxAge time.Duration) (Found, error)
	// Await waits for the end of the fill that a Lookup found in progress, for 30 s at most.
	// Every 5 s of the fill, it returns Overdue to one waiter in the fleet.
	Await(ctx context.Context, slot *Slot, fill string) FillEnd
	Purge(purge *invalidate.Purge) error

	// Inspect lists what a key holds.
	Inspect(key string) (Contents, error)
	Status() Status
	// Claim reports whether this node may do a named piece of work. If so, no other node may for the time given.
	Claim(name string, keep time.Duration) bool
	// Clock converts this node's time to the clock that all nodes share.
	Clock(now time.Time) time.Time

	WriteTracker
	Fencer

	// Configure applies the settings that a reload may change, and starts the store if need be.
	Configure(memoryBytes int64, timeout time.Duration)
	// Close stops the store, and returns the purges that it could not deliver.
	Close() []*invalidate.Purge
}

// NoLease as a Lookup's maxAge asks only for the entry, and never takes the lease.
const NoLease time.Duration = -1

// Slot is the place of one response.
type Slot struct {
	Key     string
	Variant keys.Variant
	// Marks are the names that the entry can be purged by, besides its key. invalidate.ParseMark reads one.
	Marks []string
	// Owner is the user whose variant this is, such as a digest of their credentials. It is empty for a shared entry,
	// and Peek does not need it. A variant must always come with the same owner.
	Owner string
	// Credentials is the key of the credentials that the entry is private to, or empty. A purge
	// of those Credentials reaches the entry. Peek does without it.
	Credentials string
	// MaxVariants bounds the variants that one owner has under the key.
	MaxVariants int
}

func (s *Slot) isReachedBy(purge *invalidate.Purge) bool {
	return purge.Covers(s.Key, s.Marks) || s.Credentials != "" && slices.Contains(purge.Keys, s.Credentials)
}

// Found is the result of a Lookup. It can be wholly empty: the store saw a fresh entry and so took no lease, and only
// then found that the entry was purged. The caller then asks again with a maxAge of 0, which takes the lease.
type Found struct {
	Entry *Entry
	// Soft says that the entry was purged softly: it may serve stale_if_error and nothing else.
	Soft bool
	// InMemory says that no other process was asked.
	InMemory bool

	Lease Lease
	// Busy names the fill that holds the lease.
	Busy string
}

// Lease is the right to fill a slot. A purge takes it away.
type Lease interface {
	// Commit stores entries under the slot's key, keeps them for at least the time given, and ends the lease. It
	// returns ErrPurged, and stores nothing, if a purge has named them since the lease was taken.
	Commit(keep time.Duration, puts ...Put) error
	// Release ends the lease, if it has not ended.
	Release()
}

// Put is an entry to commit.
type Put struct {
	Variant keys.Variant
	Entry   *Entry
}

// FillEnd is how a fill ended.
type FillEnd uint8

// The ways in which a fill ends.
const (
	// Finished fills ran their course, and may have stored an entry.
	Finished FillEnd = iota
	// Voided fills were purged or lost their node, so another is worth waiting for.
	Voided
	// Overdue says that the fill seems to hang, and that this waiter was elected to fetch as well. Its next Lookup
	// gets a lease beside the first. Whichever of the two ends first ends the fill.
	Overdue
)

// Contents is what one key holds.
type Contents struct {
	Entries []*Entry
	Fills   int
	// UnlistedOwners counts the owners past ListedOwners, whose entries are left out.
	UnlistedOwners int
}

// ListedOwners is how many owners of a key Inspect lists entries for.
const ListedOwners = 256

// Status is the state of a store, for operators.
type Status struct {
	// Store is "redis" or "process".
	Store string `json:"store"`
	// State is "ok", "down", or "recovering" while nodes settle what they owe.
	State         string `json:"state"`
	Node          string `json:"node,omitempty"`
	Nodes         int    `json:"nodes"`
	MemoryServing bool   `json:"memory_serving"`
	MemoryBytes   int64  `json:"memory_bytes"`
	MemoryLimit   int64  `json:"memory_limit"`
	OwedPurges    int    `json:"owed_purges"`
	OwedJobs      int    `json:"owed_jobs"`
	// RedisMemory is nil without Redis.
	RedisMemory *RedisMemory `json:"redis_memory,omitempty"`
}

// RedisMemory is the memory of the Redis primary that has the least room.
type RedisMemory struct {
	Used int64 `json:"used"`
	// Limit is how far the cache fills it, or 0 if there is no limit.
	Limit int64 `json:"limit"`
	// Full says that nothing new is stored.
	Full bool `json:"full"`
	// Freeing says that this node has freed entries to make room within the last minute.
	Freeing bool `json:"freeing"`
}
