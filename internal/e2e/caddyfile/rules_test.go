package caddyfile

import (
	"testing"
)

func TestRefusalsOfTables(t *testing.T) {
	const database = "postgres postgres://cache@127.0.0.1/shop"
	for _, c := range []refusal{
		{"purge_on table #!", `"table"`, "no path"},
		{"purge_on table a|* #!", `"*"`, "* alone"},
		{"purge_on table a.b.c #!", `"a.b.c"`, "SCHEMA.NAME"},
		{"purge_on table a b #!", `"b"`, "NAME=VALUE"},
		{"route /a/:id { ; purge_on table a id={body.id} #! ; }", "{body.id}", "{row.*}"},
		{"route /a/:id { ; purge_on PUT /b id={row.id} #! ; }", "{row.id}", "no value here"},
		{"route /a { ; key a:{row.id} #! ; }", "{row.id}", "no value here"},
		{"purge_on reads #!", "missing", "reads NAME... [except NAME...]"},
		{"purge_on reads except a #!", "missing", "reads NAME..."},
		{"purge_on reads * except #!", "missing", "except NAME..."},
		{"purge_on reads a, b #!", `"a,"`, "without quotes or commas"},
		{"purge_on reads a id={row.id} #!", `"id={row.id}"`, "not a table"},
		{"route /a { ; purge_on reads * #! ; }", "reads", "outside the routes"},
		{"harmless table #!", "harmless lacks", "table NAME"},
		{"harmless insert * #!", "*", "name tables"},
		{"harmless column users #!", `"users"`, "TABLE.COLUMN"},
		{"harmless column users.* #!", `"users.*"`, "TABLE.COLUMN"},
		{"harmless column a.b.c.d #!", `"a.b.c"`, "SCHEMA.NAME"},
		{"harmless table * #!", "*", "name tables"},
		{"harmless update a, b #!", "comma", "spaces"},
		{"enqueue jobs table a id=1 #!", "table a", "only purge_on"},
	} {
		c.check(t, site(someRedis+" ; "+database, c.lines))
	}
	for _, lines := range []string{
		"purge_on table * #!",
		"purge_on reads * #!",
		"harmless update a #!",
		"harmless column a.b #!",
		"route /a { ; purge_on PUT /b ; purge_on table a #! ; }",
		"gate g { ; check /c ; purge_on table a #! ; }",
	} {
		refusal{lines, "table", "add postgres URL"}.check(t, site("", lines))
	}
}

func TestRefusalsOfRules(t *testing.T) {
	const fromResponse = "route /a { ; param id {response.id} ; "
	for _, c := range []refusal{
		{"purge_on any usr={header.X-Who} #! ; route /cart/:user", `"usr"`, "no route or gate"},
		{"purge_on any path=/a #!", `"path"`, "no route or gate"},
		{"purge_on any id={session.id} #! ; route /a/:id", "{session.id}", "session block"},
		{"purge_on any id={event.id} #! ; route /a/:id", "{event.id}", "no value here"},
		{"purge_on any|POST /a #!", "any", "alone"},
		{"purge_on any a/:id #!", `"a/:id"`, "start with a slash"},
		{"purge_on POST #!", `"POST"`, "no path"},
		{"purge_on off #!", "off", "in a route or gate"},
		{"harmless /a #!", "harmless lacks", "METHODS PATH"},
		{"harmless HEAD /a #!", `"HEAD"`, "not the method of a write"},
		{"harmless POST /a id=1 #!", `"id=1"`, "harmless METHODS PATH"},
		{"harmless event Changed #!", "event Changed", "no path"},
		{"route /a { ; harmless POST /b #! ; }", "harmless", "directive"},
		{"enqueue jobs any id=1 #!", "any", "needs a path"},
		{"fence on #!", `"on"`, "write fence"},
		{"paths rewritten #!", `"rewritten"`, "paths original"},
		{fromResponse + "key a:{id} #! ; }", `"id"`, "before the response"},
		{fromResponse + "group a:{id} #! ; }", `"id"`, "before the response"},
		{fromResponse + "when id=1 #! ; }", `"id"`, "before the response"},
		{"route /a { ; key a:{response.id} #! ; }", "{response.id}", "no value here"},
		{"route /a { ; param id {body.items.*.id} #! ; }", "{body.items.*.id}", "one value"},
		{"gate g { ; check /c ; param id {response.id} #! ; }", "{response.id}", "no value here"},
		{
			fromResponse + "param b {response.b} ; param c {response.c} ; param d {response.d} ; " +
				"param e {response.e} #! ; }",
			`"e"`, "limit of 4",
		},
	} {
		c.check(t, site(someRedis, c.lines))
	}
}
