package rig

import (
	"os"
	"path/filepath"
	"testing"
)

// Follows reports whether the server is a replica of that primary, with a working link.
func (r *Redis) Follows(primary *Redis) bool {
	return r.reports("replication", "master_port:"+portOf(primary.Addr)+"\r\nmaster_link_status:up")
}

// DropSnapshot makes the next Restart begin empty.
func (r *Redis) DropSnapshot(t testing.TB) {
	t.Helper()
	Must(t, os.RemoveAll(filepath.Join(r.dir, "dump.rdb")))
}
