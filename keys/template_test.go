package keys

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const (
	sha256OfSecret = "2bb80d537b1da3e38bd30361aa855686bde0eacd7162fef6a25fe97bf527a25b"
	sha256Of129As  = "c12cb024a2e5551cca0e08fce8f1c5e314555cc3fef6329ee994a3db752166ae"
)

func TestTemplateExpands(t *testing.T) {
	const none = "no key"
	for _, c := range []struct{ template, a, b, want string }{
		{"fixed", "1", "2", "fixed"},
		{"k:{a}:{param.b}:{a}", "1", "2", "k:1:2:1"},
		{"k:{a}:{b}", "1", "", none},
		{"k:{a}[:{b}]:end", "1", "2", "k:1:2:end"},
		{"k:{a}[:{b}]:end", "1", "", "k:1:end"},
		{"k[:{a}-{b}]", "1", "", "k"},
		{"k[:{a}][:{b}]", "", "2", "k:2"},
		{"k:{a}", "Az09._@-", "", "k:Az09._@-"},
		{"k:{a}", "a:b/c d%é\x00", "", "k:a%3Ab%2Fc%20d%25%C3%A9%00"},
		{"k:{a}", "{b}[{env.HOME}]", "2", "k:%7Bb%7D%5B%7Benv.HOME%7D%5D"},
		{"k:{a}", strings.Repeat("a", 128), "", "k:" + strings.Repeat("a", 128)},
		{"k:{a}", strings.Repeat("a", 129), "", "k:" + sha256Of129As},
	} {
		params := PathParams([]string{"a", "b"})
		key, ok := must(ParseTemplate(c.template, &params, FromRequest)).Append(nil, params, []string{c.a, c.b})
		if !ok {
			key = []byte(none)
		}
		if string(key) != c.want {
			t.Errorf("%s with %q, %q: got %s, want %s", c.template, c.a, c.b, key, c.want)
		}
	}
	if got := (&Param{Secret: true}).AppendValue(nil, "secret"); string(got) != sha256OfSecret {
		t.Errorf("a secret is spelled %s", got)
	}
}

func TestPlaceholdersInATemplateBecomeParams(t *testing.T) {
	for template, want := range map[string]string{
		"{id}:{query.page}:{body.user.name}":            "id page name",
		"{query.page}:{page}:{param.page}":              "id page",
		"{query.page}:{http.request.uri.query.page}":    "id page",
		"{header.X-Org}:{http.request.header.X-Org}":    "id X-Org",
		"{http.request.host}:{http.request.host}":       "id host",
		"{host}:{host}:{http.request.host}":             "id host",
		"{session.account.classId}[:{gate.me.org.uid}]": "id classId uid",
	} {
		params := PathParams([]string{"id"})
		_, err := ParseTemplate(template, &params, FromRequest)
		if err != nil || strings.Join(params.Names(), " ") != want {
			t.Errorf("%s: got %v, %v; want %s", template, params.Names(), err, want)
		}
	}
}

func TestTemplateRefusals(t *testing.T) {
	var tooMany string
	for _, letter := range "abcdefghijklmnopqrstuvwxyzABCDE" {
		tooMany += "{query." + string(letter) + "}"
	}
	for text, want := range map[string]string{
		"":                        "could be empty",
		"[{id}]":                  "could be empty",
		"k {id}":                  "space or control",
		"k:{id":                   "close the {",
		"k:id}":                   `stray "}"`,
		"k:{}":                    "one whole placeholder",
		"k:{{id}}":                "one whole placeholder",
		"k[:{id}":                 "close the [",
		"k[[{id}]]":               `stray "["`,
		"k]":                      `stray "]"`,
		"k[x]":                    "holds no param",
		"k:{ID}":                  "unknown placeholder {ID}: use a param ({id}, {path})",
		"k:{query.id}":            `would be the param "id"`,
		"k:{query.x}:{body.x}":    `would be the param "x"`,
		"k:{response.id}":         "has no value here",
		"{http.request.uri.path}": "write {param.path}",
		tooMany:                   "limit of 32",
		strings.Repeat("k", 1025): "longer than 1024",
	} {
		params := PathParams([]string{"id", "path"})
		_, err := ParseTemplate(text, &params, FromRequest)
		wantRefusal(t, text, err, want)
	}
}

func TestURLKeepsEachValueInItsComponent(t *testing.T) {
	params := PathParams([]string{"v"})
	template := must(ParseURL("/check/{v}?ids[]={v}", &params, FromRequest))
	for value, want := range map[string]string{
		"7":       "/check/7?ids[]=7",
		"../a?b&": "/check/..%2Fa%3Fb%26?ids[]=..%2Fa%3Fb%26",
		"":        "",
		".":       "",
		"..":      "",
	} {
		if got, ok := template.URL([]string{value}); got != want || ok != (want != "") {
			t.Errorf("%q: got %q, %t; want %q", value, got, ok, want)
		}
	}
}

var spelledValue = regexp.MustCompile(`^([A-Za-z0-9._@-]|%[0-9A-F]{2})*$`)

func FuzzTemplate(f *testing.F) {
	f.Add("k:{id}[:{query.x}]", "a:b")
	f.Add("{body.a[]}{header.X}", "{id}]\xff")
	f.Fuzz(func(t *testing.T, text, value string) {
		spelled := string(new(Param).AppendValue(nil, value))
		plain, _ := url.PathUnescape(spelled)
		if !spelledValue.MatchString(spelled) || len(value) <= maxPlainValue && plain != value {
			t.Fatalf("%q is spelled %q", value, spelled)
		}
		params := PathParams([]string{"id"})
		template, err := ParseTemplate(text, &params, FromRequest)
		if err != nil {
			return
		}
		// Bookkeeping keys rely on the brackets and braces.
		key, ok := template.Append(nil, params, slices.Repeat([]string{value}, len(params)))
		if ok && (len(key) == 0 || strings.ContainsAny(string(key), "{}[] \n")) || !ok && value != "" {
			t.Fatalf("%q with %q: got %q, %t", text, value, key, ok)
		}
	})
}
