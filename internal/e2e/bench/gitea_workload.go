package main

import (
	"math/rand/v2"
	"sync"
)

const (
	requestsPerWrite = 50
	writesPerDirect  = 5 // One of these goes past the proxy.
	firstDirect      = 3 // Early, so that a slow run has one too.
)

// A step is one request of the workload.
type step struct {
	user  []string
	path  string           // of a read
	shows []*versionedText // what its answer must hold

	edits  *versionedText // Nil for a read.
	direct bool
}

// A workload is a series of steps that its seed decides, so each proxy of a round gets the same.
type workload struct {
	forge *forge

	mu     sync.Mutex
	random *rand.Rand
	steps  int
}

func newWorkload(f *forge, seed int) *workload {
	return &workload{forge: f, random: rand.New(rand.NewPCG(uint64(seed), 0))}
}

// next spaces the writes evenly, since a run is too short for chance to give each its share.
func (w *workload) next() step {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.steps++
	user := skewed(w.random, w.forge.tokens)
	repo := skewed(w.random, w.forge.repos)
	issue := skewed(w.random, repo.issues)

	choices := readsOf(repo, issue)
	if w.steps%requestsPerWrite == 0 {
		writes := w.steps / requestsPerWrite
		direct := writes%writesPerDirect == firstDirect
		choices = []step{{edits: issue.title, direct: direct}, {edits: issue.comment, direct: direct}}
	}
	chosen := choices[w.random.IntN(len(choices))]
	chosen.user = user
	return chosen
}

// readsOf has the eight URLs of examples/gitea/workload.
func readsOf(repo forgeRepo, issue forgeIssue) []step {
	var titles []*versionedText
	for _, each := range repo.issues {
		titles = append(titles, each.title)
	}
	return []step{
		{path: "/user"},
		{path: "/user/repos"},
		{path: repo.path},
		{path: repo.path + "/branches"},
		{path: repo.path + "/labels"},
		{path: repo.path + "/issues", shows: titles},
		{path: issue.path, shows: []*versionedText{issue.title}},
		{path: issue.path + "/comments", shows: []*versionedText{issue.comment}},
	}
}

// skewed follows Zipf's law: the nth choice comes 1/n as often as the first.
func skewed[T any](random *rand.Rand, choices []T) T {
	for {
		if n := random.IntN(len(choices)); random.IntN(n+1) == 0 {
			return choices[n]
		}
	}
}
