package route

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// compiled reads the lines of a directive, with " ; " between them: defaults, and at most one route.
// It stands behind a gate with the given credentials.
func compiled(t *testing.T, lines string, gateCredentials ...string) *Route {
	t.Helper()
	var defaults Settings
	var configs []Config
	options := defaults.Options()
	options["route"] = conf.Each("", 1, &configs, Parse).WithBlock()
	block := "redis_cache {\n" + strings.ReplaceAll(lines, " ; ", "\n") + "\n}"
	_, err := conf.Read(caddyfile.NewTestDispenser(block)).Parse(options)
	if err != nil {
		t.Fatal(err)
	}
	cc := &CompileContext{Expand: conf.Unexpanded}
	cc.GateCredentials = func(*keys.Pattern) []string { return gateCredentials }
	var r *Route
	if configs == nil {
		r, err = EveryURL(defaults, cc)
	} else {
		r, err = Compile(configs[0], defaults, cc)
	}
	if err != nil {
		t.Fatal(err)
	}
	r.Identify(keys.Variant{})
	return r
}

// requestOn makes one of "METHOD URL", which may go on with " ; " and a header, or a JSON body.
func requestOn(r *Route, text string) *keys.Request {
	lines := strings.Split(text, " ; ")
	method, target, _ := strings.Cut(lines[0], " ")
	plain := httptest.NewRequest(method, target, nil)
	ctx := context.WithValue(plain.Context(), caddyhttp.OriginalRequestCtxKey, http.Request{URL: plain.URL})
	request := &keys.Request{HTTP: plain.WithContext(ctx)}
	request.Replacer = caddyhttp.NewTestReplacer(request.HTTP)
	for _, line := range lines[1:] {
		if name, value, isHeader := strings.Cut(line, ": "); isHeader {
			plain.Header.Add(name, value)
		} else {
			plain.Header.Set("Content-Type", "application/json")
			request.SetBody([]byte(line))
		}
	}
	request.PathNames = r.Pattern.Names()
	request.PathValues, _ = r.Pattern.Exact(plain.URL, nil)
	return request
}

// namesOf lists the keys of a request and their variants, or why it has none.
func namesOf(r *Route, text string) (names, variants string) {
	request := requestOn(r, text)
	if holds, _ := r.Holds(request, nil); !holds || !r.Takes(request.HTTP.Method) {
		return "next route", ""
	}
	values, state := r.Values(request, nil, nil)
	if state != keys.Present {
		return map[keys.State]string{keys.Missing: "missing", keys.Ambiguous: "ambiguous"}[state], ""
	}
	slots, err := r.Slots(request, values, nil)
	if err != nil {
		return err.Error(), ""
	}
	for _, slot := range slots {
		names = names + " " + slot.Key
		variants = fmt.Sprintf("%s %x", variants, slot.Variant)
	}
	return names[1:], variants[1:]
}

const personalRoute = "route /rows { ; key rows ; " +
	"personal { ; account {header.X-Account} ; owner by ; sort id ; } ; }"

