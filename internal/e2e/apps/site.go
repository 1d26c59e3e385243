// Package apps has the requests of the users of examples/directus and examples/wagtail. Both hold the same blog and
// shop, so the tests here and the benchmark can treat them alike.
package apps

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// How many of each the examples begin with. They count from 1.
const (
	Members  = 8
	Authors  = 30
	Products = 120
	Articles = 250 // that anybody may read

	membersArticles = 20 // which follow the others
	categories      = 12
)

const password = "only-for-this-example"

// A Session is the header of a signed-in user.
type Session = []string

// An App spells what its users do as requests. Those that take no session are the admin's.
type App interface {
	// Reads has the site's URLs by kind.
	Reads() [][]Read

	LogIn(user string) Call
	// SessionIn takes the reply to LogIn.
	SessionIn(reply *rig.Reply) Session
	LogOut(user Session) Call

	RenameArticle(n int, title string) Call
	RenameProduct(n int, name string) Call
	RenameAuthor(n int, name string) Call
	AddArticle(title string) Call
	AddComment(user Session, article int, text string) Call
	AddOrder(user Session, product int, note string) Call
	// AdmitMembers says whether members may read the articles that are meant for them.
	AdmitMembers(admit bool) Call
}

// NewApp signs the admin in at a server of an example.
type NewApp func(testing.TB, *rig.Example, *rig.Server) App

// A Read is a URL.
type Read struct {
	Path       string
	ForMembers bool

	// The lists that the answer shows the newest item of.
	CommentsOf  int // an article
	OwnOrders   bool
	NewArticles bool
}

// A Call is a request, with the status of its success.
type Call struct {
	Method, Path string
	Body         any
	Header       []string
	Status       int
}

// Try sends the request. Another status than that of success is an error.
func (c Call) Try(client rig.Client) (*rig.Reply, error) {
	reply, err := client.Try(context.Background(), c.Method, c.Path, c.Body, c.Header...)
	if err == nil && reply.Status != c.Status {
		err = fmt.Errorf("want a %d, got %s", c.Status, reply)
	}
	return reply, err
}

// Send is Try for a request that must succeed.
func (c Call) Send(t testing.TB, client rig.Client) *rig.Reply {
	t.Helper()
	reply, err := c.Try(client)
	rig.Must(t, err)
	return reply
}

// Member is the name of the nth member.
func Member(n int) string { return fmt.Sprint("user", n) }

// SignIn makes a new session.
func SignIn(t testing.TB, app App, client rig.Client, user string) Session {
	t.Helper()
	return app.SessionIn(app.LogIn(user).Send(t, client))
}

// Ranked puts the URLs in one order, in which each stretch has the kinds in the same proportion as the whole.
func Ranked(kinds [][]Read) []Read {
	place := map[Read]float64{}
	for _, kind := range kinds {
		for n, read := range kind {
			place[read] = (float64(n) + 0.5) / float64(len(kind))
		}
	}
	ranked := slices.Concat(kinds...)
	slices.SortStableFunc(ranked, func(a, b Read) int { return cmp.Compare(place[a], place[b]) })
	return ranked
}

// each makes a kind of URL, for the numbers from 1 to count.
func each(count int, read func(n int) Read) []Read {
	reads := make([]Read, count)
	for i := range reads {
		reads[i] = read(i + 1)
	}
	return reads
}

// numbered is each for URLs that differ in their number alone.
func numbered(count int, format string) []Read {
	return each(count, func(n int) Read { return Read{Path: fmt.Sprintf(format, n)} })
}

// cookieIn is a cookie that a reply sets, as a client sends it back.
func cookieIn(reply *rig.Reply, name string) string {
	for _, cookie := range (&http.Response{Header: reply.Header}).Cookies() {
		if cookie.Name == name {
			return name + "=" + cookie.Value
		}
	}
	return ""
}
