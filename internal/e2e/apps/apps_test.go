package apps

import (
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestNoHitDiffersFromDirectussOwnAnswer(t *testing.T) {
	rig.NeedApps(t)
	// Several processes of Directus need a Redis, by which they tell each other to forget permissions and the schema.
	redis := rig.StartRedis(t)
	f := startFleet(t, "directus", NewDirectus, "REDIS="+redis.URL(), "SYNCHRONIZATION_STORE=redis")
	f.run(t, "authors")
	t.Run("a new field", func(t *testing.T) {
		field := fields{"field": "subtitle", "type": "string", "schema": fields{"default_value": "None yet"}}
		add := Call{http.MethodPost, "/fields/articles", field, f.App.(*directus).admin, http.StatusOK}
		f.change(t, f.views, func() { add.Send(t, f.nodes[0].Client) })
	})
}

func TestNoHitDiffersFromWagtailsOwnAnswer(t *testing.T) {
	rig.NeedApps(t)
	startFleet(t, "wagtail", NewWagtail).run(t, "shop_author")
}

func (f *fleet) run(t *testing.T, authorsTable string) {
	t.Run("postgres check", f.testCheck)
	t.Run("an edit spares other entries", f.testSparing)
	t.Run("each kind of write", f.testWrites)
	t.Run("many writes at once", f.testConcurrentWrites)
	t.Run("a lost permission", func(t *testing.T) { f.bothWays(t, f.loseAndRegain) })
	t.Run("a logout", f.testLogout)
	t.Run("a migration", func(t *testing.T) {
		// This rewrites each name, and puts no row in the log.
		f.change(t, f.views, func() {
			f.example.Postgres.SQL(t, "ALTER TABLE "+authorsTable+" ALTER name TYPE varchar(300) USING upper(name)")
			time.Sleep(maxLag)
		})
	})
}

// bothWays has a write sent through a node, where it must show at once, and past the nodes, where it has max_lag.
func (f *fleet) bothWays(t *testing.T, test func(t *testing.T, send func(Call))) {
	t.Run("through a node", func(t *testing.T) {
		test(t, func(call Call) { call.Send(t, f.nodes[0].Client) })
	})
	t.Run("past the nodes", func(t *testing.T) {
		test(t, func(call Call) {
			call.Send(t, f.servers[1].Client)
			time.Sleep(maxLag)
		})
	})
}

func (f *fleet) testCheck(t *testing.T) {
	node := f.nodes[0]
	if out := node.CLI(t, "redis-cache", "postgres", "check", "--config", node.ConfigPath); out.Code != 0 {
		t.Errorf("it exited with %d:\n%s%s", out.Code, out.Stdout, out.Stderr)
	}
}

// It tries again, since the purges for the start of the feed and for the logins may still be under way.
func (f *fleet) testSparing(t *testing.T) {
	articles := f.Reads()[0]
	edits := 0
	rig.Eventually(t, "an article outlives the edit of another", func() bool {
		f.nodes[1].Warm(t, articles[0].Path, f.member...)
		f.nodes[1].Warm(t, articles[1].Path, f.member...)
		edits++
		f.RenameArticle(2, fmt.Sprint("Edit ", edits)).Send(t, f.nodes[0].Client)
		f.nodes[1].Get(t, articles[1].Path, f.member...).Want(t, "!hit")
		return f.nodes[1].Get(t, articles[0].Path, f.member...).Has("hit")
	})
}

// writes each change some view, as long as the text is new.
func (f *fleet) writes(text string) []Call {
	return []Call{
		f.RenameArticle(1, text),
		f.RenameProduct(1, text),
		f.RenameAuthor(2, text),
		f.AddArticle(text),
		f.AddComment(f.member, 1, text),
		f.AddOrder(f.member, 1, text),
	}
}

func (f *fleet) testWrites(t *testing.T) {
	round := 0
	f.bothWays(t, func(t *testing.T, send func(Call)) {
		round++
		for _, write := range f.writes(fmt.Sprint("Round ", round)) {
			f.change(t, f.views, func() { send(write) })
		}
	})
}

func (f *fleet) testConcurrentWrites(t *testing.T) {
	f.change(t, f.views, func() {
		for round := range 5 {
			var editors errgroup.Group
			for n, write := range f.writes(fmt.Sprint("At once ", round)) {
				editors.Go(func() error {
					_, err := write.Try(f.nodes[n%2].Client)
					return err
				})
			}
			rig.Must(t, editors.Wait())
		}
	})
}

// loseAndRegain has the clients read only what the permission guards, so that they refill it as soon as it is purged.
func (f *fleet) loseAndRegain(t *testing.T, send func(Call)) {
	guarded := slices.DeleteFunc(slices.Concat(f.Reads()...), func(read Read) bool { return !read.ForMembers })
	var views []view
	for _, read := range guarded[:readers] {
		views = append(views, view{read.Path, f.member})
	}
	f.change(t, views, func() { send(f.AdmitMembers(false)) })
	f.change(t, views, func() { send(f.AdmitMembers(true)) })
}

func (f *fleet) testLogout(t *testing.T) {
	f.bothWays(t, func(t *testing.T, send func(Call)) {
		f.change(t, f.views, func() { send(f.LogOut(f.member)) })
		f.signIn(t)
	})
}
