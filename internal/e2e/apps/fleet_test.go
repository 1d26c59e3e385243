package apps

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	maxLag  = 2 * time.Second // the default, which both Caddyfiles keep
	readers = 6
)

// A fleet is two nodes, each before both of two servers of an application.
type fleet struct {
	App
	example *rig.Example
	servers []*rig.Server
	nodes   []*rig.Node

	member Session
	views  []view // what is compared
}

// A view is a URL as one user gets it.
type view struct {
	path string
	user Session
}

func startFleet(t *testing.T, name string, newApp NewApp, env ...string) *fleet {
	t.Helper()
	f := &fleet{example: rig.InstallExample(t, name)}
	f.servers = []*rig.Server{f.example.Serve(t, env...), f.example.Serve(t, env...)}
	redis := rig.StartRedis(t)
	for range 2 {
		f.nodes = append(f.nodes, f.example.StartCaddy(t, f.example.Caddyfile(t), redis, rig.LongTimeout, f.servers...))
	}
	f.App = newApp(t, f.example, f.servers[0])
	f.signIn(t)
	return f
}

// signIn gives the member a new session, and chooses the views: the first URL of each kind and the few single ones,
// for the member and for a stranger.
func (f *fleet) signIn(t *testing.T) {
	t.Helper()
	f.member = SignIn(t, f, f.nodes[0].Client, Member(1))
	kinds := f.Reads()
	reads := slices.Clone(kinds[len(kinds)-1][1:])
	for _, kind := range kinds {
		reads = append(reads, kind[0])
	}
	f.views = nil
	for _, read := range reads {
		f.views = append(f.views, view{read.Path, nil}, view{read.Path, f.member})
	}
}

// change makes a change while clients read, and then holds each node's answers against the application's own.
// Some view must have changed, and some must have been a hit, or there would be nothing to get wrong.
func (f *fleet) change(t *testing.T, views []view, do func()) {
	t.Helper()
	answers(t, f.nodes[0].Client, views)
	before := answers(t, f.nodes[1].Client, views)

	stop := f.keepReading(t, views)
	do()
	// The cache comes first, so that a purge that is late gains no time.
	atOnce := answers(t, f.nodes[1].Client, views)
	stop()
	later := answers(t, f.nodes[0].Client, views)

	own := answers(t, f.servers[0].Client, views)
	for i, want := range own {
		for _, got := range []*rig.Reply{atOnce[i], later[i]} {
			if isHit(got) && !same(got, want) {
				t.Errorf("a hit differs, signed in: %t\ncache: %s\napp:   %s", views[i].user != nil, got, want)
			}
		}
	}
	if slices.EqualFunc(before, own, same) {
		t.Error("the application's answers have not changed")
	}
	if !slices.ContainsFunc(slices.Concat(before, later), isHit) {
		t.Error("nothing was a hit, before the change or after it")
	}
}

// keepReading has clients fill and hit on both nodes, so that fills race with the change.
func (f *fleet) keepReading(t *testing.T, views []view) (stop func()) {
	running, cancel := context.WithCancel(t.Context())
	var clients sync.WaitGroup
	for n := range readers {
		clients.Go(func() {
			for running.Err() == nil {
				v := views[rand.IntN(len(views))]
				_, err := f.nodes[n%2].Try(context.Background(), http.MethodGet, v.path, nil, v.user...)
				if err != nil {
					t.Error(err)
					return
				}
				time.Sleep(time.Millisecond) // Hits alone would take all the CPU from the application.
			}
		})
	}
	stop = func() {
		cancel()
		clients.Wait()
	}
	t.Cleanup(stop)
	return stop
}

func answers(t *testing.T, client rig.Client, views []view) []*rig.Reply {
	t.Helper()
	var replies []*rig.Reply
	for _, v := range views {
		replies = append(replies, client.Get(t, v.path, v.user...))
	}
	return replies
}

func isHit(reply *rig.Reply) bool { return reply.Has("hit") }

func same(a, b *rig.Reply) bool { return a.Status == b.Status && a.Body == b.Body }
