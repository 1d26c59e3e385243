package caddyfile

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// A refusal is lines with a mistake on the one that ends in #!, and what the error must say of it.
type refusal struct{ lines, word, fix string }

// Caddy adds the places of the blocks around a directive.
var firstPlace = regexp.MustCompile(`, at Caddyfile:\d+`)

func (c refusal) check(t *testing.T, caddyfile string) {
	t.Helper()
	before, _, _ := strings.Cut(caddyfile, "#!")
	place := fmt.Sprintf(", at Caddyfile:%d", 1+strings.Count(before, "\n"))
	for _, text := range []string{caddyfile, strings.ReplaceAll(caddyfile, "\n", "\r\n")} {
		if _, err := adapt(text); err == nil || firstPlace.FindString(err.Error()) != place || !c.isIn(err) {
			t.Errorf("%s\n\tgot  %v\n\twant %s ... %s ...%s", c.lines, err, c.word, c.fix, place)
			return
		}
	}
}

func (c refusal) isIn(err error) bool {
	_, rest, found := strings.Cut(err.Error(), c.word)
	return found && strings.Contains(rest, c.fix)
}

const someRedis = "url redis://127.0.0.1:6379"

func TestRefusalsInTheGlobalOption(t *testing.T) {
	for _, c := range []refusal{
		{"address 127.0.0.1:6379 #!", `"address"`, "timeout, tls, url"},
		{"url #!", "url lacks", "url redis://HOST:PORT"},
		{"url 127.0.0.1:6379 #!", "url is not a URL", "redis://"},
		{"url redis://user:12/hunter2@host #!", "url is not a URL", "percent-encoded"},
		{"url redis://user:12#hunter2@host #!", "url is not a URL", "percent-encoded"},
		{"url http://127.0.0.1 #!", "http", "write redis://"},
		{"url redis://127.0.0.1?pool=1 #!", "pool", "write redis://"},
		{someRedis + " ; " + someRedis + " #!", "url is given twice, first at Caddyfile:3", "keep one"},
		{someRedis + " ; cluster redis://127.0.0.1 #!", "url and cluster", "keep one"},
		{"sentinel redis://127.0.0.1 #!", "sentinel", "?master_name=NAME"},
		{"cluster redis://127.0.0.1?read_only=true #!", "replica", "drop the option"},
		{someRedis + " #! ; tls { ; ca a.pem ; }", "tls", "write rediss://"},
		{"url rediss://127.0.0.1 ; tls { #! ; cert a.pem ; }", "cert and key", "give both"},
		{"url rediss://127.0.0.1 ; tls { ; insecure #! ; }", `"insecure"`, "ca, cert, key"},
		{"prefix #!", "prefix lacks", "prefix PREFIX"},
		{"prefix {env.A}{app}: #!", `"{env.A}{app}:"`, "take it out"},
		{"timeout 250 #!", `"250"`, "250ms"},
		{"timeout 0s #!", `"0s"`, "1ms or more"},
		{"memory lots #!", `"lots"`, "64MiB"},
		{"memory 64 #!", "64 bytes", "64MiB"},
		{"buffers 64 #!", "64 bytes", "128MiB"},
		{"memory 64 MiB #!", `"MiB"`, "memory SIZE|off"},
		{"memory off #!", "memory", "add a url"},
		{"events stream s #!", "events", "add a url"},
		{someRedis + " ; events stream s ; events topic t #!", `"topic"`, "stream, list or channel"},
		{someRedis + " ; events list s ; events list s #!", "list s", "keep one"},
		{someRedis + " ; events stream s kind=a #!", `"kind=a"`, "type="},
		{someRedis + " ; events stream {query.s} #!", "{query.s}", "only {env.X}"},
	} {
		c.check(t, site(c.lines, ""))
	}
}

