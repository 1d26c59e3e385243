package invalidate_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

var (
	user     = route{path: "/users/:id", key: "user:{id}"}
	counted  = route{path: "/users/:id", key: "user:{id}", as: map[string]string{"id": "int"}}
	lowered  = route{path: "/users/:id", key: "user:{id}", as: map[string]string{"id": "lower"}}
	tickets  = route{path: "/raffles/:id/:buyer", key: "t:{id}:{buyer}"}
	homework = route{path: "/homework/:class", key: "hw:{class}", personal: true}
)

const (
	byBody     = "POST /save id={body.id}"
	byBoth     = "POST /save id={body.id} buyer={body.buyer}"
	byAccount  = "POST /save class={body.class} account={body.owner}"
	bySession  = "POST /save id={session.user}"
	wholeRoute = "route:r"
)

func save(body string) write { return write{line: "POST /save", body: body} }

func strangerSaves(body string) write { return write{line: "POST /save", body: body, stranger: true} }

func savesAs(session *keys.Document) write { return write{line: "POST /save", session: session} }

func TestWhatAWritePurges(t *testing.T) {
	for _, c := range []struct {
		name  string
		route route
		rule  string
		write write
		want  string
	}{
		{"a path param of the same name", user, "POST /avatars/:id", write{line: "POST /avatars/7"}, "user:7"},
		{"a path param of another name", user, "POST /avatars/:who id={who}", write{line: "POST /avatars/7"}, "user:7"},
		{
			"a binding wins over the path",
			user,
			"POST /avatars/:id id={query.of}",
			write{line: "POST /avatars/7?of=8"},
			"user:8",
		},
		{"a literal", user, "POST /save id=me", save(""), "user:me"},
		{
			"the response",
			user,
			"POST /save id={response.id}",
			write{line: "POST /save", response: `{"id":7}`},
			"user:7",
		},
		{"a value is escaped", user, byBody, save(`{"id":"a:{b}"}`), "user:a%3A%7Bb%7D"},
		{"as=int", counted, byBody, save(`{"id":"007"}`), "user:7"},
		{"as=lower", lowered, byBody, save(`{"id":"ANN"}`), "user:ann"},
		{
			"a param outside the key plays no part",
			route{path: "/u/:id/:slug", key: "user:{id}"},
			"POST /save id=7 slug={body.slug}",
			strangerSaves(""),
			"user:7",
		},
		{
			"an optional part",
			route{path: "/log/:id", key: "log:{id}[:{query.by}]"},
			"POST /save id=7 by={body.by}",
			save(`{"by":"ann"}`),
			"log:7:ann",
		},
		{"a key without params", route{path: "/stats", key: "stats"}, "POST /save", save(""), "stats"},

		{"one of several methods", user, "PUT|PATCH /avatars/:id", write{line: "PATCH /avatars/7"}, "user:7"},
		{"another method", user, "PUT /avatars/:id", write{line: "POST /avatars/7"}, ""},
		{"another path", user, "POST /avatars/:id", write{line: "POST /avatars/7/crop"}, ""},
		{
			"a method override",
			user,
			"DELETE /avatars/:id",
			write{line: "POST /avatars/7", override: "delete"},
			"user:7",
		},
		{"a path in another spelling", user, "POST /avatars/:id", write{line: "POST /x/..//AVATARS/%37/"}, "user:7"},
		{"an encoded slash", user, "POST /avatars/:id", write{line: "POST /avatars/a%2Fb"}, "user:a%2Fb"},

		{"an array", user, byBody, save(`{"id":[7,"8",7]}`), "user:7 user:8"},
		{"two arrays", tickets, byBoth, save(`{"id":[1,2],"buyer":["a","b"]}`), "t:1:a t:1:b t:2:a t:2:b"},
		{"an array beside any", tickets, byBoth, save(`{"id":[1,2]}`), "part:r:id=1 part:r:id=2"},
		{"an empty array names nothing", user, byBody, save(`{"id":[]}`), ""},
		{"an array with an unusable element", user, byBody, save(`{"id":[7,null]}`), wholeRoute},

		{"unbound", tickets, "POST /draws/:id", write{line: "POST /draws/7"}, "part:r:id=7"},
		{"bound to *", tickets, "POST /draws/:id/:buyer id=*", write{line: "POST /draws/7/ann"}, "part:r:buyer=ann"},
		{"missing", tickets, byBoth, save(`{"buyer":"ann"}`), "part:r:buyer=ann"},
		{"all missing", tickets, byBoth, save(`{}`), wholeRoute},
		{"empty", user, byBody, save(`{"id":""}`), wholeRoute},
		{"null", user, byBody, save(`{"id":null}`), wholeRoute},
		{"an object", user, byBody, save(`{"id":{"in":[7]}}`), wholeRoute},
		{"a number with two spellings", user, byBody, save(`{"id":7.0}`), wholeRoute},
		{"a repeated member", user, byBody, save(`{"id":7,"id":8}`), wholeRoute},
		{"a repeated query name", user, "POST /save id={query.id}", write{line: "POST /save?id=7&id=8"}, wholeRoute},
		{"broken JSON", user, byBody, save(`{"id":7`), wholeRoute},
		{"no integer", counted, byBody, save(`{"id":"7x"}`), wholeRoute},

		{"a stranger with a value", user, byBody, strangerSaves(`{"id":7}`), "user:7"},
		{"a stranger without one", user, byBody, strangerSaves(`{}`), ""},
		{"a stranger with one of two", tickets, byBoth, strangerSaves(`{"id":7}`), ""},
		{"a stranger, where the rule itself is wide", tickets, byBody, strangerSaves(`{"id":7}`), "part:r:id=7"},

		{"a session", user, bySession, savesAs(keys.JSONDocument([]byte(`{"user":7}`))), "user:7"},
		{"no session", user, bySession, savesAs(nil), ""},
		{"a session without the value", user, bySession, savesAs(keys.JSONDocument([]byte(`{}`))), wholeRoute},
		{"a session that cannot be read", user, bySession, savesAs(keys.UnknownDocument()), wholeRoute},

		{"the own path", user, byBody, write{line: "DELETE /users/7"}, "user:7"},
		{"the own path by an unknown method", user, byBody, write{line: "MERGE /Users/7/"}, "user:7"},
		{
			"the own path binds no more than it has",
			route{path: "/log/:id", key: "log:{id}:{query.page}"},
			byBody,
			write{line: "PUT /log/7?page=1"},
			"part:r:id=7",
		},
		{"a rule replaces the own path", user, "PUT /users/:id id=me", write{line: "PUT /users/7"}, "user:me"},
		{
			"but not if the method is in doubt",
			user,
			"PUT /users/:id id=me",
			write{line: "POST /users/7", override: "PUT"},
			"user:7 user:me",
		},

		{"an account's own rows", homework, byAccount, save(`{"class":1,"owner":9}`), "hw:1:acc:9"},
		{"the shared rows", homework, byAccount, save(`{"class":1,"owner":null}`), "hw:1"},
		{"both", homework, byAccount, save(`{"class":1,"owner":[null,9]}`), "hw:1 hw:1:acc:9"},
		{"any account", homework, byAccount, save(`{"class":1}`), "part:r:class=1"},
		{"one account in any class", homework, byAccount, save(`{"owner":9}`), "part:r:account=9"},
		{"the shared rows of any class", homework, byAccount, save(`{"owner":null}`), "part:r:account="},
	} {
		t.Run(c.name, func(t *testing.T) {
			if got := names(c.write.purge(c.route.target(t, c.rule))); got != c.want {
				t.Errorf("purged %q, want %q", got, c.want)
			}
		})
	}
}