func TestKeys(t *testing.T) {
	const log = "route /log { ; param limit {query.limit} default=20 as=int ; key log:{limit}[:{query.user}] ; }"
	const search = "route POST /search { ; param kind {body.kind} as=lower ; when kind=Book ; }"
	for _, c := range []struct{ lines, request, want string }{
		{"route /", "GET /", "root"},
		{"route *", "HEAD /a", "all"},
		{"route /users/:id", "GET /users/a:b", "users-id.a%3Ab"},
		{"route /users/:id", "POST /users/7", "next route"},
		{"route GET|POST /v1.0/files/*name", "POST /v1.0/files/a/b", "v1.0-files-name.a%2Fb"},
		{"route /files/*name", "GET /files/", "missing"},
		{"route /files/*name { ; key files[:{name}] ; }", "GET /files/", "files"},
		{"route /u/:id { ; code user ; param id as=int ; param v {query.v} ; }", "GET /u/07?v=2", "user.7.2"},
		{log, "GET /log", "log:20"},
		{log, "GET /log?user=ann&limit=05&other=1", "log:5:ann"},
		{log, "GET /log?limit=five", "ambiguous"},
		{search, `POST /search ; {"kind":"BOOK"}`, "search.book"},
		{search, `POST /search ; {"kind":"film"}`, "next route"},
		{search, `POST /search ; {}`, "next route"},
		{search, `POST /search ; {"kind":"book","kind":"film"}`, "ambiguous"},
		{search, "GET /search", "next route"},
		{"route /a { ; param v {query.v} ; key a ; }", "GET /a", "missing"},
		{"route /a { ; key a ; group tag:{query.v} ; }", "GET /a", "a"},
		{"route /a { ; param v {query.v} ; key a ; group tag[:{v}] ; }", "GET /a", "a"},
		{"route /a { ; key {http.request.host} ; group site:{http.request.host} ; }", "GET http://a.test/a", "a.test"},
		{
			"route /me { ; key me:{cookie.sid} ; }",
			"GET /me ; Cookie: sid=secret",
			"me:2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b",
		},
		{"route /me { ; key me:{cookie.lang} ; ignore cookie lang ; }", "GET /me ; Cookie: lang=de", "me:de"},
		{"observe ; route /a", "GET /a", "[observe]a"},
		{personalRoute, "GET /rows", "rows"},
		{personalRoute, "GET /rows ; X-Account: 7", "rows:acc:7 rows"},
		{"", "GET http://A.test:8080/Users/7/", "a.test%3A8080/users/7"},
		{"ignore query t", "GET http://a.test/?t=1", "a.test/"},
		{"", "GET http://a.test/?secret", "a.test/?2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b"},
	} {
		if got, _ := namesOf(compiled(t, c.lines), c.request); got != c.want {
			t.Errorf("%s\n\t%s: got %s, want %s", c.lines, c.request, got, c.want)
		}
	}
}

// Nodes of two versions share one Redis during an upgrade. If a variant here
// changes, each stored entry becomes a miss; if a key does, purges miss them.
func TestStoredNamesStayAsTheyAre(t *testing.T) {
	for _, c := range []struct{ lines, request, keys, variants string }{
		{
			"",
			"GET https://a.test/users?b=2&a=1",
			"a.test/users?8e85be58c1c372ac29fe7bfa80d8ddcbd04a4032c7b51c1c026d67c55b1ab23f",
			"9ec2532a529144931b35f6d29ec5801b5a5f56a1",
		},
		{
			"route /raffles/:id { ; key raffle:{id} ; ttl 10m ; }",
			"GET https://a.test/raffles/42",
			"raffle:42",
			"ecac9212336f7b5d685b2bdfd66e1cca4753de06",
		},
		{
			"route /me { ; scope private ; vary Accept-Language ; ignore cookie _ga ; }",
			"GET http://a.test/me?x=1 ; Authorization: Bearer ann ; Cookie: _ga=1; sid=2 ; Accept-Language: de, en",
			"me", "32727d194a4ca8bae35c749f76096680d3af4ff3",
		},
		{
			"route POST /search { ; param org {body.org} as=lower ; ignore body ts ; " +
				"group org:{org} ; purge_on PUT /orgs/:org ; }",
			`POST http://a.test/search ; {"ts":1,"org":"ACME","q":[1,{"a":null}]}`,
			"search.acme", "5b79b43b91ddaec32877ed259fdc945b851b825f",
		},
		{
			personalRoute,
			"GET http://a.test/rows ; X-Account: 7",
			"rows:acc:7 rows",
			"349af92ac86ab42dab5e7458976cd1b0d1931777 0ae7f3f0ac9fff1080423ea2f7078842d800b74d",
		},
	} {
		if names, variants := namesOf(compiled(t, c.lines), c.request); names != c.keys || variants != c.variants {
			t.Errorf("%s\n\tgot %q, %q; want %q, %q", c.lines, names, variants, c.keys, c.variants)
		}
	}
}