func TestRefusalsOfPlacement(t *testing.T) {
	for _, c := range []refusal{
		{"{ ; redis_cache redis://127.0.0.1 #! ; }", "takes a block", "url ADDRESS"},
		{"{ ; redis_cache ; redis_cache #! ; }", "given twice", "join"},
		{":8080 { ; redis_cache 10m #! ; }", `"10m"`, "redis_cache [matcher] {"},
		{":8080 { ; redis_cache /api/* { ; ttl 1 #! ; } ; }", `"1"`, "a unit"},
		{":8080 { ; handle { ; redis_cache { ; url redis://127.0.0.1 #! ; } ; } ; }", `"url"`, "write one of"},
		{"(a) { ; ttl 1 #! ; } ; :8080 { ; redis_cache { ; import a ; } ; }", `"1"`, "a unit"},
		{":8080 { ; redis_cache { ; session { #! ; secret a ; } ; } ; }", "session needs Redis", "a url"},
	} {
		c.check(t, strings.ReplaceAll(c.lines, " ; ", "\n"))
	}
}

func TestRefusalsOfSettings(t *testing.T) {
	for _, c := range []refusal{
		{"tll 1m #!", `"tll"`, "ttl"},
		{"ttl #!", "ttl lacks", "ttl DURATION|origin"},
		{`ttl "" #!`, "ttl has an empty", "ttl DURATION|origin"},
		{"ttl 600 #!", `"600"`, "a number and a unit"},
		{"ttl 10 m #!", `"m"`, "ttl DURATION|origin"},
		{"ttl 1M #!", `"1M"`, "10m"},
		{"ttl 0 #!", `"0"`, "1ms or more"},
		{"ttl 30000d #!", "ttl 720000h", "68 years"},
		{"ttl 1m ; ttl 2m #!", "ttl is given twice", "keep one"},
		{"ttl 1m { #! ; debug ; }", "ttl opens no block", "ttl DURATION"},
		{"peak 06:00-09:00 1m #!", "peak lacks", "DAYS HH:MM-HH:MM DURATION"},
		{"peak daily 06:00-09:00 1m ; peak Mo-Fr 06:00-09:00 1m #!", `"Mo-Fr"`, "Mon-Fri"},
		{"peak daily 6-9 1m #!", `"6-9"`, "06:00-09:00"},
		{"peak daily all day 1m #!", `"daily all"`, "Mon-Fri"},
		{"peak daily 06:00-09:00 60 #!", `"60"`, "a unit"},
		{"timezone Berlin #!", `"Berlin"`, "Europe/Berlin"},
		{"stale_if_error -1h #!", `"-1h"`, "1h"},
		{"stale_while_revalidate 1us #!", "1µs", "from 1ms"},
		{"status 200,404 #!", `"200,404"`, "spaces between"},
		{"status 2xx #!", `"2xx"`, "status 404 410"},
		{"status 200 ; status 304 #!", "304", "200 to 599"},
		{"status 200 ; status 200 ttl=1s #!", "200", "at most once"},
		{"status ttl=1s #!", "needs a code", "status 404 ttl=30s"},
		{"store_if ok ; store_if code = OK #!", `"="`, "no spaces"},
		{`store_if code="OK" #!`, `code="OK"`, "leave them out"},
		{"store_if count>0 #!", `"count>0"`, "PATH=V"},
		{"store_if items[0] #!", `"items[0]"`, "items.0"},
		{"store_if a=1, b=2 #!", "comma", "spaces"},
		{"scope public #!", `"public"`, "anonymous or private or shared"},
		{"credentials X-Key: #!", `"X-Key:"`, "whole names"},
		{"vary Accept ; vary A,B #!", `"A,B"`, "spaces between"},
		{"vary X-* #!", `"X-*"`, "whole names"},
		{"ignore utm_* #!", "ignore lacks", "query|body|cookie|header NAME"},
		{"ignore headers X-A #!", `"headers"`, "query, body, cookie or header"},
		{"ignore header X-A,X-B #!", `"X-A,X-B"`, "spaces between them"},
		{"private_ttl soon #!", "private_ttl", `"soon"`},
		{"ignore query a ; ignore query b,c #!", `"b,c"`, "spaces between"},
		{"ignore body $.ts #!", `"$.ts"`, "joined by dots"},
		{"force private ; force No-Cache #!", `"no-cache"`, "set-cookie or private or no-store"},
		{"browser_cache on #!", `"on"`, "public or private"},
		{"scope private ; browser_cache public #!", "public", "browser_cache private"},
		{"encode br #!", `"br"`, "zstd or gzip"},
		{"max_body 1GiB #!", "max_body", "up to 128MiB"},
		{"max_body 1,5MB #!", `"1,5MB"`, "512KiB"},
		{"max_variants 0 #!", `"0"`, "from 1 up"},
		{"max_variants 10001 #!", "10001", "1 to 10000"},
		{"verify 0.01 #!", `"0.01"`, "1%"},
		{"verify auto 1% #!", `"1%"`, "verify auto ignore PATH"},
		{"verify 101% #!", "101%", "0% to 100%"},
		{"verify NaN% #!", "NaN%", "0% to 100%"},
		{"verify 1% ts #!", `"ts"`, "ignore PATH"},
		{"verify 1% ignore a, b #!", `"a,"`, "spaces between"},
		{"debug true #!", `"true"`, "write debug"},
	} {
		c.check(t, site("", c.lines))
		c.check(t, site("", "vary X-A ; route /a { ; "+c.lines+" ; }"))
	}
	overridden := refusal{"scope nobody #! ; route /a { ; scope shared ; }", `"nobody"`, "shared"}
	overridden.check(t, site("", overridden.lines))
}

