package rig

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Store is a Redis of any topology.
type Store interface {
	// Option is what points the global option `redis_cache { ... }` at it.
	Option() string
}

// Redis is one server process.
type Redis struct {
	*Process
	Addr   string
	Client *redis.Client // The default user, with all rights.

	dir   string
	args  []string
	certs *Certs
}

// StartRedis starts a server that saves nothing unless told to. The args are
// further options, as in "--maxmemory", "2mb".
func StartRedis(t testing.TB, args ...string) *Redis {
	t.Helper()
	return startServer(t, "", nil, args...)
}

// StartTLSRedis starts a server that speaks TLS alone and wants a client certificate.
func StartTLSRedis(t testing.TB, certs *Certs) *Redis {
	t.Helper()
	return startServer(t, "", certs)
}

func startServer(t testing.TB, config string, certs *Certs, args ...string) *Redis {
	t.Helper()
	r := &Redis{Addr: FreeAddr(), dir: t.TempDir(), certs: certs}
	options := &redis.Options{Addr: r.Addr, DialerRetries: 1, ReadTimeout: Patience}
	listen := "port " + portOf(r.Addr)
	if certs != nil {
		options.TLSConfig = certs.ClientConfig(t)
		listen = "port 0\ntls-" + listen
		args = append(args, "--tls-ca-cert-file", certs.CA, "--tls-cert-file", certs.Cert, "--tls-key-file", certs.Key)
	}
	configPath := filepath.Join(r.dir, "redis.conf")
	config = "bind 127.0.0.1\n" + listen + "\n" + cmp.Or(config, "save \"\"\nrepl-diskless-sync-delay 0") + "\n"
	Must(t, os.WriteFile(configPath, []byte(config), 0o600))
	r.args = append([]string{configPath}, args...)
	r.Client = redis.NewClient(options)
	t.Cleanup(func() {
		r.Client.Close()
		if r.Process != nil {
			r.Kill()
		}
	})
	r.Restart(t)
	return r
}

// Restart kills the server if it runs, and starts it again at the same address,
// from the snapshot of the last SAVE if there is one.
func (r *Redis) Restart(t testing.TB) {
	t.Helper()
	if r.Process != nil {
		r.Kill()
	}
	cmd := exec.Command(cmp.Or(os.Getenv("REDIS_SERVER"), "redis-server"), r.args...)
	cmd.Dir = r.dir
	r.Process = spawn(t, cmd, filepath.Join(r.dir, "log"))
	r.await(t, "answer", func() bool { return listening(r.Addr) && r.Client.Ping(context.Background()).Err() == nil })
}

// Freeze makes the server stop answering while its connections stay open.
func (r *Redis) Freeze() { r.Pause() }

// Thaw undoes Freeze.
func (r *Redis) Thaw() { r.Resume() }

// URL is the server's address in go-redis's form.
func (r *Redis) URL() string {
	if r.certs != nil {
		return "rediss://" + r.Addr
	}
	return "redis://" + r.Addr
}

// Option implements Store.
func (r *Redis) Option() string {
	if r.certs != nil {
		return fmt.Sprintf("url %s\ntls {\nca %s\ncert %s\nkey %s\n}", r.URL(), r.certs.CA, r.certs.Cert, r.certs.Key)
	}
	return "url " + r.URL()
}

// Do runs one command, and fails the test on any error but a nil reply.
func (r *Redis) Do(t testing.TB, words ...any) *redis.Cmd {
	t.Helper()
	cmd := r.Client.Do(context.Background(), words...)
	if err := cmd.Err(); err != nil && !errors.Is(err, redis.Nil) {
		t.Fatalf("redis %v: %v", words, err)
	}
	return cmd
}

// Keys lists the keys that match a glob.
func (r *Redis) Keys(t testing.TB, glob string) []string {
	t.Helper()
	keys, err := r.Do(t, "KEYS", glob).StringSlice()
	Must(t, err)
	return keys
}

// User is an ACL user of one server.
type User struct{ URL string }

// Option implements Store.
func (u User) Option() string { return "url " + u.URL }

// AddUser creates an ACL user with the given rules, as in "~cache:* +@all".
func (r *Redis) AddUser(t testing.TB, name, rules string) User {
	t.Helper()
	password := name + "-password"
	words := []any{"ACL", "SETUSER", name, "on", ">" + password}
	for rule := range strings.FieldsSeq(rules) {
		words = append(words, rule)
	}
	r.Do(t, words...)
	return User{URL: strings.Replace(r.URL(), "://", "://"+name+":"+password+"@", 1)}
}

// IsPrimary reports whether the server runs and takes writes.
func (r *Redis) IsPrimary() bool { return r.reports("replication", "role:master") }

// AwaitSynced waits until the server is a replica with a working link to its primary.
func (r *Redis) AwaitSynced(t testing.TB) {
	t.Helper()
	r.await(t, "sync with its primary", func() bool { return r.reports("replication", "master_link_status:up") })
}

func (r *Redis) reports(section, line string) bool {
	return !r.Exited() && strings.Contains(r.Client.Info(context.Background(), section).Val(), line)
}
