package purgereq

import (
	"net/http/httptest"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func read(method string, lines ...string) string {
	r := httptest.NewRequest(method, "/", nil)
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		r.Header.Add(name, value)
	}
	scope, groups := Read(r, []string{"Cache-Tags", "Purge-Cache-Tags", "X-Cache-Tags", "Xkey"})
	return map[Scope]string{URL: "URL", Directive: "ALL", Groups: strings.Join(groups, " ")}[scope]
}

func TestDialects(t *testing.T) {
	for _, c := range []struct{ sender, method, header, want string }{
		{"API Platform", "BAN", `ApiPlatform-Ban-Regex: (/books/1|/to\-do/a\.b)($|\,)`, "/books/1 /to-do/a.b"},
		{"API Platform, Souin", "PURGE", "Surrogate-Key: /books/1, /books", "/books /books/1"},
		{"API Platform, xkey", "PURGE", "xkey: /books/1 /books\nxkey: a", "/books /books/1 a"},
		{"FOSHttpCache", "BAN", "X-Cache-Tags: (^|,)(a\\:1|b\\|c)(,|$)\nX-Host: .*\nX-Url: .*", "a:1 b|c"},
		{"FOSHttpCache, a path", "BAN", "X-Host: .*\nX-Url: ^/a", "ALL"},
		{"Drupal, bars", "BAN", "Cache-Tags: node:1|config:system.site", "config:system.site node:1"},
		{"Drupal, spaces", "BAN", "Purge-Cache-Tags: node:1 node_list", "node:1 node_list"},
		{"WordPress", "PURGE", "X-Purge-Method: default", "URL"},
		{"WordPress, regex", "PURGE", "X-Purge-Method: Regex", "ALL"},
		{"Wagtail", "PURGE", "User-Agent: Wagtail-frontendcache/7.3", "URL"},
		{"Magento", "PURGE", "X-Magento-Tags-Pattern: ((^|,)cat_p_1(,|$))\nxkey: a", "ALL"},
		{"a header that is not listed", "BAN", "Cache-Tag: a", "ALL"},
		{"a list and a regexp", "BAN", "xkey: a\nCache-Tags: b.*", "ALL"},
		{"no tag", "PURGE", "xkey: ,", "URL"},
	} {
		if got := read(c.method, strings.Split(c.header, "\n")...); got != c.want {
			t.Errorf("%s: got %q, want %q", c.sender, got, c.want)
		}
	}
}

func TestAnyOtherRegexpPurgesTheDirective(t *testing.T) {
	for _, header := range []string{"ApiPlatform-Ban-Regex: ", "Cache-Tags: "} {
		for _, text := range []string{
			"", ".", ".*", "^a", "a+", `(a.)($|\,)`, `(a\d)($|\,)`, `(a|)($|\,)`, `(a|b\)($|\,)`, `(a)|(b)($|\,)`,
			`(^|,)([ab])(,|$)`, `(^|,)()(,|$)`,
		} {
			if got := read("BAN", header+text); got != "ALL" {
				t.Errorf("%s%s: got %q", header, text, got)
			}
		}
	}
}

func TestAStarInThePurgedURLPurgesTheDirective(t *testing.T) {
	for target, want := range map[string]Scope{
		"/.*": Directive, "/news/*": Directive, "/news%2A": Directive, "/news?page=*": Directive, "/news.": URL,
	} {
		if got, _ := Read(httptest.NewRequest("PURGE", target, nil), nil); got != want {
			t.Errorf("%s: got scope %d, want %d", target, got, want)
		}
	}
}

func TestTooManyTagsPurgeTheDirective(t *testing.T) {
	line := "xkey:"
	for i := range invalidate.MaxGroups {
		line += " " + strconv.Itoa(i)
	}
	if got := len(strings.Fields(read("PURGE", line))); got != invalidate.MaxGroups {
		t.Errorf("got %d groups", got)
	}
	if got := read("PURGE", line+" more"); got != "ALL" {
		t.Errorf("got %.20q", got)
	}
}

func FuzzQuotedTagsComeBack(f *testing.F) {
	f.Add(`/a|b\`, "(c).*")
	f.Fuzz(func(t *testing.T, a, b string) {
		want := invalidate.SplitGroups(a, b)
		if a == "" || b == "" || len(want) == 0 {
			return
		}
		got := wrappedTags("(" + regexp.QuoteMeta(a) + "|" + regexp.QuoteMeta(b) + `)($|\,)`)
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}
