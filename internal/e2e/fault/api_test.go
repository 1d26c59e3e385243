package fault

import (
	"fmt"
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	sessionSecret = "fault-secret"
	eventStream   = "changes"

	// But for the feeds, no entry expires during a run, so only a purge can renew it.
	directive = `ttl 1h
		debug
		session {
			cookie sid
			secret ` + sessionSecret + `
			prefix sess:
		}
		gate class /api/* {
			check /internal/classes/{classId}
			key auth_class:{session.classId}
			ttl 1h
		}
		gate account /api/* {
			check /internal/accounts/{accountId}
			key auth_account:{session.accountId}
			ttl 1h
			optional
			purge_on PUT /accounts/:accountId
		}
		route /api/homework {
			key homework:{session.classId}
			personal {
				account {session.accountId}
				owner owner
				sort position
			}
			purge_on POST /api/homework/* classId={session.classId} account={response.owner}
			purge_on PATCH /api/homework classId={session.classId}
		}
		route /shops/:shop/items/:id {
			key item:{shop}:{id}
			group shelf:{id}
			purge_on PUT /shops/:shop/items/:id
			purge_on PUT /shops/:shop
			purge_on PUT /shops
		}
		route /articles/:id {
			purge_on PUT /articles/:id
		}
		route /feeds/:id {
			ttl 1s
			stale_while_revalidate 1h
			stale_if_error 1h
			purge_on PUT /feeds/:id
		}
		route /profiles/:id {
			scope private
			purge_on PUT /profiles/:id
		}
		route /inboxes/:id {
			scope private
		}
		route /raffles/:id {
			purge_on event RaffleChanged id={event.id}
			purge_on event SeasonChanged
		}
		route /bulk/:id {
			ttl 1s
		}
		route /memo
		route /probes/:id`
)

// An operation is a request that the backend knows. The clients and the backend share the list.
type operation struct {
	method, path string
	header       []string // Name, value: the credentials, if any.
	answerHeader []string
	viewer       *viewer // Set behind the gates.
	signsOut     bool    // It is a GET that raises its topic, and is answered with a 401.

	rows []Row // A read's topics, or the one that a write raises.
}

func (o *operation) identity() string {
	var credentials string
	if o.header != nil {
		credentials = o.header[1]
	}
	return identity(o.method, o.path, credentials)
}

func identity(method, path, credentials string) string {
	return method + " " + path + " " + credentials
}

func (o *operation) name() string {
	if o.viewer != nil {
		return fmt.Sprintf("%s %s as %s", o.method, o.path, o.viewer.session)
	}
	return o.identity()
}

type viewer struct {
	session string
	class   int
	account *int
}

// standing is the topic that the account gate checks.
func standing(account int) string { return fmt.Sprint("standing:", account) }

// banned makes every second version of a standing a refusal.
func banned(version int) bool { return version%2 == 1 }

// An event is a change that the backend announces on the stream.
type event struct {
	topic  string
	fields []any
}

// api is the system under test, as its clients and its backend see it.
type api struct {
	reads, writes []*operation
	events        []event
	viewers       []*viewer
}

// newAPI is small, so that every key is hot and writes meet fills.
func newAPI() *api {
	a := &api{}
	a.addShops()
	a.addArticles()
	a.addRaffles()
	a.addInboxes()
	a.addClasses()
	a.addBooks()
	a.addAuthors()
	a.read(noticePath, noticePath)
	a.read(memoPath, memoPath)
	for id := range 4 {
		feed := fmt.Sprint("/feeds/", id)
		profile := fmt.Sprint("/profiles/", id)
		a.read(feed, feed)
		a.write(feed)
		for _, user := range []string{"Bearer one", "Bearer two"} {
			a.read(profile, profile, user).header = []string{"Authorization", user}
		}
		a.write(profile)
	}
	return a
}

func (a *api) read(path string, topics ...string) *operation {
	o := &operation{method: http.MethodGet, path: path}
	for position, topic := range topics {
		o.rows = append(o.rows, Row{Position: position, Topic: topic})
	}
	a.reads = append(a.reads, o)
	return o
}

// write adds a PUT whose topic is its path.
func (a *api) write(path string) *operation {
	o := &operation{method: http.MethodPut, path: path, rows: []Row{{Topic: path}}}
	a.writes = append(a.writes, o)
	return o
}

