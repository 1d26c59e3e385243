package rig

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
)

// PostgresPassword is that of the role cache, for tests that look for it in logs.
const PostgresPassword = "cache-s3cret"

const hostRules = "host all,replication postgres 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 password\n"

// Postgres is a server with wal_level=logical, and one of its databases. It has the superuser postgres, who needs no
// password, and the role cache, which has REPLICATION and nothing else.
//
// POSTGRES_BIN names the folder of another version's initdb and postgres.
type Postgres struct {
	*Process
	Addr     string
	Database string

	dir      string
	settings []string
}

// StartPostgres starts a server that does not sync to disk. The settings are further ones, as in "fsync=on".
func StartPostgres(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	if testing.Testing() && testing.Short() {
		t.Skip("it needs Postgres: run scripts/test without --quick")
	}
	p := &Postgres{Addr: FreeAddr(), Database: "postgres", dir: postgresDir(t), settings: settings}
	initdb := p.command(t, "initdb",
		"--no-sync", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--locale=C")
	if output, err := initdb.CombinedOutput(); err != nil {
		t.Fatalf("initdb: %v\n%s", err, output)
	}
	Must(t, os.WriteFile(filepath.Join(p.dir, "data", "pg_hba.conf"), []byte(hostRules), 0o600))
	t.Cleanup(p.Crash)
	p.Restart(t)
	p.SQL(t, "CREATE ROLE cache LOGIN REPLICATION PASSWORD '"+PostgresPassword+"'")
	return p
}

// StartStandby starts a physical replica of the server, and waits until it streams.
func (p *Postgres) StartStandby(t testing.TB, settings ...string) *Postgres {
	t.Helper()
	standby := &Postgres{Addr: FreeAddr(), Database: p.Database, dir: postgresDir(t), settings: settings}
	backup := standby.command(t, "pg_basebackup",
		"--no-sync", "--write-recovery-conf", "--checkpoint=fast", "--dbname", p.SuperuserURL())
	if output, err := backup.CombinedOutput(); err != nil {
		t.Fatalf("pg_basebackup: %v\n%s", err, output)
	}
	t.Cleanup(standby.Crash)
	standby.Restart(t)
	Eventually(t, "the standby streams", func() bool {
		return standby.SQL(t, "SELECT status FROM pg_stat_wal_receiver") == "streaming"
	})
	return standby
}

// PostgresProgram is the path of a program such as psql or pgbench.
func PostgresProgram(t testing.TB, name string) string {
	t.Helper()
	dir := os.Getenv("POSTGRES_BIN")
	if dir == "" {
		found, err := exec.Command(filepath.Join(Root(), "scripts", "setup-postgres"), "--find").Output()
		if err != nil {
			t.Fatalf("PostgreSQL is not installed: run scripts/setup, or set POSTGRES_BIN (%v)", err)
		}
		dir = strings.TrimSpace(string(found))
	}
	return filepath.Join(dir, name)
}

// postgresDir is a folder that the server's user can write. That user could not enter one from t.TempDir.
func postgresDir(t testing.TB) string {
	dir, err := os.MkdirTemp("", "postgres")
	Must(t, err)
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	if os.Geteuid() == 0 {
		uid, err := strconv.Atoi(nobody(t).Uid)
		Must(t, err)
		Must(t, os.Chown(dir, uid, -1))
	}
	return dir
}

func nobody(t testing.TB) *user.User {
	account, err := user.Lookup("nobody")
	Must(t, err)
	return account
}

// command runs a program on the data folder.
func (p *Postgres) command(t testing.TB, program string, args ...string) *exec.Cmd {
	words := slices.Concat([]string{PostgresProgram(t, program), "-D", filepath.Join(p.dir, "data")}, args)
	return unprivileged(t, p.dir, words...)
}

// unprivileged runs a program in a folder, as nobody if this is root, whom PostgreSQL and PgBouncer refuse.
func unprivileged(t testing.TB, dir string, words ...string) *exec.Cmd {
	if os.Geteuid() == 0 {
		account := nobody(t)
		asNobody := []string{"setpriv", "--reuid", account.Uid, "--regid", account.Gid, "--clear-groups"}
		words = slices.Concat(asNobody, []string{"--pdeathsig=QUIT"}, words) // a change of user clears that signal
	}
	cmd := exec.Command(words[0], words[1:]...)
	cmd.Dir = dir
	return cmd
}

// Crash ends the server and its sessions at once, with no checkpoint.
func (p *Postgres) Crash() {
	if p.Process != nil {
		p.signal(syscall.SIGQUIT)
		p.Resume()
		<-p.exited
	}
}

// Restart crashes the server if it runs, and starts it again at the same address.
func (p *Postgres) Restart(t testing.TB) {
	t.Helper()
	p.Crash()
	args := []string{"-h", "127.0.0.1", "-p", p.Port(), "-k", ""}
	defaults := []string{"wal_level=logical", "fsync=off", "autovacuum=off", "shared_buffers=16MB"}
	for _, setting := range slices.Concat(defaults, p.settings) {
		args = append(args, "-c", setting)
	}
	p.Process = spawn(t, p.command(t, "postgres", args...), filepath.Join(p.dir, "log"))
	p.await(t, "answer", func() bool {
		_, err := p.TrySQL("SELECT 1")
		return err == nil
	})
}

// NewDatabase makes a further database on the server, so that tests can share one. Only the first can restart it.
// The options are those of CREATE DATABASE.
func (p *Postgres) NewDatabase(t testing.TB, name string, options ...string) *Postgres {
	t.Helper()
	p.SQL(t, "CREATE DATABASE "+name+" "+strings.Join(options, " "))
	return &Postgres{Process: p.Process, Addr: p.Addr, Database: name}
}

// Port is that of Addr.
func (p *Postgres) Port() string { return portOf(p.Addr) }

// URL is for the role cache.
func (p *Postgres) URL() string { return p.URLVia(p.Addr) }

// URLVia is URL through another address, such as a Link's.
func (p *Postgres) URLVia(addr string) string {
	return "postgres://cache:" + PostgresPassword + "@" + addr + "/" + p.Database + "?sslmode=disable"
}

// SuperuserURL is for the role postgres.
func (p *Postgres) SuperuserURL() string {
	return "postgres://postgres@" + p.Addr + "/" + p.Database + "?sslmode=disable"
}

// Option is the line of the global option that points at the database.
func (p *Postgres) Option() string { return "postgres " + p.URL() }

// SQL runs statements as the superuser, in a session of their own. It returns the rows of the last as psql -At
// prints them.
func (p *Postgres) SQL(t testing.TB, statements string) string {
	t.Helper()
	rows, err := p.TrySQL(statements)
	if err != nil {
		t.Fatalf("%s: %v", statements, err)
	}
	return rows
}

// TrySQL is SQL for statements that may fail.
func (p *Postgres) TrySQL(statements string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), 4*Patience)
	defer cancel()
	conn, err := pgconn.Connect(ctx, p.SuperuserURL())
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, statements).ReadAll()
	if err != nil || len(results) == 0 {
		return "", err
	}
	var lines []string
	for _, row := range results[len(results)-1].Rows {
		lines = append(lines, string(bytes.Join(row, []byte("|"))))
	}
	return strings.Join(lines, "\n"), nil
}
