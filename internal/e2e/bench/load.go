package main

import (
	"bytes"
	"context"
	_ "embed"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	connections = 64
	keyCount    = 1000
)

//go:embed requests.lua
var wrkScript []byte

// request is a GET. Its header is name, value, name, value.
type request struct {
	path   string
	header []string
}

func itemPath(id int) string { return "/items/" + strconv.Itoa(id) }

// items asks for the ids from, from+step, ... below end.
func items(from, end, step int, header ...string) []request {
	var requests []request
	for id := from; id < end; id += step {
		requests = append(requests, request{itemPath(id), header})
	}
	return requests
}

// wrk cycles through the requests for the chosen time, and returns how many were answered and how fast.
func (b *bench) wrk(addr string, requests []request) (count int64, perSecond float64) {
	var raw bytes.Buffer
	for _, r := range requests {
		fmt.Fprintf(&raw, "GET %s HTTP/1.1\r\nHost: %s\r\n", r.path, rig.Host)
		for i := 0; i < len(r.header); i += 2 {
			fmt.Fprintf(&raw, "%s: %s\r\n", r.header[i], r.header[i+1])
		}
		raw.WriteString("\r\n")
	}
	dir := b.TempDir()
	script := filepath.Join(dir, "requests.lua")
	list := filepath.Join(dir, "requests")
	rig.Must(b, os.WriteFile(script, wrkScript, 0o600))
	rig.Must(b, os.WriteFile(list, raw.Bytes(), 0o600))

	threads := min(max(1, runtime.NumCPU()/4), connections)
	out := b.output(exec.Command("wrk", "-t", strconv.Itoa(threads), "-c", strconv.Itoa(connections),
		"-d", strconv.Itoa(b.seconds), "-s", script, "http://"+addr, "--", list))
	var micros, failures int64
	_, err := fmt.Sscan(find(`result (.*)`, out), &count, &micros, &failures)
	if err != nil || failures > 0 || count == 0 {
		b.Fatalf("wrk's requests failed:\n%s", out)
	}
	return count, float64(count) / (time.Duration(micros) * time.Microsecond).Seconds()
}

func (b *bench) output(cmd *exec.Cmd) []byte {
	out, err := cmd.CombinedOutput()
	if err != nil {
		b.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return out
}

// sendAll sends each request once, many at a time. It returns an error unless
// every reply is a 200 whose Cache-Status has the wanted parts.
func sendAll(client rig.Client, requests []request, want ...string) error {
	group, ctx := errgroup.WithContext(context.Background())
	for worker := range connections {
		group.Go(func() error {
			for i := worker; i < len(requests); i += connections {
				reply, err := client.Try(ctx, http.MethodGet, requests[i].path, nil, requests[i].header...)
				if err != nil {
					return err
				}
				if reply.Status != http.StatusOK || !reply.Has(want...) {
					return fmt.Errorf("want a 200 with %v, got %q", want, reply)
				}
			}
			return nil
		})
	}
	return group.Wait()
}

// warm repeats the requests until one pass has the wanted Cache-Status throughout.
func (b *bench) warm(client rig.Client, requests []request, want ...string) {
	for deadline := time.Now().Add(rig.Patience); ; {
		rig.Must(b, sendAll(client, requests))
		err := sendAll(client, requests, want...)
		if err == nil {
			return
		}
		if time.Now().After(deadline) {
			b.Fatal(err)
		}
	}
}
