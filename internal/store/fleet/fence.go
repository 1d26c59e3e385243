package fleet

import (
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Fences are those that stand on this node.
func (f *Fleet) Fences() *store.Fences { return &f.fences }

// Fence raises a fence on this node.
func (f *Fleet) Fence(scope *invalidate.Purge) (lift func()) { return f.fences.Fence(scope) }
