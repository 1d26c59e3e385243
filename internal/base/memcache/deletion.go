package memcache

import "github.com/maypok86/otter/v2"

// ByDigestNotifying is ByDigest for a Cache that reports each value that it evicts, replaces or invalidates.
// deleted runs under a lock of the cache, and so must not call it or wait for anything that does.
func ByDigestNotifying[V any](maximum uint64, weigh func(V) uint32, deleted func(V)) Cache[Digest, V] {
	weighAny := func(_ Digest, value any) uint32 { return weigh(value.(V)) }
	deletedAny := func(value any) { deleted(value.(V)) }
	return Cache[Digest, V]{byDigestNotifying(maximum, weighAny, deletedAny)}
}

//go:noinline
func byDigestNotifying(maximum uint64, weigh func(Digest, any) uint32, deleted func(any)) untyped[Digest] {
	return otter.Must(&otter.Options[Digest, any]{
		MaximumWeight:    maximum,
		Weigher:          weigh,
		OnAtomicDeletion: func(event otter.DeletionEvent[Digest, any]) { deleted(event.Value) },
	})
}
