package rig

import (
	"cmp"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// Config is what a node runs: a Site or a Caddyfile.
type Config interface {
	// Text is a Caddyfile in which $PORT and $ADMIN stand for the node's port
	// and its admin address.
	Text() string
}

// Caddyfile is a whole Caddyfile, with $PORT and $ADMIN.
type Caddyfile string

// Text implements Config.
func (c Caddyfile) Text() string { return string(c) }

// Site is the usual Caddyfile: one site, with the directive before one backend.
type Site struct {
	Store     Store    // Nil for the process's memory alone.
	Backend   *Backend // Nil if Before holds the handlers.
	Global    string   // Further global options of Caddy.
	Options   string   // Further lines of the global option redis_cache.
	Before    string   // Further directives of the site.
	Directive string   // The lines of the directive; it is left out if Backend is nil too.
}

// Text implements Config.
func (s Site) Text() string {
	var store, handlers string
	if s.Store != nil {
		store = s.Store.Option()
	}
	if s.Backend != nil || s.Directive != "" {
		handlers = "redis_cache {\n" + s.Directive + "\n}\n"
	}
	if s.Backend != nil {
		handlers += "reverse_proxy " + s.Backend.Addr + "\n"
	}
	global := fmt.Sprintf("{\nadmin $ADMIN\nauto_https off\n%s\nredis_cache {\n%s\n%s\n}\n}\n",
		s.Global, store, s.Options)
	return global + fmt.Sprintf(":$PORT {\nbind 127.0.0.1\n%s\n%s}\n", s.Before, handlers)
}

// Node is one Caddy process. Its Client methods talk to the site.
type Node struct {
	*Process
	Client
	Admin      Client
	ConfigPath string

	binary string
	env    []string
}

// StartNode starts the Caddy under test, with further environment variables
// given as "NAME=value". A panic or a data race in it fails the test.
func StartNode(t testing.TB, config Config, env ...string) *Node {
	t.Helper()
	return StartBinary(t, Binary(t), config, env...)
}

// StartBinary is StartNode for another Caddy, such as one from Build.
func StartBinary(t testing.TB, binary string, config Config, env ...string) *Node {
	t.Helper()
	n := NewNode(t, config, env...)
	n.binary = binary
	t.Cleanup(func() { n.finish(t) })
	n.Restart(t)
	return n
}

// NewNode writes the Caddyfile to ConfigPath and starts nothing. It is for CLI.
func NewNode(t testing.TB, config Config, env ...string) *Node {
	t.Helper()
	dir := t.TempDir()
	ownEnv := []string{"XDG_CONFIG_HOME=" + dir, "XDG_DATA_HOME=" + dir, "GORACE=atexit_sleep_ms=0"}
	n := &Node{
		Client:     NewClient(t, FreeAddr()),
		Admin:      NewClient(t, FreeAddr()),
		ConfigPath: filepath.Join(dir, "Caddyfile"),
		binary:     Binary(t),
		env:        append(ownEnv, env...),
	}
	n.Host = Host
	n.write(t, config)
	return n
}

func (n *Node) write(t testing.TB, config Config) string {
	t.Helper()
	text := strings.NewReplacer("$PORT", portOf(n.Addr), "$ADMIN", n.Admin.Addr).Replace(config.Text())
	Must(t, os.WriteFile(n.ConfigPath, []byte(text), 0o600))
	return text
}

// Restart kills the node if it runs, and starts it again at the same addresses.
func (n *Node) Restart(t testing.TB) {
	t.Helper()
	const started = "serving initial configuration" // Caddy logs it once every app has started.
	earlierStarts := 0
	if n.Process != nil {
		n.Kill()
		n.HTTP.CloseIdleConnections()
		n.Admin.HTTP.CloseIdleConnections()
		earlierStarts = strings.Count(n.Log(), started)
	}
	n.Process = spawn(t, n.command("run", "--config", n.ConfigPath), n.ConfigPath+".log")
	n.await(t, "start", func() bool { return strings.Count(n.Log(), started) > earlierStarts })
}

// Reload loads a config into the running node, even if it is the same one.
func (n *Node) Reload(t testing.TB, config Config) {
	t.Helper()
	n.TryReload(t, config).WantStatus(t, http.StatusOK)
	// The old server shares the port until it closes its socket, and then drops what it was given meanwhile.
	Eventually(t, "the old servers stop listening", func() bool {
		return listenersOn(n.Addr) <= 1 && listenersOn(n.Admin.Addr) <= 1
	})
	n.HTTP.CloseIdleConnections() // the old server is closing them
}

// TryReload is Reload for a config that may be refused.
func (n *Node) TryReload(t testing.TB, config Config) *Reply {
	t.Helper()
	// Caddy replaces its admin server on each load, so the connection is not kept.
	return n.Admin.Send(t, http.MethodPost, "/load", n.write(t, config),
		"Content-Type", "text/caddyfile", "Cache-Control", "must-revalidate", "Connection", "close")
}

// Output is what a command printed, and its exit code.
type Output struct {
	Stdout, Stderr string
	Code           int
}

// CLI runs `caddy args...` in the folder of the node's Caddyfile.
func (n *Node) CLI(t testing.TB, args ...string) Output {
	t.Helper()
	var stdout, stderr strings.Builder
	cmd := n.command(args...)
	cmd.Stdout = &stdout
	cmd.Stderr = &stderr
	err := cmd.Run()
	if cmd.ProcessState == nil {
		t.Fatal(err)
	}
	failOnCrash(t, stderr.String())
	return Output{Stdout: stdout.String(), Stderr: stderr.String(), Code: cmd.ProcessState.ExitCode()}
}

func (n *Node) command(args ...string) *exec.Cmd {
	cmd := exec.Command(n.binary, args...)
	cmd.Dir = filepath.Dir(n.ConfigPath)
	cmd.Env = append(os.Environ(), n.env...)
	return cmd
}

func (n *Node) finish(t testing.TB) {
	if n.Process == nil {
		return
	}
	n.Kill()
	log := n.Log()
	if !failOnCrash(t, log) && t.Failed() {
		t.Logf("the end of the log of node %s:\n%s", n.Addr, tail(log))
	}
}

func tail(log string) string { return cmp.Or(log[max(0, len(log)-3000):], "(empty)") }

var crash = regexp.MustCompile(`WARNING: DATA RACE|panic serving|\bpanic: |fatal error: |runtime error: `)

func failOnCrash(t testing.TB, log string) bool {
	t.Helper()
	found := crash.FindStringIndex(log)
	if found != nil {
		t.Errorf("Caddy crashed or raced:\n%.6000s", log[found[0]:])
	}
	return found != nil
}
