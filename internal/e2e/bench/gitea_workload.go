package main

import (
	"math/rand/v2"
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/apps"
)

const (
	forgeRequestsPerWrite = 50
	forgeAPI              = "/api/v1"
)

func (f *forge) workload(seed int) *workload {
	random := rand.New(rand.NewPCG(uint64(seed), 0))
	choose := func() (user []string, repo forgeRepo, issue forgeIssue) {
		user = skewed(random, f.tokens)
		repo = skewed(random, f.repos)
		return user, repo, skewed(random, repo.issues)
	}
	return &workload{
		texts:            f.texts,
		requestsPerWrite: forgeRequestsPerWrite,
		nextRead:         func() read { return anyOf(random, readsOf(choose())) },
		nextWrite: func() write {
			user, _, issue := choose()
			return anyOf(random, writesOf(user, issue))
		},
	}
}

// readsOf has the eight URLs of examples/gitea/workload.
func readsOf(user []string, repo forgeRepo, issue forgeIssue) []read {
	get := func(path string, shows ...*versionedText) read { return read{forgeAPI + path, user, shows} }
	var titles []*versionedText
	for _, each := range repo.issues {
		titles = append(titles, each.title)
	}
	return []read{
		get("/user"),
		get("/user/repos"),
		get(repo.path),
		get(repo.path + "/branches"),
		get(repo.path + "/labels"),
		get(repo.path+"/issues", titles...),
		get(issue.path, issue.title),
		get(issue.path+"/comments", issue.comment),
	}
}

func writesOf(user []string, issue forgeIssue) []write {
	patch := func(edits *versionedText, path, field string, status int) write {
		return writing(edits, func(text string) apps.Call {
			body := map[string]string{field: text}
			return apps.Call{Method: http.MethodPatch, Path: forgeAPI + path, Body: body, Header: user, Status: status}
		})
	}
	return []write{
		patch(issue.title, issue.path, "title", http.StatusCreated),
		patch(issue.comment, issue.commentPath, "body", http.StatusOK),
	}
}

func anyOf[T any](random *rand.Rand, choices []T) T { return choices[random.IntN(len(choices))] }
