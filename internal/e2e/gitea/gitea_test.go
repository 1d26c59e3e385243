package gitea

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestNoReadThroughTheCacheDiffersFromGiteasOwnAnswer(t *testing.T) {
	rig.NeedApps(t)
	gitea := rig.StartGitea(t)
	redis := rig.StartRedis(t)
	for repo, caddyfile := range map[string]string{"first": "Caddyfile", "narrowed": "Caddyfile.narrowed"} {
		t.Run(caddyfile, func(t *testing.T) {
			node := gitea.StartCaddy(t, rig.GiteaExample(caddyfile), redis, rig.LongTimeout)
			s := newSite(t, gitea, node, repo)
			t.Run("postgres check", s.testCheck)
			t.Run("API writes", s.testWrites)
			t.Run("a push", s.testPush)
			t.Run("a change in SQL", s.testSQL)
			if repo == "narrowed" {
				t.Run("harmless requests", s.testHarmless)
				t.Run("an edit of another issue", s.testAnotherIssue)
			}
			t.Run("a revoked token", s.testRevocation)
		})
	}
}

func (s *site) testCheck(t *testing.T) {
	if out := s.node.CLI(t, "redis-cache", "postgres", "check", "--config", s.node.ConfigPath); out.Code != 0 {
		t.Errorf("it exited with %d:\n%s%s", out.Code, out.Stdout, out.Stderr)
	}
}

func (s *site) testWrites(t *testing.T) {
	page := map[string]any{"title": "Home", "content_base64": []byte("Oat milk")}
	writes := []struct {
		method  string
		path    string
		body    any
		changes string
	}{
		{http.MethodPost, s.issue + "/comments", `{"body":"Oat or cow?"}`, s.issue + "/comments"},
		{http.MethodPatch, s.issue, `{"title":"Buy oat milk"}`, s.repo + "/issues"},
		{http.MethodPost, s.repo + "/issues", `{"title":"Buy tea"}`, s.repo},
		// A comment embeds its author, with the number of repositories that she has starred.
		{http.MethodPut, "/api/v1/user/starred/ann/" + s.name, nil, s.issue + "/comments"},
		// This one changes a file, and no row.
		{http.MethodPatch, s.repo + "/wiki/page/Home", page, s.wiki},
	}
	for _, write := range writes {
		before := s.warm(t)
		s.write(t, write.method, write.path, write.body)
		s.wantSameAtOnce(t)
		s.wantChanged(t, before, write.changes)
	}
}

// Gitea closes the issue up to 2 s after it has answered the push. The reads in between store it as open.
func (s *site) testPush(t *testing.T) {
	clone := t.TempDir()
	git(t, clone, "clone", "http://ann:"+s.token+"@"+s.node.Addr+"/ann/"+s.name+".git", ".")
	git(t, clone, "commit", "--allow-empty", "--message", "Fixes #1")

	before := s.warm(t)
	git(t, clone, "push")
	rig.Eventually(t, "Gitea closes the issue", func() bool {
		s.cached(t, s.issue)
		return s.direct(t, s.issue).JSON("state").String() == "closed"
	})
	s.wantSameWithinMaxLag(t)
	s.wantChanged(t, before, s.issue)
	s.wantChanged(t, before, s.repo+"/branches")
}

func (s *site) testSQL(t *testing.T) {
	before := s.warm(t)
	s.gitea.Postgres.SQL(t, "UPDATE issue SET name = 'Buy bread'")
	s.wantSameWithinMaxLag(t)
	s.wantChanged(t, before, s.issue)

	before = s.warm(t)
	s.gitea.Postgres.SQL(t, "UPDATE comment SET content = 'Rye'")
	s.wantSameWithinMaxLag(t)
	s.wantChanged(t, before, s.issue+"/comments")
}

// The request goes straight to Gitea, so only the log can tell the cache.
func (s *site) testRevocation(t *testing.T) {
	s.warm(t)
	s.gitea.Send(t, http.MethodDelete, tokens+"/"+s.name, nil, byPassword...).WantStatus(t, http.StatusNoContent)
	s.wantSameWithinMaxLag(t)
	for _, path := range s.reads {
		s.cached(t, path).WantStatus(t, http.StatusUnauthorized)
	}
}

func (s *site) testAnotherIssue(t *testing.T) {
	edits := 0
	rig.Eventually(t, "an issue and its repository outlive the edit", func() bool {
		s.warm(t)
		edits++
		s.write(t, http.MethodPatch, s.repo+"/issues/2", map[string]any{"title": fmt.Sprint("Buy tea ", edits)})
		return s.cached(t, s.issue).Has("hit") && s.cached(t, s.repo).Has("hit")
	})
	s.wantSameAtOnce(t)
}

// It tries again, since Gitea's queues may still be at work on an earlier change.
func (s *site) testHarmless(t *testing.T) {
	rig.Eventually(t, "an entry outlives a preview, a fetch and an update of issue_user", func() bool {
		s.node.Warm(t, s.issue, s.byToken()...)
		s.write(t, http.MethodPost, "/api/v1/markdown", `{"text":"A *preview*"}`)
		git(t, t.TempDir(), "ls-remote", "http://"+s.node.Addr+"/ann/"+s.name+".git")
		s.gitea.Postgres.SQL(t, "UPDATE issue_user SET is_read = true")
		s.awaitFeed(t)
		return s.cached(t, s.issue).Has("hit")
	})
}