func invalidation(group string, id int) []string {
	return []string{"Cache-Group-Invalidation", fmt.Sprintf(`"%s:%d"`, group, id)}
}

// addShops has exact, wide and whole-route purges, configured groups, and variants.
func (a *api) addShops() {
	a.write("/shops")
	for n := range 3 {
		shop := fmt.Sprint("/shops/", n)
		a.write(shop)
		a.write(fmt.Sprint("/shelves/", n)).answerHeader = invalidation("shelf", n)
		for id := range 3 {
			item := fmt.Sprint(shop, "/items/", id)
			a.write(item)
			for _, query := range []string{"?lang=de", "?lang=en"} {
				a.read(item+query, item, shop, "/shops", fmt.Sprint("/shelves/", id), query)
			}
		}
	}
}

// addArticles has groups that the cache learns only from a fill's response.
func (a *api) addArticles() {
	const tags = 3
	for tag := range tags {
		a.write(fmt.Sprint("/tags/", tag)).answerHeader = invalidation("tag", tag)
	}
	for id := range 6 {
		article := fmt.Sprint("/articles/", id)
		first, second := id%tags, (id+1)%tags
		a.write(article)
		o := a.read(article, article, fmt.Sprint("/tags/", first), fmt.Sprint("/tags/", second))
		o.answerHeader = []string{"Cache-Groups", fmt.Sprintf(`"tag:%d", "tag:%d"`, first, second)}
		if id%2 == 1 {
			o.answerHeader = []string{"Surrogate-Key", fmt.Sprintf("tag:%d tag:%d", first, second)}
		}
	}
}

// addInboxes has private entries that no rule purges. Only the end of their credentials renews them.
func (a *api) addInboxes() {
	for _, user := range []string{"Bearer ann", "Bearer bob"} {
		header := []string{"Authorization", user}
		for id := range 2 {
			inbox := fmt.Sprint("/inboxes/", id)
			a.read(inbox, inbox, user).header = header
		}
		signOut := &operation{method: http.MethodGet, path: "/sign-out", header: header, signsOut: true}
		signOut.rows = []Row{{Topic: user}}
		a.writes = append(a.writes, signOut)
	}
}

func (a *api) addRaffles() {
	a.events = append(a.events, event{"season", []any{"type", "SeasonChanged"}})
	for id := range 6 {
		raffle := fmt.Sprint("/raffles/", id)
		a.read(raffle, raffle, "season")
		a.events = append(a.events, event{raffle, []any{"type", "RaffleChanged", "id", id}})
	}
}

// addClasses has sessions, gates and personal rows: in each class a visitor and three accounts.
func (a *api) addClasses() {
	for class := range 2 {
		a.addViewer(&viewer{session: fmt.Sprint("visitor", class), class: class})
		for n := range 3 {
			account := 10*(class+1) + n
			a.addViewer(&viewer{session: fmt.Sprint("member", account), class: class, account: &account})
			a.write(fmt.Sprint("/accounts/", account)).rows[0].Topic = standing(account)
		}
	}
}

func (a *api) addViewer(v *viewer) {
	a.viewers = append(a.viewers, v)
	header := []string{"Cookie", rig.SessionCookie("sid", v.session, sessionSecret)}
	write := func(method, path string, row Row) {
		o := &operation{method: method, path: path, header: header, viewer: v, rows: []Row{row}}
		a.writes = append(a.writes, o)
	}
	// The term is in both parts, as its write must purge both.
	shared := Row{Position: 1, Topic: fmt.Sprint("class:", v.class)}
	term := Row{Position: 3, Topic: fmt.Sprint("term:", v.class)}
	rows := []Row{shared, term}
	if v.account == nil {
		write(http.MethodPost, "/api/homework/shared", shared)
		write(http.MethodPatch, "/api/homework", term)
	} else {
		own := Row{Position: 0, Topic: fmt.Sprint("notes:", *v.account), Owner: v.account}
		rows = []Row{own, shared, {Position: 2, Topic: term.Topic, Owner: v.account}, term}
		write(http.MethodPost, "/api/homework/own", own)
	}
	read := &operation{method: http.MethodGet, path: "/api/homework", header: header, viewer: v, rows: rows}
	a.reads = append(a.reads, read)
}
