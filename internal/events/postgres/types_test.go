package postgres

import (
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgtype"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func testLists(t *testing.T, db *rig.Postgres) {
	db.SQL(t, `CREATE DOMAIN flag AS boolean; CREATE DOMAIN tags AS text[]; CREATE DOMAIN labels AS tags;
		CREATE DOMAIN document AS jsonb; CREATE TYPE mood AS ENUM ('glad', 'sad'); CREATE TYPE _plain AS ENUM ('{a}');
		CREATE TABLE things (id int);`+publishAll)
	n := startReader(t, db.URL(), needing("things k"))
	stallCatalog(t, db)
	for _, c := range []struct{ column, value, want string }{
		{"text[]", `{tea,"a,\"b\"",NULL,"NULL",<é>}`, `tea|a,"b"|NULL|<é>`},
		{"int[]", "[0:1][1:2]={{1,2},{3,4}}", "1|2|3|4"},
		{"int[]", "{}", ""},
		{"uuid[]", "{A0EEBC99-9C0B-4EF8-BB6D-6BB9BD380A11}", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{"char(3)[]", "{a}", "a"},
		{"flag[]", "{t,f}", "true|false"},
		{"mood[]", "{sad}", "sad"},
		{"labels", "{a,b}", "a|b"},
		{"tags[]", `{"{a,b}","{c}"}`, "a|b|c"},
		{"json", ` ["tea", 7, "\u00e9"]`, "tea|7|é"},
		{"document", `["a", {"b": 1}]`, "a|?"},
		{"jsonb", `"tea"`, "tea"},
		{"jsonb[]", `{"[1,2]",3}`, "1|2|3"},
		{"jsonb", `["` + strings.Repeat("x", longestList) + `"]`, "?"},
		{"text", "{a,b}", "{a,b}"},
		{"_plain", "{a}", "{a}"},
	} {
		db.SQL(t, "ALTER TABLE things DROP IF EXISTS k, ADD k "+c.column)
		db.SQL(t, "INSERT INTO things (k) VALUES ('"+c.value+"')")
		want := "insert public.things " + c.want
		rig.Must(t, n.Await(t.Context()))
		if !n.sink.has(want) {
			t.Errorf("a %s: got %q, want %q", c.column, n.sink.take(), want)
		}
		n.sink.take()
	}
}

func testBytesThatAreNotUTF8(t *testing.T, server *rig.Postgres) {
	db := server.NewDatabase(t, "ascii", "ENCODING SQL_ASCII TEMPLATE template0")
	db.SQL(t, "CREATE TABLE names (name text); CREATE TABLE caf\xe9 (n int);"+publishAll)
	n := startReader(t, db.URL(), needing("names name"))
	db.SQL(t, "INSERT INTO names VALUES ('caf\xe9'), ('café'); INSERT INTO caf\xe9 VALUES (1)")
	n.wantPurged(t, "insert public.names ?", "insert public.names café")

	registry := prometheus.NewPedanticRegistry()
	rig.Must(t, registry.Register(n.Feed))
	_, err := registry.Gather()
	rig.Must(t, err)
}

// WIN1252 has no character for the byte 0x81, so the server ends the stream at that row.
func testByteThatCannotBeConverted(t *testing.T, server *rig.Postgres) {
	db := server.NewDatabase(t, "windows", "ENCODING WIN1252 LOCALE 'C' TEMPLATE template0")
	db.SQL(t, "CREATE TABLE names (name text);"+publishAll)
	n := startReader(t, db.URL(), needing("names name"))
	db.SQL(t, `INSERT INTO names VALUES (E'\x81')`)
	rig.Eventually(t, "the gap is purged", func() bool { return n.Status().Gaps == 2 })
	n.awaitServing(t)
	n.wantPurged(t, purgedAll)
	db.SQL(t, `INSERT INTO names VALUES (E'caf\xe9')`)
	n.wantPurged(t, "insert public.names café")
}

func FuzzArrayValue(f *testing.F) {
	f.Add(`{a,"b\"",NULL}`)
	f.Add(`[0:1]={"{1}","{}"}`)
	types := newTypes()
	types.known[1] = valueType{Base: pgtype.TextOID, Arrays: 1}
	types.known[2] = valueType{Base: pgtype.TextOID, Arrays: 2}
	f.Fuzz(func(t *testing.T, text string) {
		for id := range types.known {
			if value := types.value(id, []byte(text)); value.State != keys.Unknown && !gjson.Valid(value.JSON) {
				t.Errorf("%q became %q", text, value.JSON)
			}
		}
	})
}
