package form

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
)

func isA(name string) bool { return name == "a" }

func valuesOf(fields []Field) (values []string) {
	for _, field := range fields {
		values = append(values, field.Value)
	}
	return values
}

func TestInQuery(t *testing.T) {
	for query, want := range map[string][]string{
		"":             nil,
		"b=1&aa=2":     nil,
		"a=x+y%21&b=1": {"x y!"},
		"%61=1&a":      {"1", ""},
		"b=1;a=2":      {"2"},
		"a=1;b=2":      {"1;b=2", "1"},
		"a=%zz%20100%": {"%zz 100%"},
	} {
		if got := valuesOf(InQuery(query, isA)); !slices.Equal(got, want) {
			t.Errorf("%q: got %q, want %q", query, got, want)
		}
	}
}

func TestInBody(t *testing.T) {
	const parts = "multipart/form-data; boundary=b"
	const end = "--b--\r\n"
	part := func(name, value string) string {
		return fmt.Sprintf("--b\r\nContent-Disposition: form-data; name=%s\r\n\r\n%s\r\n", name, value)
	}
	for _, c := range []struct {
		name, contentType, body string
		want                    []string
		ok                      bool
	}{
		{"a form", "Application/X-WWW-Form-Urlencoded; charset=utf-8", "a=1", []string{"1"}, true},
		{"no label", "", "a=1", []string{"1"}, true},
		{"another label", "text/plain", "a=1", nil, true},
		{"parts", parts, part(`"b"`, "a=1") + part(`"a"`, "2") + part("a", "3") + end, []string{"2", "3"}, true},
		{"no end", parts, part("b", "1"), nil, false},
		{"no boundary", "multipart/form-data", part("a", "1") + end, nil, false},
		{"another boundary", "multipart/form-data; boundary=c", part("a", "1") + end, nil, false},
		{"two names", parts, part("a; name=b", "1") + end, nil, false},
		{"the most parts", parts, strings.Repeat(part("b", "1"), maxParts) + end, nil, true},
		{"one part more", parts, strings.Repeat(part("b", "1"), maxParts+1) + end, nil, false},
	} {
		fields, ok := InBody(http.Header{"Content-Type": {c.contentType}}, []byte(c.body), isA)
		if got := valuesOf(fields); !slices.Equal(got, c.want) || ok != c.ok {
			t.Errorf("%s: got %q, %t", c.name, got, ok)
		}
	}
}

func FuzzInQueryFindsWhatNetURLFinds(f *testing.F) {
	for _, query := range []string{"a=1&%61=+", "a=%&a=%4", "b;a=1&a=2"} {
		f.Add(query)
	}
	f.Fuzz(func(t *testing.T, query string) {
		got := valuesOf(InQuery(query, isA))
		parsed, _ := url.ParseQuery(query)
		for _, value := range parsed["a"] {
			if !slices.Contains(got, value) {
				t.Fatalf("%q: got %q, which lacks %q", query, got, value)
			}
		}
	})
}
