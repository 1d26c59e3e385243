package keys

import (
	"net/http"
	"net/url"
	"slices"
	"testing"
)

const anyKind = ^Kind(0)

// show spells a value as its text, or else its state.
func show(v Value) string {
	if v.State == Present {
		return v.Text
	}
	return [...]string{
		Missing:   "<missing>",
		Null:      "<null>",
		Composite: "<composite>",
		Ambiguous: "<ambiguous>",
		Unknown:   "<unknown>",
	}[v.State]
}

func TestSpellingsOfOneSource(t *testing.T) {
	for identity, spellings := range map[string][]string{
		"param.id":              {"{id}", "{param.id}"},
		"query.a.b":             {"{query.a.b}", "{http.request.uri.query.a.b}"},
		"header.X-Org":          {"{header.x-org}", "{http.request.header.X-ORG}"},
		"cookie.connect.sid":    {"{cookie.connect.sid}", "{http.request.cookie.connect.sid}"},
		"gate.me.org.id":        {"{gate.me.org.id}"},
		"http.request.host":     {"{host}", "{http.request.host}"},
		"http.vars.client_ip":   {"{client_ip}", "{vars.client_ip}", "{http.vars.client_ip}"},
		"http.request.uri.path": {"{path}", "{http.request.uri.path}"},
	} {
		for _, text := range spellings {
			if source, err := ParseSource(text, anyKind, []string{"id"}); err != nil || source.Identity() != identity {
				t.Errorf("%s: got %s, %v; want %s", text, source.Identity(), err, identity)
			}
		}
	}
}

func TestSourceRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"limit":                   "write one such as {query.limit}",
		"x{query.a}":              "one whole placeholder",
		"{query.a}{query.b}":      "one whole placeholder",
		"{ query.a }":             "one whole placeholder",
		"{qeury.a}":               "unknown placeholder {qeury.a}",
		"{query.}":                "unknown placeholder",
		"{time.now}":              "unknown placeholder",
		"{http.request.body}":     "unknown placeholder",
		"{http.intercept.id}":     "unknown placeholder",
		"{param.nope}":            "unknown param in {param.nope}: use a param ({file})",
		"{http.request.uuid}":     "write {param.uuid}",
		longForm("{file}"):        "write {param.file}",
		"{gate.me}":               "write {gate.NAME.member}",
		"{body.a..b}":             "not a JSON path",
		"{body.items[0].id}":      "as in data.items.0",
		"{event.id}":              "has no value here",
		"{response_header.X-New}": "has no value here",
	} {
		_, err := ParseSource(text, FromRequest, []string{"file"})
		wantRefusal(t, text, err, want)
	}
}

