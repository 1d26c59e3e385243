package main

import (
	"fmt"
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	forgeUsers  = 20
	forgeRepos  = 10
	forgeIssues = 3 // in each repository
	forgeOwner  = "acme"
)

// A forge is a Gitea in which a team works on private repositories.
type forge struct {
	*rig.Gitea
	tokens [][]string // each user's header
	repos  []forgeRepo
	texts  *texts
}

type forgeRepo struct {
	path   string
	issues []forgeIssue
}

// A forgeIssue has one comment. Writes edit the two texts, so that answers keep their size from run to run.
type forgeIssue struct {
	path, commentPath string
	title, comment    *versionedText
}

func (b *bench) startForge() *forge {
	// The rig's small settings would let the table of tokens, which each request updates, grow slow.
	f := &forge{Gitea: rig.StartGitea(b, "autovacuum=on", "shared_buffers=128MB"), texts: newTexts()}
	f.Postgres.SQL(b, `UPDATE "user" SET is_admin = true`)
	admin := f.newToken(b, "ann")
	f.create(b, admin, "/orgs", map[string]any{"username": forgeOwner})
	team := f.create(b, admin, "/orgs/"+forgeOwner+"/teams", map[string]any{
		"name":                      "developers",
		"permission":                "write",
		"units":                     []string{"repo.code", "repo.issues", "repo.pulls"},
		"includes_all_repositories": true,
	})
	for n := range forgeUsers {
		f.addUser(b, admin, fmt.Sprintf("user%d", n), team.JSON("id").Int())
	}
	for n := range forgeRepos {
		f.addRepo(b, admin, fmt.Sprintf("repo%d", n))
	}
	f.Postgres.SQL(b, "ANALYZE") // now, and not in the middle of a run
	return f
}

func (f *forge) addUser(b *bench, admin []string, name string, team int64) {
	f.create(b, admin, "/admin/users", map[string]any{
		"username":             name,
		"email":                name + "@example.com",
		"password":             rig.GiteaPassword,
		"must_change_password": false,
	})
	member := fmt.Sprintf("/api/v1/teams/%d/members/%s", team, name)
	f.Send(b, http.MethodPut, member, nil, admin...).WantStatus(b, http.StatusNoContent)
	f.tokens = append(f.tokens, f.newToken(b, name))
}

func (f *forge) addRepo(b *bench, admin []string, name string) {
	f.create(b, admin, "/orgs/"+forgeOwner+"/repos", map[string]any{
		"name":         name,
		"private":      true,
		"auto_init":    true,
		"issue_labels": "Default",
	})
	repo := forgeRepo{path: "/repos/" + forgeOwner + "/" + name}
	for n := range forgeIssues {
		author := f.tokens[(len(f.repos)+n)%forgeUsers]
		repo.issues = append(repo.issues, f.newIssue(b, author, repo.path))
	}
	f.repos = append(f.repos, repo)
}

func (f *forge) newIssue(b *bench, author []string, repo string) forgeIssue {
	issue := forgeIssue{title: f.newText(), comment: f.newText()}
	number := f.create(b, author, repo+"/issues", map[string]any{"title": issue.title.inVersion(0)}).JSON("number")
	issue.path = repo + "/issues/" + number.String()
	id := f.create(b, author, issue.path+"/comments", map[string]any{"body": issue.comment.inVersion(0)}).JSON("id")
	issue.commentPath = repo + "/issues/comments/" + id.String()
	return issue
}

func (f *forge) newText() *versionedText { return f.texts.title("Text", len(f.texts.byName)) }

func (f *forge) newToken(b *bench, user string) []string {
	wanted := map[string]any{"name": "bench", "scopes": []string{"all"}}
	token := f.create(b, rig.GiteaLogin(user), "/users/"+user+"/tokens", wanted).JSON("sha1").String()
	return []string{"Authorization", "token " + token}
}

func (f *forge) create(b *bench, user []string, path string, body any) *rig.Reply {
	return f.Send(b, http.MethodPost, forgeAPI+path, body, user...).WantStatus(b, http.StatusCreated)
}
