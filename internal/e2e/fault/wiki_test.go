package fault

import (
	"fmt"
	"strings"
)

// wikiDirective is a second directive, since its fall-back would purge the first one's routes at each write.
const wikiDirective = `ttl 1h
	debug
	fence
	purge_on any
	purge_on any /wiki/books/:book/*
	harmless PUT /wiki/people/:person
	route /wiki/books/:book/index
	route /wiki/books/:book/pages/:page {
		purge_on PUT /wiki/books/:book/edits/:page
	}
	route /wiki/authors/:name {
		param person {response.*.topic}
		purge_on off
		purge_on PUT /wiki/people/:person
	}
	route /wiki/notice {
		purge_on off
	}`

// noticePath is written only by a node that dies before its answer, so only its fence can purge it.
const noticePath = "/wiki/notice"

func (o *operation) isFenced() bool { return strings.HasPrefix(o.path, "/wiki/") }

// addBooks has a fall-back, a rule outside the routes, and a route's own rule that spares it from that one.
func (a *api) addBooks() {
	const settings = "/wiki/settings"
	a.write(settings)
	for n := range 2 {
		book := fmt.Sprint("/wiki/books/", n)
		title := book + "/title"
		a.write(title)
		index := []string{title, settings}
		for page := range 2 {
			edit := fmt.Sprint(book, "/edits/", page)
			a.write(edit)
			a.read(fmt.Sprint(book, "/pages/", page), edit, title, settings)
			index = append(index, edit)
		}
		a.read(book+"/index", index...)
	}
}

// addAuthors has a param that the cache learns only from a fill's response.
func (a *api) addAuthors() {
	people := []string{"p0", "p1", "p2"}
	for i, person := range people {
		a.write("/wiki/people/" + person).rows[0].Topic = person
		a.read(fmt.Sprint("/wiki/authors/name", i), person, people[(i+1)%len(people)])
	}
}