func TestRefusalsInARoute(t *testing.T) {
	const personal = "personal { ; account {header.X-Account} ; owner by ; }"
	for _, c := range []refusal{
		{"code a:b #!", `"a:b"`, "A-Z a-z 0-9"},
		{"param limit #!", `"limit"`, "param limit {query.limit}"},
		{"param limit query.limit #!", `"query.limit"`, "{query."},
		{"param id {query.id} #!", `"id"`, "rename"},
		{"param id as=int ; param id default=1 #!", `"id"`, "join"},
		{"param id as=number #!", "as=number", "as=int"},
		{"param id type=int #!", `"type=int"`, "default=VALUE or as=VALUE"},
		{"param id default = 1 #!", `"="`, "no spaces"},
		{"param id default=x as=int #!", "default=x", "integer"},
		{`param id default="1" #!`, `default="1"`, "leave them out"},
		{"key a:{idd} #!", "{idd}", "{id}"},
		{"key a:{uuid} #!", "{uuid}", "{param.uuid}"},
		{"param host {header.X-Host} ; key a:{host} #!", "{host}", "{param.host}"},
		{"key a:{query.id} #!", `param "id"`, "a param line"},
		{"key a[:{id} #!", "a[:{id}", "close the ["},
		{"key a {id} #!", `"{id}"`, "key TEMPLATE"},
		{"key a:{response.id} #!", "{response.id}", "{query.*}"},
		{"key a:{session.org} #!", "{session.org}", "session block"},
		{"key a:{gate.me.org} #!", "{gate.me.org}", "define gate me"},
		{"group a ; group b:{nope} #!", "{nope}", "{id}"},
		{"group a, b #!", "comma", "spaces"},
		{"when id=1 ; when kind=a #!", `"kind"`, "add param kind"},
		{"when id=1 ; when id=2 #!", `"id"`, "keep one"},
		{"when id #!", `"id"`, "NAME=VALUE"},
		{"param id as=int ; when id=x #!", "id=x", "plain value"},
		{"match #!", "no matcher", "match header"},
		{"purge_on /a/:id #!", "purge_on lacks", "METHODS PATH"},
		{"purge_on PUT /a ; purge_on HEAD /a #!", `"HEAD"`, "POST, PUT"},
		{"purge_on PUT a #!", `"PUT a"`, "starts with a slash"},
		{"purge_on PUT /a di={body.id} #!", `"di"`, "[id]"},
		{"purge_on PUT /a id={event.id} #!", "{event.id}", "{body.*}"},
		{"purge_on PUT /a id={resp.id} #!", "unknown placeholder", "{body.*}"},
		{"purge_on event E id={body.id} #!", "{body.id}", "{event.*}"},
		{"route /b #!", `"route"`, "write one of"},
		{personal + " ; scope private #!", "scope private", "drop the scope line"},
		{personal + " ; browser_cache public #!", "public", "browser_cache private"},
		{personal + " ; key a:{account} #!", "holds the account", "take it out"},
		{"personal { #! ; owner by ; }", "an account", "account {session.id}"},
		{"personal { ; account {id} #! ; owner by ; }", "{id}", "name that param account"},
		{"filter { #! ; rows a ; }", "nothing to do", "fields or a where"},
		{"key a:{query.kind} ; filter { #! ; where kind ; }", "?kind=", "one place"},
		{"prefetch { ; request /a/1 #! ; every 1m ; }", `"/a/1"`, "https://HOST/a/1"},
		{"prefetch { #! ; request http://127.0.0.1/a/1 ; }", "between rounds", "every 1m"},
	} {
		c.check(t, site("", "route /a/:id { ; "+c.lines+" ; }"))
	}
}