func TestOnlyAChangeOfMeaningDropsEntries(t *testing.T) {
	identity := func(line string) string { return compiled(t, "ttl 1m ; route /a/:id { ; "+line+" ; }").Identity() }
	for line, changes := range map[string]bool{
		"ttl 1h":                    false,
		"peak daily 06:00-09:00 1s": false,
		"stale_if_error 1h":         false,
		"debug":                     false,
		"max_variants 5":            false,
		"vary Accept-Encoding":      false,
		"purge_on POST /b/:id":      false,
		"verify 1%":                 false,

		"ttl origin":         true,
		"key a:{id}":         true,
		"param id as=int":    true,
		"scope private":      true,
		"scope shared":       true,
		"vary X-A":           true,
		"ignore query a":     true,
		"ignore body a":      true,
		"ignore cookie a":    true,
		"credentials X-A":    true,
		"force private":      true,
		"strip X-A":          true,
		"store_if ok":        true,
		"group g":            true,
		"match header X-A 1": true,
		"observe":            true,
	} {
		if (identity(line) != identity("")) != changes {
			t.Errorf("%s: want a change %t", line, changes)
		}
	}
	if identity("vary x-a X-B") != identity("vary X-B ; vary X-A X-B") {
		t.Error("the spelling of a list changes the meaning")
	}
}

const everyDefault = "ttl 1m ; peak daily 06:00-09:00 1s ; timezone UTC ; stale_if_error 1h ; " +
	"private_ttl 1s ; stale_while_revalidate 1s ; status 200 ; store_if ok ; " +
	"scope shared ; credentials X-A ; vary X-A ; ignore query a ; force private ; " +
	"strip X-A ; browser_cache private ; encode gzip ; " +
	"max_body 1KiB ; max_variants 2 ; purge_again 1s ; fence ; verify 1% ; observe ; debug ; "

func settingsOf(t *testing.T, lines string) Settings {
	t.Helper()
	s := compiled(t, lines).Config.Settings
	s.At = nil
	return s
}

func TestEachDefaultIsInheritedAndCanBeTurnedOff(t *testing.T) {
	inherited := reflect.ValueOf(settingsOf(t, everyDefault+"route /a"))
	for field, value := range inherited.Fields() {
		if value.IsZero() && field.Name != "At" && field.Name != "Off" {
			t.Errorf("%s is not inherited", field.Name)
		}
	}
	route := "route /a { ; "
	for word := range new(Settings).Options() {
		route += word + " off ; "
	}
	want := Settings{TTL: Origin, PrivateTTL: defaultPrivateTTL, Scope: Anonymous, MaxBody: 4 << 20, MaxVariants: 256}
	if got := settingsOf(t, everyDefault+route+"}"); !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestARoutesLineReplacesADefaultOrAddsToIt(t *testing.T) {
	got := settingsOf(t, everyDefault+"route /a { ; ttl origin ; stale_if_error 0 ; status 404 ttl=5s ; "+
		"store_if fine ; force no-store ; encode zstd ; "+
		"credentials X-B ; vary X-B ; ignore query b ; strip off ; strip X-B ; }")
	want := settingsOf(t, everyDefault+"route /a")
	want.TTL = Origin
	want.StaleIfError = 0
	want.Statuses = []Status{{[]int{404}, caddy.Duration(5 * time.Second)}}
	want.StoreIf = []string{"fine"}
	want.Force = []string{"no-store"}
	want.Encode = []string{"zstd"}
	want.Credentials = []string{"X-A", "X-B"}
	want.Vary = []string{"X-A", "X-B"}
	want.Ignore.Query = []string{"a", "b"}
	want.Strip = []string{"X-B"}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}
