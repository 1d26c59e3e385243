package main

import (
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// varnishByRepo bans the repository of a write. What belongs to no repository, such as the list of them, may show
// the write too.
const varnishByRepo = `sub vcl_backend_response {
	set beresp.http.X-Repo = "none";
	if (bereq.url ~ "^/api/v1/repos/[^/]+/[^/?]+") {
		set beresp.http.X-Repo = regsub(bereq.url, "^/api/v1/repos/([^/]+/[^/?]+).*", "\1");
	}
}
sub vcl_deliver {
	unset resp.http.X-Repo;
}
sub after_write {
	std.ban("obj.http.X-Repo == " + beresp.http.X-Repo);
	std.ban("obj.http.X-Repo == none");
}`

// measureGitea shows what rules written by hand gain.
func measureGitea(b *bench) {
	f := b.startForge()
	warmUp := time.Duration(b.seconds) * 1250 * time.Millisecond
	timed := time.Duration(b.seconds) * 3 * time.Second
	release := f.Get(b, "/api/v1/version").WantStatus(b, http.StatusOK).JSON("version")
	b.hold(contest{
		app:     "Gitea",
		chart:   "gitea.svg",
		proxies: f.proxies(b.caddyfiles),
		run: func(p *proxy, client proxyClient, round int) runResult {
			if p.outlivesWrites {
				b.prime(f, client)
			}
			work := f.workload(round)
			b.play(work, client, afterTime(warmUp))
			return b.play(work, client, afterTime(timed))
		},
		method: fmt.Sprintf("Gitea %s on PostgreSQL %s, %d users, %d repositories. One request in %d is a write. "+
			"A run takes %s, after a warm-up of %s.",
			release, b.postgresVersion(f.Postgres), forgeUsers, forgeRepos, forgeRequestsPerWrite, timed, warmUp),
	})
}

func (f *forge) proxies(caddyfiles []string) []*proxy {
	byRepo := varnishBefore(f.Client, "Varnish, bans a repository", varnishByRepo)
	byRepo.outlivesWrites = true
	proxies := []*proxy{
		plainBefore(f.Client),
		nginxBefore(f.Client),
		varnishBefore(f.Client, bansAll, varnishBanningAll),
		byRepo,
	}
	for _, path := range caddyfiles {
		file := filepath.Base(path)
		start := func(b *bench) proxyClient {
			node := f.StartCaddy(b, path, rig.StartRedis(b), "")
			node.Host = rig.Host // as for the others, since Gitea's links hold it
			node.AwaitMetric(b, "feed_up", 1)
			return proxyClient{node.Client, f.Client, ourHit}
		}
		proxies = append(proxies,
			&proxy{name: "Ours, " + file, ours: true, start: start, outlivesWrites: file != "Caddyfile"})
	}
	return proxies
}

// prime reads once, as each user, what the workload never edits.
func (b *bench) prime(f *forge, client proxyClient) {
	var users errgroup.Group
	for _, user := range f.tokens {
		users.Go(func() error {
			for _, repo := range f.repos {
				for _, r := range readsOf(user, repo, repo.issues[0]) {
					if r.shows != nil {
						continue
					}
					if _, err := client.read(r, f.texts); err != nil {
						return err
					}
				}
			}
			return nil
		})
	}
	rig.Must(b, users.Wait())
}