func TestRefusalsInADirective(t *testing.T) {
	for _, c := range []refusal{
		{"key a #!", `"key"`, "route"},
		{"route #!", "route lacks", "[METHODS] PATH"},
		{"route users #!", `"users"`, "starts with a slash"},
		{"route users/:id #!", `"users/:id"`, "/users/:id"},
		{"route /users/{id} #!", `"/users/{id}"`, ":name"},
		{"route /api* #!", `"api*"`, "/files/*"},
		{"route /a /b #!", `"/b"`, "one path"},
		{"route PUT /a #!", `"PUT"`, "purge_on"},
		{"route /a ; route POST /a #!", `code "a"`, "a code line"},
		{"route /:uuid { ; key a:{uuid} #! ; }", "{uuid}", "{param.uuid}"},
		{"route /*path { ; key a:{path} #! ; }", "{path}", "{param.path}"},
		{"browser_cache public #! ; gate g { ; check /me ; } ; route /a", "public", "browser_cache private"},
		{"browser_cache public #! ; route /a { ; key a:{http.auth.user.id} ; }", "public", "browser_cache private"},
		{"gate g { #! ; ttl 1m ; }", "no check", "check /internal/me"},
		{"gate /api/* { #! ; check /me ; }", `"/api/*"`, "gate NAME [PATH...]"},
		{"gate g { ; check http://{header.X-Host}/me #! ; }", "X-Host}", "fixed host"},
		{"gate g { ; check /me ; scope shared #! ; }", `"scope"`, "write one of"},
		{"session { #! ; cookie sid ; }", "no secret", "secret {env.SESSION_SECRET}"},
		{"session { ; secret a ; cookie {env.NAME} #! ; }", `"{env.NAME}"`, "connect.sid"},
		{`session { ; secret "" #! ; }`, "secret has an empty", "secret SECRET"},
		{"session { ; secret a ; index i:{session.id} ; destroy_on DELETE /a #! ; }", `"id"`, "id=PLACEHOLDER"},
		{"enqueue jobs GET /a kind=a #!", `"GET"`, "POST"},
		{"enqueue jobs POST /a id={session.id} #!", "{session.id}", "session block"},
	} {
		c.check(t, site(someRedis, c.lines))
	}
}

