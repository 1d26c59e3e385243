package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"os"
	"path/filepath"

	"golang.org/x/sync/errgroup"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// profile saves a CPU profile of the node's next seconds, and runs the load meanwhile.
func (b *bench) profile(name string, node *rig.Node, seconds int, load func()) {
	path := filepath.Join(b.profiles, name+".pprof")
	rig.Must(b, os.MkdirAll(b.profiles, 0o755))
	admin := rig.NewClient(b, node.Admin.Addr)
	admin.HTTP.Timeout = 0 // The answer takes as long as the run.
	var recording errgroup.Group
	recording.Go(func() error {
		profile := fmt.Sprintf("/debug/pprof/profile?seconds=%d", seconds)
		reply, err := admin.Try(context.Background(), http.MethodGet, profile, nil)
		if err != nil {
			return err
		}
		if reply.Status != http.StatusOK {
			return fmt.Errorf("no profile: %s", reply)
		}
		return os.WriteFile(path, []byte(reply.Body), 0o600)
	})
	load()
	rig.Must(b, recording.Wait())
	log.Printf("saved %s", path)
}
