package gitea

import (
	"net/http"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	maxLag = 2 * time.Second // the default, which both Caddyfiles keep
	tokens = "/api/v1/users/ann/tokens"
)

var byPassword = rig.GiteaLogin("ann")

// A site is one Caddy before Gitea, with a token and a repository that are its own.
type site struct {
	gitea *rig.Gitea
	node  *rig.Node
	name  string // of the token and the repository
	token string

	repo  string
	issue string
	wiki  string
	reads []string // the paths that are compared
}

func newSite(t *testing.T, gitea *rig.Gitea, node *rig.Node, name string) *site {
	t.Helper()
	s := &site{gitea: gitea, node: node, name: name, repo: "/api/v1/repos/ann/" + name}
	s.issue = s.repo + "/issues/1"
	s.wiki = s.repo + "/wiki/pages"
	s.reads = []string{
		"/api/v1/user",
		s.repo,
		s.repo + "/branches",
		s.repo + "/issues",
		s.issue,
		s.issue + "/comments",
		s.wiki,
		"/api/v1/repos/issues/search?owner=ann", // which looks like a repository
	}

	request := map[string]any{"name": name, "scopes": []string{"all"}}
	s.token = gitea.Send(t, http.MethodPost, tokens, request, byPassword...).JSON("sha1").String()
	s.write(t, http.MethodPost, "/api/v1/user/repos", map[string]any{"name": name, "auto_init": true})
	s.write(t, http.MethodPost, s.repo+"/issues", `{"title":"Buy milk"}`)
	s.write(t, http.MethodPost, s.repo+"/wiki/new", `{"title":"Home","content_base64":""}`)
	return s
}

func (s *site) byToken() []string { return []string{"Authorization", "token " + s.token} }

func (s *site) write(t *testing.T, method, path string, body any) {
	t.Helper()
	if reply := s.node.Send(t, method, path, body, s.byToken()...); reply.Status >= http.StatusMultipleChoices {
		t.Fatal(reply)
	}
}

func (s *site) cached(t *testing.T, path string) *rig.Reply {
	t.Helper()
	return s.node.Get(t, path, s.byToken()...)
}

// direct asks as Caddy would, since Gitea makes its links from the host and the scheme.
func (s *site) direct(t *testing.T, path string) *rig.Reply {
	t.Helper()
	return s.gitea.Get(t, path, append(s.byToken(), "Host", s.node.Addr, "X-Forwarded-Proto", "http")...)
}

// warm returns the answers of a round in which each read was a hit.
func (s *site) warm(t *testing.T) map[string]*rig.Reply {
	t.Helper()
	answers := map[string]*rig.Reply{}
	for _, path := range s.reads {
		s.node.Warm(t, path, s.byToken()...)
	}
	// Gitea's queues may have purged the first entries before the last were stored.
	rig.Eventually(t, "each read is a hit", func() bool {
		allHit := true
		for _, path := range s.reads {
			answers[path] = s.cached(t, path)
			allHit = allHit && answers[path].Has("hit")
		}
		return allHit
	})
	for _, answer := range answers {
		answer.WantStatus(t, http.StatusOK)
	}
	return answers
}

// awaitFeed returns once the feed has passed all that is committed.
func (s *site) awaitFeed(t *testing.T) {
	t.Helper()
	began := time.Now()
	rig.Eventually(t, "the feed catches up", func() bool {
		waited := time.Since(began)
		return s.node.Metric(t, "feed_lag_seconds") < waited.Seconds()
	})
}

// wantSameAtOnce holds the first read of each path against Gitea. It reads through the cache first, so that
// a purge that is late gains no time.
func (s *site) wantSameAtOnce(t *testing.T) {
	t.Helper()
	var answers []*rig.Reply
	for _, path := range s.reads {
		answers = append(answers, s.cached(t, path))
	}
	for i, path := range s.reads {
		// What was no hit came from Gitea after the write, and may differ by what its queues have done since.
		if direct := s.direct(t, path); answers[i].Has("hit") && !same(answers[i], direct) {
			reportDifference(t, answers[i], direct)
		}
	}
	s.wantSameWithinMaxLag(t)
}

// wantSameWithinMaxLag lets the cache differ only while Gitea's answer is younger than max_lag. That holds on a
// slow machine too, since a node whose feed is later than that bypasses.
func (s *site) wantSameWithinMaxLag(t *testing.T) {
	t.Helper()
	for _, path := range s.reads {
		known := s.direct(t, path)
		knownSince := time.Now()
		rig.Eventually(t, "Gitea's answer to "+path+" comes to rest", func() bool {
			overdue := time.Since(knownSince) > maxLag
			cached := s.cached(t, path)
			if same(cached, known) {
				return true
			}
			if direct := s.direct(t, path); !same(direct, known) {
				known = direct
				knownSince = time.Now()
				return false
			}
			if overdue {
				reportDifference(t, cached, known)
			}
			return overdue
		})
	}
}

// wantChanged shows that there was something to get wrong.
func (s *site) wantChanged(t *testing.T, before map[string]*rig.Reply, path string) {
	t.Helper()
	if same(s.direct(t, path), before[path]) {
		t.Errorf("Gitea's answer to %s has not changed", path)
	}
}

func same(a, b *rig.Reply) bool { return a.Status == b.Status && a.Body == b.Body }

func reportDifference(t *testing.T, cached, direct *rig.Reply) {
	t.Helper()
	t.Errorf("%s differs\ncache: %d %v %s\nGitea: %d %s",
		cached.Request, cached.Status, cached.CacheStatus(), cached.Body, direct.Status, direct.Body)
}