func TestRefusalsInJSON(t *testing.T) {
	const form = `{"apps":{"redis_cache":{%s},` +
		`"http":{"servers":{"s":{"listen":[":8080"],"routes":[{"handle":[{%s}]}]}}}}}`
	const handler = `"handler":"redis_cache"`
	for place, refusals := range map[string][]refusal{
		fmt.Sprintf(form, "%s", handler): {
			{`"address":"127.0.0.1"`, "unknown field", `"address"`},
			{`"url":"127.0.0.1:6379"`, "url is not a URL", "redis://"},
			{`"timeout":250`, "timeout 250ns", "with a unit"},
			{`"memory":-1`, "-1 bytes", "1KiB or more"},
			{`"url":"redis://127.0.0.1","events":[{"kind":"stream"}]`, `""`, "fixed name"},
		},
		fmt.Sprintf(form, "", handler+`,"gates":[{"name":"g","check":"/me",%s}]`): {
			{`"ttl":900`, "ttl 900ns", "with a unit"},
			{`"purge_again":"-1s"`, "purge_again -1s", "from 1ms"},
		},
		fmt.Sprintf(form, "", handler+`,"routes":[{"path":"/a",%s}]`): {
			{`"tll":"1m"`, "unknown field", `"tll"`},
			{`"ttl":600`, "ttl 600ns", "with a unit"},
			{`"ttl":"-1m"`, "ttl -1m", "from 1ms"},
			{`"ttl":"forever"`, `"forever"`, `"origin"`},
			{`"stale_if_error":3600`, "stale_if_error 3.6µs", "with a unit"},
			{`"statuses":[{"codes":[404],"ttl":30}]`, "ttl 30ns", "with a unit"},
			{`"peaks":[{"days":"daily","window":"06:00-09:00"}]`, "no TTL", "1ms or more"},
			{`"peaks":[{"days":"daily","window":"06:00-09:00","ttl":60}]`, "ttl 60ns", "with a unit"},
			{`"path":""`, `path ""`, "start with a slash"},
			{`"methods":["get"]`, `"get"`, "GET or POST"},
			{`"scope":"Shared"`, `"Shared"`, "shared"},
			{`"browser_cache":"public private"`, `"public private"`, "public or private"},
			{`"max_body":-1`, "-1 bytes", "128MiB"},
			{`"max_variants":-1`, "-1", "1 to 10000"},
			{`"ignore":{"query":[""]}`, `""`, "plain names"},
			{`"off":["key"]`, `"key"`, "ttl"},
			{`"match":{"colour":{}}`, "match", "colour"},
			{`"purge_on":[{"path":"/a"}]`, "no method", "PUT /a"},
		},
	} {
		for _, c := range refusals {
			if err := validate(fmt.Appendf(nil, place, c.lines)); err == nil || !c.isIn(err) {
				t.Errorf("%s\n\tgot  %v\n\twant %s ... %s", c.lines, err, c.word, c.fix)
			}
		}
	}
}

func TestRefusalsQuoteNoSecret(t *testing.T) {
	t.Setenv("TEST_URL", "redis://:hunter2@127.0.0.1:port")
	t.Setenv("TEST_SECRET", "hunter2 {")
	for _, c := range []struct{ options, directive string }{
		{"redis://:hunter2@127.0.0.1", ""},
		{"url :hunter2@127.0.0.1", ""},
		{"url redis://:hunter2%@127.0.0.1", ""},
		{"url redis://:hunter2@127.0.0.1/db", ""},
		{"url redis://127.0.0.1 hunter2", ""},
		{"url {env.TEST_URL}", ""},
		{"sentinel redis://:hunter2@127.0.0.1?password=hunter2", ""},
		{"prefix {env.TEST_SECRET}", ""},
		{someRedis, "session { ; secret hunter2, hunter2 ; }"},
		{someRedis, "session { ; secrets hunter2 ; }"},
		{"", "route /a { ; prefetch { ; header Authorization Bearer hunter2 ; } ; }"},
		{"", "gate g { ; check /me?token={env.TEST_SECRET} ; }"},
	} {
		config, err := adapt(site(c.options, c.directive))
		if err == nil {
			err = validate(config)
		}
		if err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s%s: got error %v", c.options, c.directive, err)
		}
	}
}
