package main

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/apps"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	writesPerDirect = 5 // One of these goes past the proxy.
	firstDirect     = 3 // Early, so that a short run has one too.
)

// A workload is a series of requests that its seed decides, so each proxy of a round gets the same.
type workload struct {
	texts            *texts
	requestsPerWrite int
	nextRead         func() read
	nextWrite        func() write

	mu    sync.Mutex
	steps int
}

// A read is a GET that must be answered with a 200.
type read struct {
	path  string
	user  []string
	shows []*versionedText // what its answer must hold, besides any title that it does hold
}

// A write sends the next version of a text.
type write struct {
	edits *versionedText
	send  func(client rig.Client, text string) error
}

// An answer is what became of a request.
type answer struct {
	began, ended time.Time
	isRead       bool
	direct       bool
	fromCache    bool
	saw          []sighting
}

// A limit says whether a run ends after that many requests.
type limit func(requests int) bool

func afterRequests(count int) limit { return func(requests int) bool { return requests >= count } }

func afterTime(d time.Duration) limit {
	end := time.Now().Add(d)
	return func(int) bool { return time.Now().After(end) }
}

// play keeps each connection busy with the workload until the limit.
func (b *bench) play(work *workload, client proxyClient, ends limit) runResult {
	began := time.Now()
	answers := make([][]answer, b.clients)
	group, failed := errgroup.WithContext(context.Background())
	for connection := range answers {
		group.Go(func() error {
			for failed.Err() == nil {
				send := work.next(client, ends)
				if send == nil {
					break
				}
				a, err := send()
				if err != nil {
					return err
				}
				answers[connection] = append(answers[connection], a)
			}
			return nil
		})
	}
	rig.Must(b, group.Wait())
	return summarize(slices.Concat(answers...), time.Since(began))
}

// next is nil past the limit. It spaces the writes evenly, since a run is too short to leave their share to chance.
func (w *workload) next(client proxyClient, ends limit) func() (answer, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if ends(w.steps) {
		return nil
	}
	w.steps++
	if w.steps%w.requestsPerWrite != 0 {
		r := w.nextRead()
		return func() (answer, error) { return client.read(r, w.texts) }
	}
	chosen := w.nextWrite()
	direct := w.steps/w.requestsPerWrite%writesPerDirect == firstDirect
	return func() (answer, error) { return client.write(chosen, direct) }
}

func (c proxyClient) read(r read, all *texts) (answer, error) {
	a := answer{began: time.Now(), isRead: true}
	reply, err := apps.Call{Method: http.MethodGet, Path: r.path, Header: r.user, Status: http.StatusOK}.Try(c.Client)
	if err != nil {
		return a, err
	}
	a.ended = time.Now()
	a.fromCache = c.fromCache(reply)
	a.saw = all.seenIn(reply.Body, r.shows)
	return a, nil
}

func (c proxyClient) write(w write, direct bool) (answer, error) {
	client := c.Client
	if direct {
		client = c.backend
	}
	text := w.edits
	text.writing.Lock()
	defer text.writing.Unlock()
	a := answer{began: time.Now(), direct: direct}
	err := w.send(client, text.inVersion(len(text.edits)+1))
	a.ended = time.Now()
	text.edits = append(text.edits, edit{answered: a.ended, direct: direct})
	return a, err
}

// writing is a write of one request.
func writing(edits *versionedText, call func(text string) apps.Call) write {
	return write{edits, func(client rig.Client, text string) error {
		_, err := call(text).Try(client)
		return err
	}}
}

func skewed[T any](random *rand.Rand, choices []T) T {
	return choices[skewedIndex(random, len(choices))]
}

// skewedIndex follows Zipf's law: the nth choice comes 1/n as often as the first.
func skewedIndex(random *rand.Rand, count int) int {
	for {
		if n := random.IntN(count); random.IntN(n+1) == 0 {
			return n
		}
	}
}
