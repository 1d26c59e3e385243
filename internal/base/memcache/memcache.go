// Package memcache is a bounded map in memory, built on otter.
//
// Go compiles a generic type again in each package that can reach it, and otter
// takes seconds. So it stays behind an interface here, and is imported nowhere else.
package memcache

import "github.com/maypok86/otter/v2"

// Digest is a key that is a hash already.
type Digest = [20]byte

// Cache evicts the values least likely to be used once their weights pass its maximum.
type Cache[K comparable, V any] struct{ untyped[K] }

type untyped[K comparable] interface {
	GetIfPresent(key K) (any, bool)
	Set(key K, value any) (any, bool)
	Invalidate(key K) (any, bool)
	GetMaximum() uint64
	SetMaximum(maximum uint64)
	WeightedSize() uint64
	StopAllGoroutines() bool
}

// ByName makes a Cache with text keys.
func ByName[V any](maximum uint64, weigh func(string, V) uint32) Cache[string, V] {
	return Cache[string, V]{byName(maximum, func(key string, value any) uint32 { return weigh(key, value.(V)) })}
}

// ByDigest makes a Cache with hashes as keys.
func ByDigest[V any](maximum uint64, weigh func(Digest, V) uint32) Cache[Digest, V] {
	return Cache[Digest, V]{byDigest(maximum, func(key Digest, value any) uint32 { return weigh(key, value.(V)) })}
}

// One weighs each value alike, so that the maximum is a count.
func One[K, V any](K, V) uint32 { return 1 }

//go:noinline
func byName(maximum uint64, weigh func(string, any) uint32) untyped[string] {
	return otter.Must(&otter.Options[string, any]{MaximumWeight: maximum, Weigher: weigh})
}

//go:noinline
func byDigest(maximum uint64, weigh func(Digest, any) uint32) untyped[Digest] {
	return otter.Must(&otter.Options[Digest, any]{MaximumWeight: maximum, Weigher: weigh})
}

// GetIfPresent returns a key's value.
func (c Cache[K, V]) GetIfPresent(key K) (V, bool) { return typed[V](c.untyped.GetIfPresent(key)) }

// Set adds or replaces a key's value.
func (c Cache[K, V]) Set(key K, value V) { c.untyped.Set(key, value) }

// Invalidate removes a key, and returns the value that it had.
func (c Cache[K, V]) Invalidate(key K) (V, bool) { return typed[V](c.untyped.Invalidate(key)) }

func typed[V any](value any, found bool) (V, bool) {
	v, _ := value.(V)
	return v, found
}
