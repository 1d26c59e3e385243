package rig

import (
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

// startPatience bounds the start of a real application, which loads thousands of files.
const startPatience = 4 * Patience

// Example is the installed backend of examples/directus or examples/wagtail, on a Postgres of its own.
type Example struct {
	Name     string
	Postgres *Postgres

	home string
}

// Server is a running backend of an example. Its Client goes past the cache.
type Server struct {
	*Process
	Client
}

// InstallExample does what scripts/example does before it starts the backend. The settings go to Postgres.
func InstallExample(t testing.TB, name string, settings ...string) *Example {
	t.Helper()
	e := &Example{Name: name, Postgres: StartPostgres(t, settings...), home: t.TempDir()}
	e.Postgres.runFile(t, e.file("database.sql"))
	e.Postgres.Database = name
	if output, err := e.backend("install", FreeAddr(), "CADDY_BINARY="+Binary(t)).CombinedOutput(); err != nil {
		t.Fatalf("installing %s: %v\n%s", name, err, output)
	}

	node := NewNode(t, e.Caddyfile(t), e.env(FreeAddr())...)
	script := filepath.Join(e.home, "setup.sql")
	check := node.CLI(t, "redis-cache", "postgres", "check", "--config", node.ConfigPath)
	Must(t, os.WriteFile(script, []byte(check.Stdout), 0o600))
	e.Postgres.runFile(t, script)
	return e
}

// Serve starts one more backend, with further environment variables given as "NAME=value".
func (e *Example) Serve(t testing.TB, env ...string) *Server {
	t.Helper()
	client := NewClient(t, FreeAddr())
	client.Host = Host
	process := Spawn(t, e.backend("serve", client.Addr, env...), filepath.Join(t.TempDir(), "log"))
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the end of the log of %s:\n%s", e.Name, tail(process.Log()))
		}
	})
	for deadline := time.Now().Add(startPatience); !listening(client.Addr); time.Sleep(100 * time.Millisecond) {
		if process.Exited() || time.Now().After(deadline) {
			t.Fatalf("%s did not start", e.Name)
		}
	}
	return &Server{process, client}
}

// Caddyfile is the example's, at the rig's ports.
func (e *Example) Caddyfile(t testing.TB) Caddyfile {
	t.Helper()
	return exampleCaddyfile(t, e.file("Caddyfile"))
}

// StartCaddy runs a Caddyfile like the example's before the servers, and waits until it follows the database.
// The options are further lines of its global option.
func (e *Example) StartCaddy(t testing.TB, file Caddyfile, redis *Redis, options string, servers ...*Server) *Node {
	t.Helper()
	var addrs []string
	for _, server := range servers {
		addrs = append(addrs, server.Addr)
	}
	text := strings.Replace(file.Text(), "127.0.0.1:{$BACKEND_PORT:8081}", strings.Join(addrs, " "), 1)
	node := StartNode(t, Caddyfile(text).withRedis(redis, options), e.env(addrs[0])...)
	node.AwaitMetric(t, "feed_up", 1)
	return node
}

func (e *Example) file(name string) string { return filepath.Join(Root(), "examples", e.Name, name) }

func (e *Example) env(addr string) []string {
	return []string{"BACKEND_PORT=" + portOf(addr), "POSTGRES_PORT=" + e.Postgres.Port()}
}

func (e *Example) backend(verb, addr string, env ...string) *exec.Cmd {
	cmd := exec.Command(e.file("backend"), verb, e.home)
	cmd.Env = slices.Concat(os.Environ(), e.env(addr), env)
	return cmd
}

// exampleCaddyfile reads a Caddyfile of examples/, and gives it the ports of a node.
func exampleCaddyfile(t testing.TB, path string) Caddyfile {
	t.Helper()
	text, err := os.ReadFile(path)
	Must(t, err)
	ports := strings.NewReplacer("127.0.0.1:{$ADMIN_PORT:2019}", "$ADMIN", "{$PORT:8080}", "$PORT")
	return Caddyfile(ports.Replace(string(text)))
}

// withRedis points a Caddyfile of examples/ at a Redis, and adds lines to its global option.
func (c Caddyfile) withRedis(redis *Redis, options string) Caddyfile {
	return Caddyfile(strings.Replace(c.Text(), "{$REDIS_PORT:6390}", portOf(redis.Addr)+"\n"+options, 1))
}

// runFile runs a script with psql, as the superuser.
func (p *Postgres) runFile(t testing.TB, path string) {
	t.Helper()
	Run(t, Root(), PostgresProgram(t, "psql"), "--no-psqlrc", "--set=ON_ERROR_STOP=1", "--file="+path, p.SuperuserURL())
}
