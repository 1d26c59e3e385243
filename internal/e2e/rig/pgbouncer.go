package rig

import (
	"cmp"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

const pgBouncerConfig = `[databases]
* = host=127.0.0.1 port=%s
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = %s
unix_socket_dir =
pool_mode = transaction
auth_type = plain
auth_file = users
`

// PgBouncer is a pooler in transaction mode before a Postgres, for the role cache.
//
// PGBOUNCER names the program of another version.
type PgBouncer struct {
	*Process
	Addr string
	// PassesReplication says that its version, 1.23 or later, takes replication connections.
	PassesReplication bool
}

// StartPgBouncer starts a pooler for each database of the server.
func (p *Postgres) StartPgBouncer(t testing.TB) *PgBouncer {
	t.Helper()
	program, _ := exec.LookPath("pgbouncer")
	program = cmp.Or(os.Getenv("PGBOUNCER"), program, "/usr/sbin/pgbouncer") // which Debian keeps off a user's PATH
	version, err := exec.Command(program, "--version").Output()
	if err != nil {
		t.Fatalf("PgBouncer is not installed: run scripts/setup, or set PGBOUNCER (%v)", err)
	}
	var minor int
	_, err = fmt.Sscanf(string(version), "PgBouncer 1.%d", &minor)
	Must(t, err)

	b := &PgBouncer{Addr: FreeAddr(), PassesReplication: minor >= 23}
	dir := postgresDir(t)
	config := fmt.Appendf(nil, pgBouncerConfig, p.Port(), portOf(b.Addr))
	Must(t, os.WriteFile(filepath.Join(dir, "config"), config, 0o644))
	Must(t, os.WriteFile(filepath.Join(dir, "users"), fmt.Appendf(nil, "%q %q\n", "cache", PostgresPassword), 0o644))
	b.Process = spawn(t, unprivileged(t, dir, program, "config"), filepath.Join(dir, "log"))
	t.Cleanup(b.Kill)
	b.await(t, "listen", func() bool {
		conn, err := net.Dial("tcp", b.Addr)
		return err == nil && conn.Close() == nil
	})
	return b
}
