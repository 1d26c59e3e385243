package compat

import (
	"net/http"
	"os"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// Today's build keeps all of a key's users but the first in hashes that version 1 does not know.
func TestVersion1PurgesEachUserOfAKey(t *testing.T) {
	binary := os.Getenv("CADDY_V1_BINARY")
	if binary == "" {
		binary = rig.BuildFrom(t, extractVersion1(t), unoptimized)
	}
	f := startFleet(t, binary)
	users := []string{"a", "b", "c"}
	for _, user := range users {
		f.today.WarmMemory(t, "/profile", bearer(user)...)
	}
	f.old.Warm(t, "/profile", bearer("of version 1")...)
	for _, user := range append(users, "of version 1") {
		f.today.Get(t, "/profile", bearer(user)...).Want(t, "hit")
	}
	version := f.old.Send(t, http.MethodPut, "/profile", nil).Version()
	for _, user := range users {
		f.today.Get(t, "/profile", bearer(user)...).WantVersion(t, version)
	}
}