func TestRequestValues(t *testing.T) {
	full := request("GET http://API.test:8080/p")
	full.PathNames = []string{"id"}
	full.PathValues = []string{"7"}
	full.Session = JSONDocument([]byte(`{"a":1}`))
	full.Response = JSONDocument([]byte(`{"a":2}`))
	full.Message = JSONDocument([]byte(`{"a":3}`))
	full.ResponseHeader = http.Header{"Location": {"/new"}}
	full.SetGate("me", JSONDocument([]byte(`{"a":4}`)))
	unread := request("POST /")
	unread.SetBodyUnknown()
	unread.Session = UnknownDocument()

	for _, c := range []struct {
		r            *Request
		source, want string
	}{
		{full, "plain", "plain"},
		{full, "{id}", "7"},
		{full, "{session.a}", "1"},
		{full, "{response.a}", "2"},
		{full, "{event.a}", "3"},
		{full, "{item.a}", "3"},
		{full, "{gate.me.a}", "4"},
		{full, "{gate.skipped.a}", "<missing>"},
		{full, "{response_header.location}", "/new"},
		{full, "{header.Host}", "API.test:8080"},
		{full, "{port}", "8080"},
		{full, "{body.a}", "<missing>"},
		{unread, "{body.a}", "<unknown>"},
		{unread, "{session.a}", "<unknown>"},

		{request("GET /?x=1&q=a+b%21"), "{query.q}", "a b!"},
		{request("GET /?%71=1"), "{query.q}", "1"},
		{request("GET /?q={env.HOME}"), "{query.q}", "{env.HOME}"},
		{request("GET /?Q=1&qq=1"), "{query.q}", "<missing>"},
		{request("GET /?q="), "{query.q}", "<missing>"},
		{request("GET /?q=1&q=1"), "{query.q}", "<ambiguous>"},
		{request("GET /?q&%71=1"), "{query.q}", "<ambiguous>"},
		{request("GET /?q=%zz"), "{query.q}", "<ambiguous>"},
		{request("GET /?q=1;x=2"), "{query.q}", "<ambiguous>"},
		{request("GET /?%71=1;x=2"), "{query.q}", "<ambiguous>"},
		{request("GET /?x=2;%71=1"), "{query.q}", "<ambiguous>"},
		{request("GET /?faq=a;b&q=1"), "{query.q}", "1"},

		{request("GET /", "X-Org: a, b"), "{header.x-org}", "a, b"},
		{request("GET /", "X-Org: a", "X-Org: a"), "{header.X-Org}", "<ambiguous>"},
		{request("GET /", `Cookie: x=1; c = a"b=`), "{cookie.c}", `a"b=`},
		{request("GET /", "Cookie: C=1"), "{cookie.c}", "<missing>"},
		{request("GET /", "Cookie: c=1", "Cookie: C=2"), "{cookie.c}", "<ambiguous>"},

		{postJSON(`{"a":{"b":["x","\u00e9"]}}`), "{body.a.b.1}", "é"},
		{postJSON(`{"a":12345678901234567890}`), "{body.a}", "12345678901234567890"},
		{postJSON(`{"a":1.5}`), "{body.a}", "1.5"},
		{postJSON(`{"a":false}`), "{body.a}", "false"},
		{postJSON(`{"a":""}`), "{body.a}", "<missing>"},
		{postJSON(`{"a":null}`), "{body.a}", "<null>"},
		{postJSON(`{"a":7.0}`), "{body.a}", "<composite>"},
		{postJSON(`{"a":[7]}`), "{body.a}", "<composite>"},
		{postJSON(`{"a":1,"A":2}`), "{body.a}", "<ambiguous>"},
		{postJSON(`{"a":1,"b":`), "{body.a}", "<ambiguous>"},
		{request("POST /", "", `{"a":1}`), "{body.a}", "1"},
		{postForm("a=x+y"), "{body.a}", "x y"},
		{postForm("a[b][c]=1"), "{body.a.b.c}", "1"},
		{postForm("a[b]=1&a.b=2"), "{body.a.b}", "<ambiguous>"},
		{postForm("a=1&a=2"), "{body.a}", "<ambiguous>"},
		{postForm(`{"a":"&a=2&"}`), "{body.a}", "<ambiguous>"},
	} {
		if got := show(c.r.Value(new(must(ParseSource(c.source, anyKind, []string{"id"}))))); got != c.want {
			t.Errorf("%s of %s %v %s: got %s, want %s",
				c.source, c.r.HTTP.URL, c.r.HTTP.Header, c.r.rawBody, got, c.want)
		}
	}
}

func TestElements(t *testing.T) {
	for json, want := range map[string][]string{
		`7`:                       {"7"},
		`[]`:                      nil,
		`[7, "a", null, "", [1]]`: {"7", "a", "<null>", "<missing>", "<composite>"},
	} {
		var got []string
		for _, element := range JSONDocument([]byte(json)).Member().Elements() {
			got = append(got, show(element))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", json, got, want)
		}
	}
}

func TestMisleadingHeaders(t *testing.T) {
	for header, want := range map[string]bool{
		"X-HTTP-Method-Override: DELETE": true, "X-Method-Override: get": true, "X-HTTP-Method: PUT": true,
		"Connection: close, X-Org": true, "Connection: Keep-Alive, Upgrade": false, "X-Method: PUT": false,
	} {
		if Misleading(request("GET /", header).HTTP.Header) != want {
			t.Errorf("%s: want %t", header, want)
		}
	}
}

// Whatever we take for a query value, a Go backend must read as that one value too.
func FuzzQueryValue(f *testing.F) {
	for _, query := range []string{"q=a+b&x=1", "%71=1;x=2", "q&q=1", "q=%"} {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		parsed, _ := url.ParseQuery(query)
		if got := queryValue(query, "q"); got.State != Ambiguous && got != oneOf(parsed["q"]) {
			t.Fatalf("%q: got %s, net/url reads %q", query, show(got), parsed["q"])
		}
	})
}
