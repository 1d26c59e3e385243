package main

import (
	"math/rand/v2"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/apps"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const readsPerSignedIn = 4

// A crowd makes the random choices of a shop's users.
type crowd struct {
	*shop
	random *rand.Rand
}

// writeMix has the kinds of write, and how many of each come in 50.
var writeMix = []struct {
	count  int
	choose func(crowd) write
}{
	{14, crowd.editArticle},
	{7, crowd.editProduct},
	{2, crowd.editAuthor},
	{4, crowd.addArticle},
	{10, crowd.comment},
	{6, crowd.order},
	{5, crowd.logIn},
	{1, crowd.logInAndOut},
	{1, crowd.savePermission},
}

func (s *shop) workload(seed, requestsPerWrite int) *workload {
	c := crowd{s, rand.New(rand.NewPCG(uint64(seed), 0))}
	var deck []func(crowd) write
	nextWrite := func() write {
		if len(deck) == 0 {
			deck = c.shuffledWrites()
		}
		choose := deck[0]
		deck = deck[1:]
		return choose(c)
	}
	return &workload{texts: s.texts, requestsPerWrite: requestsPerWrite, nextRead: c.read, nextWrite: nextWrite}
}

func (c crowd) shuffledWrites() []func(crowd) write {
	var deck []func(crowd) write
	for _, kind := range writeMix {
		deck = append(deck, slices.Repeat([]func(crowd) write{kind.choose}, kind.count)...)
	}
	c.random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
	return deck
}

func (c crowd) read() read {
	member, user := c.member()
	if c.random.IntN(readsPerSignedIn) > 0 {
		user = nil
	}
	url := skewed(c.random, c.reads)
	for url.ForMembers && user == nil {
		url = skewed(c.random, c.reads)
	}

	r := read{path: url.Path, user: user}
	switch {
	case url.CommentsOf > 0:
		r.shows = append(r.shows, c.texts.list("Comment", url.CommentsOf))
	case url.OwnOrders:
		r.shows = append(r.shows, c.texts.list("Order", member))
	case url.NewArticles:
		r.shows = append(r.shows, c.texts.list("News", 1))
	}
	return r
}

func (c crowd) member() (int, apps.Session) {
	n := c.random.IntN(apps.Members)
	return n + 1, c.members[n]
}

// popular chooses a number from 1 to count by Zipf's law. What is read most is thus also written most.
func (c crowd) popular(count int) int { return 1 + skewedIndex(c.random, count) }

func (c crowd) editArticle() write { return c.rename("Article", apps.Articles, c.RenameArticle) }
func (c crowd) editProduct() write { return c.rename("Product", apps.Products, c.RenameProduct) }
func (c crowd) editAuthor() write  { return c.rename("Author", apps.Authors, c.RenameAuthor) }

func (c crowd) rename(kind string, count int, call func(int, string) apps.Call) write {
	n := c.popular(count)
	return writing(c.texts.title(kind, n), func(text string) apps.Call { return call(n, text) })
}

func (c crowd) addArticle() write { return writing(c.texts.list("News", 1), c.AddArticle) }

func (c crowd) comment() write {
	_, user := c.member()
	article := c.popular(apps.Articles)
	return writing(c.texts.list("Comment", article), func(text string) apps.Call {
		return c.AddComment(user, article, text)
	})
}

func (c crowd) order() write {
	member, user := c.member()
	product := c.popular(apps.Products)
	return writing(c.texts.list("Order", member), func(text string) apps.Call {
		return c.AddOrder(user, product, text)
	})
}

// logIn makes a session that no read uses, as on a second device.
func (c crowd) logIn() write {
	member, _ := c.member()
	return writing(&versionedText{}, func(string) apps.Call { return c.LogIn(apps.Member(member)) })
}

func (c crowd) logInAndOut() write {
	member, _ := c.member()
	return write{&versionedText{}, func(client rig.Client, _ string) error {
		reply, err := c.LogIn(apps.Member(member)).Try(client)
		if err == nil {
			_, err = c.LogOut(c.SessionIn(reply)).Try(client)
		}
		return err
	}}
}

// savePermission costs what a change of it does, and leaves each read its 200.
func (c crowd) savePermission() write {
	return writing(&versionedText{}, func(string) apps.Call { return c.AdmitMembers(true) })
}
