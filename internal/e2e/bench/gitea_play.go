package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const forgeConnections = 20

// A forgeClient talks to a running proxy.
type forgeClient struct {
	rig.Client
	fromCache func(*rig.Reply) bool // whether the reply took no call of Gitea
}

// An answer is what became of a step.
type answer struct {
	began, ended time.Time
	isRead       bool
	direct       bool
	fromCache    bool
	saw          []sighting
}

// prime reads once, as each user, what the workload never edits.
func (b *bench) prime(f *forge, client forgeClient) {
	group, ctx := errgroup.WithContext(context.Background())
	for _, user := range f.tokens {
		group.Go(func() error {
			for _, repo := range f.repos {
				for _, s := range readsOf(repo, repo.issues[0]) {
					if s.shows != nil {
						continue
					}
					if _, err := callAPI(ctx, client.Client, http.MethodGet, s.path, nil, user); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	rig.Must(b, group.Wait())
}

// play keeps each connection busy with the workload, and returns the answers that came after the warm-up.
func (b *bench) play(f *forge, client forgeClient, seed int) []answer {
	work := newWorkload(f, seed)
	from := time.Now().Add(b.giteaWarmUp())
	until := from.Add(b.giteaTime())
	answers := make([][]answer, forgeConnections)
	group, ctx := errgroup.WithContext(context.Background())
	for connection := range answers {
		group.Go(func() error {
			for time.Now().Before(until) {
				a, err := f.take(ctx, client, work.next())
				if err != nil {
					return err
				}
				if a.ended.After(from) && a.ended.Before(until) {
					answers[connection] = append(answers[connection], a)
				}
			}
			return nil
		})
	}
	rig.Must(b, group.Wait())
	all := slices.Concat(answers...)
	if len(all) == 0 {
		b.Fatalf("no request was answered in %s", b.giteaTime())
	}
	return all
}

func (f *forge) take(ctx context.Context, client forgeClient, s step) (answer, error) {
	switch {
	case s.edits == nil:
		return client.read(ctx, s)
	case s.direct:
		return writeText(ctx, f.Client, s)
	default:
		return writeText(ctx, client.Client, s)
	}
}

func (c forgeClient) read(ctx context.Context, s step) (answer, error) {
	a := answer{began: time.Now(), isRead: true}
	reply, err := callAPI(ctx, c.Client, http.MethodGet, s.path, nil, s.user)
	if err != nil {
		return a, err
	}
	a.ended = time.Now()
	a.fromCache = c.fromCache(reply)
	for _, text := range s.shows {
		version, found := text.versionIn(reply.Body)
		if !found {
			return a, fmt.Errorf("the %s of %s is not in %s", text.field, text.path, reply)
		}
		a.saw = append(a.saw, sighting{text, version})
	}
	return a, nil
}

func writeText(ctx context.Context, client rig.Client, s step) (answer, error) {
	text := s.edits
	text.writing.Lock()
	defer text.writing.Unlock()
	a := answer{began: time.Now(), direct: s.direct}
	_, err := callAPI(ctx, client, http.MethodPatch, text.path, text.body(len(text.edits)+1), s.user)
	a.ended = time.Now()
	text.edits = append(text.edits, edit{answered: a.ended, direct: s.direct})
	return a, err
}

func callAPI(ctx context.Context, client rig.Client, method, path string, body any, user []string) (*rig.Reply, error) {
	reply, err := client.Try(ctx, method, "/api/v1"+path, body, user...)
	if err == nil && reply.Status != http.StatusOK && reply.Status != http.StatusCreated {
		err = fmt.Errorf("want a 200 or a 201, got %s", reply)
	}
	return reply, err
}
