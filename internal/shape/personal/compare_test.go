package personal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// A class is one key of a store, in front of a backend that gives each account its own body.
type class struct {
	t      *testing.T
	views  map[string]string
	own    map[string]*store.Entry
	shared *store.Entry
	named  []string // the members that Compare has named
}

func newClass(t *testing.T, views map[string]string) *class {
	return &class{t: t, views: views, own: map[string]*store.Entry{}}
}

func (c *class) held(account string) []*store.Entry {
	if account == "" {
		return []*store.Entry{c.shared}
	}
	return []*store.Entry{c.own[account], c.shared}
}

func (c *class) fill(account string, replaces bool) {
	c.t.Helper()
	v := viewer(c.t, account, "", "id")
	parts, ok := split(v, c.views[account])
	if !ok {
		c.t.Fatalf("%s cannot be split", c.views[account])
	}
	if member := v.Compare(parts, c.held(account), replaces); member != "" {
		c.named = append(c.named, member)
	}
	if _, ok := v.Join(parts); !ok {
		c.t.Fatalf("the new parts of %q do not join", account)
	}
	if account != "" {
		c.own[account] = parts[0]
	}
	if replaces {
		c.shared = parts[len(parts)-1]
	}
}

// read fails the test if a hit is not the account's own view.
func (c *class) read(account string) (hit bool) {
	c.t.Helper()
	var joined *store.Entry
	if held := c.held(account); !slices.Contains(held, nil) {
		joined, hit = viewer(c.t, account, "", "id").Join(held)
	}
	if !hit {
		c.fill(account, true)
	} else if string(joined.Body) != c.views[account] {
		c.t.Fatalf("%q got %s, want %s", account, joined.Body, c.views[account])
	}
	return hit
}

func (c *class) want(hit bool, accounts ...string) {
	c.t.Helper()
	for _, account := range accounts {
		if got := c.read(account); got != hit {
			c.t.Fatalf("the read of %q hit: %t, want %t", account, got, hit)
		}
	}
}

const (
	done   = `[{"id":1,"by":null,"doneByMe":true}]`
	undone = `[{"id":1,"by":null,"doneByMe":false}]`
)

func TestViewersWhoDisagreeKeepTheirOwnRows(t *testing.T) {
	for seed := range uint64(50) {
		random := rand.New(rand.NewPCG(seed, 0))
		c := newClass(t, map[string]string{"ann": done, "bob": undone})
		c.want(false, "ann", "bob")
		for range 20 {
			if random.IntN(3) == 0 {
				c.shared = nil // a purge
			}
			c.read([]string{"ann", "bob"}[random.IntN(2)])
		}
		if c.named[0] != "doneByMe" {
			t.Fatalf("named %q", c.named)
		}
	}
}

func TestAGuestGetsRowsInDoubtOnlyIfAGuestFetchedThem(t *testing.T) {
	c := newClass(t, map[string]string{"ann": done, "bob": undone, "": undone})
	c.want(false, "bob", "ann", "")
	c.want(false, "ann", "")
	c.want(true, "", "bob")
	c.fill("bob", true)
	c.want(true, "")
}

func TestAFillBesideAnothersIsComparedLater(t *testing.T) {
	c := newClass(t, map[string]string{"ann": done, "bob": undone, "cy": done})
	c.fill("bob", false)
	c.fill("cy", false)
	c.fill("ann", true)
	c.want(true, "cy")
	c.want(false, "bob", "ann")
}

func TestDoubtPassesAfterAChangeWithoutAPurge(t *testing.T) {
	c := newClass(t, nil)
	change := func(version int) {
		view := fmt.Sprintf(`[{"id":1,"by":null,"version":%d}]`, version)
		c.views = map[string]string{"ann": view, "bob": view, "": view}
	}
	change(1)
	c.want(false, "ann")
	change(2)
	c.want(false, "bob", "ann", "")
	c.want(true, "bob", "ann", "")
	for version, accounts := range [][]string{{"ann", "bob"}, {"bob", "ann"}} {
		change(3 + version)
		c.shared = nil
		c.read(accounts[0])
		c.read(accounts[1])
	}
	change(5)
	c.shared = nil
	c.want(false, "bob")
	c.want(true, "ann", "")
}

func TestDifferingMember(t *testing.T) {
	for _, c := range []struct {
		old, rows []string
		want      string
	}{
		{[]string{`{"id":1}`, `{"id":2,"me":{"done":0}}`}, []string{`{"id":1}`, `{"id":2,"me":{"done":1}}`}, "me.done"},
		{[]string{`{"id":1}`}, []string{`{"id":1,"canEdit":true,"url":"/e"}`}, "canEdit url"},
		{[]string{`{"id":1,"p":1}`, `{"id":2,"p":2}`}, []string{`{"id":2,"p":3}`, `{"id":1,"p":4}`}, "p"},
		{[]string{`{"id":1}`}, []string{`{"id":1}`, `{"id":2}`}, wholeRow},
		{[]string{`{"id":1}`}, nil, wholeRow},
		{[]string{`{"id":1}`}, []string{`{"id": 1}`}, wholeRow},
	} {
		if got := differingMember(c.old, c.rows); got != c.want {
			t.Errorf("%s and %s differ in %q, want %q", c.old, c.rows, got, c.want)
		}
	}
}

func TestTheSharedPartKeepsOnlyFieldsThatAreForEverybody(t *testing.T) {
	kept := store.Fields{
		{Name: "Access-Control-Allow-Origin", Value: "*"},
		{Name: "Cache-Control", Value: "no-cache"},
		{Name: "Content-Security-Policy", Value: "default-src 'none'"},
		{Name: "Content-Type", Value: "application/json"},
		{Name: "Strict-Transport-Security", Value: "max-age=60"},
		{Name: "X-Content-Type-Options", Value: "nosniff"},
	}
	viewers := store.Fields{{Name: "X-Unread", Value: "3"}}
	whole := &store.Entry{Status: 200, Header: slices.Concat(kept, viewers), Trailer: viewers, Body: []byte(done)}
	parts, _ := viewer(t, "ann", "").Split(whole)
	if shared := parts[1]; !slices.Equal(shared.Header, kept) || shared.Trailer != nil {
		t.Errorf("the shared part has %v and the trailer %v", shared.Header, shared.Trailer)
	}
}