func numbers(count int) string {
	list := make([]int, count)
	for i := range list {
		list[i] = i
	}
	text, _ := json.Marshal(list)
	return string(text)
}

func TestArraysAreCapped(t *testing.T) {
	for _, c := range []struct {
		ids, buyers int
		stranger    bool
		keys, marks int
	}{
		{ids: 1000, buyers: 1, keys: 1000},
		{ids: 40, buyers: 25, keys: 1000},
		{ids: 1001, buyers: 1, marks: 1},
		{ids: 40, buyers: 26, marks: 40},
		{ids: 1001, buyers: 1, stranger: true},
	} {
		w := save(fmt.Sprintf(`{"id":%s,"buyer":%s}`, numbers(c.ids), numbers(c.buyers)))
		w.stranger = c.stranger
		purge := w.purge(tickets.target(t, byBoth))
		if len(purge.Keys) != c.keys || len(purge.Marks) != c.marks || len(purge.Routes()) != 0 {
			t.Errorf("%+v: purged %d keys, %d marks and the routes %v",
				c, len(purge.Keys), len(purge.Marks), purge.Routes())
		}
	}
}

func TestEachMatchingRuleFires(t *testing.T) {
	target := user.target(t, "POST /save id={body.from}", "POST /save id={body.to}", "event Saved id=0")
	if got := names(save(`{"from":1,"to":2}`).purge(target)); got != "user:1 user:2" {
		t.Errorf("purged %q", got)
	}
}

func TestAnEventPurgesByItsType(t *testing.T) {
	target := tickets.target(t, "event Bought|Refunded id={event.raffle.id} buyer={event.by}")
	event := &keys.Request{Message: keys.JSONDocument([]byte(`{"raffle":{"id":7},"by":"ann"}`))}
	for eventType, want := range map[string]string{"Bought": "t:7:ann", "Refunded": "t:7:ann", "bought": ""} {
		plan := invalidate.Plan{}
		for _, match := range target.OnEvent(eventType, nil) {
			plan.Add(match, event, false)
		}
		if got := names(plan.Whole("", false)); got != want {
			t.Errorf("%s purged %q, want %q", eventType, got, want)
		}
	}
}

func TestADryRunAlsoPurgesTheRealKey(t *testing.T) {
	target := user.target(t)
	target.Observed = true
	if got := names(write{line: "PUT /users/7"}.purge(target)); got != "[observe]user:7 user:7" {
		t.Errorf("purged %q", got)
	}
}

func TestAPlanKeepsItsRepeatsApart(t *testing.T) {
	target := user.target(t)
	target.Again = time.Second
	plan := write{line: "PUT /users/7"}.plan(target)
	plan.Repeated(0).Keys = []string{"once"}
	again := names(plan[time.Second])
	whole := names(plan.Whole("", false))
	if again != "user:7" || whole != "once user:7" {
		t.Errorf("repeats %q of %q", again, whole)
	}
}

func TestBadRulesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"HEAD /users/:id":             `"HEAD" is not the method of a write`,
		"PUT /users/:id name=x":       `binds "name", which is no param here`,
		"PUT /users/:id id={event.x}": "{event.x} has no value here",
		"PUT /users/:id id={nobody}":  "unknown placeholder {nobody}",
		"PUT /users/:id id=u{body.x}": "must be one whole placeholder",
		"event Saved id={body.id}":    "{body.id} has no value here",
		"event id={event.id}":         "name an event's type",
		"event Saved|":                "name an event's type",
		"/users/:id id=7":             "no method before",
	} {
		rule, err := invalidate.ParseRule(strings.Fields(text))
		if err == nil {
			_, err = user.target(t).AddRule(rule)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
