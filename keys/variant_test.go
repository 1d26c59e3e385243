package keys

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"testing"
)

// wantClasses checks that two requests have one name exactly if they are in one class.
func wantClasses[Name comparable](t *testing.T, nameOf func(*Request) Name, classes [][]*Request) {
	t.Helper()
	spell := func(r *Request) string {
		return fmt.Sprintf("%s %s %v %s", r.HTTP.Method, r.HTTP.URL, r.HTTP.Header, r.rawBody)
	}
	seen := map[Name]*Request{}
	for _, class := range classes {
		name := nameOf(class[0])
		if other := seen[name]; other != nil {
			t.Errorf("%s is taken for %s", spell(class[0]), spell(other))
		}
		seen[name] = class[0]
		for _, r := range class[1:] {
			if nameOf(r) != name {
				t.Errorf("%s is not taken for %s", spell(r), spell(class[0]))
			}
		}
	}
}

func variantUnder(c Coverage) func(*Request) Variant {
	return func(r *Request) Variant { return must(c.Variant(Variant{}, r, nil)) }
}

func rewritten(from, to string) *Request {
	r := request("GET " + from)
	r.HTTP.URL.Path = to
	return r
}

func TestVariantCoversTheURL(t *testing.T) {
	wantClasses(t, variantUnder(Coverage{IgnoreQuery: Globs{"utm_*"}}), [][]*Request{
		{
			request("GET /a"),
			request("HEAD /a"),
			request("GET /a?"),
			request("GET /a?&utm_source=x"),
			request("GET http://EXAMPLE.com/a"),
		},
		{request("POST /a")},
		{request("GET https://example.com/a")},
		{request("GET http://example.com:8080/a")},
		{request("GET http://other.example.com/a")},
		{request("GET /a", "X-Forwarded-Host: https")},
		{request("GET /a", "X-Forwarded-Proto: https")},
		{request("GET /A")},
		{request("GET /a/")},
		{request("GET /%61")},
		{rewritten("/old", "/a")},
		{rewritten("/a", "/old")},
		{request("GET /a?x=1&y=2"), request("GET /a?y=2&x=1"), request("GET /a?y=2&&utm_id=3&x=1")},
		{request("GET /a?x=1%26y=2")},
		{request("GET /a?x=1&x=2")},
		{request("GET /a?x=2&x=1")},
		{request("GET /a?x=")},
		{request("GET /a?x")},
		{request("GET /a?utm_id=1;x=2")},
	})
}

func TestVariantCoversHeaders(t *testing.T) {
	names := []string{"Accept-Language", "X-Org"}
	classes := [][]*Request{
		{request("GET /"), request("GET /", "Accept: text/html")},
		{request("GET /", "X-Org: ")},
		{request("GET /", "X-Org: de")},
		{request("GET /", "X-Org: DE")},
		{request("GET /", "Accept-Language: de"), request("GET /", "Accept-Language: DE")},
		{request("GET /", "X-Org: a,b"), request("GET /", "X-Org: a ,\tb"), request("GET /", "X-Org: a", "X-Org: b")},
		{request("GET /", "X-Org: b,a")},
		{request("GET /", `X-Org: "a,b"`)},
		{request("GET /", `X-Org: "a, b"`)},
	}
	wantClasses(t, variantUnder(Coverage{Vary: names}), classes)
	wantClasses(t, func(r *Request) Variant { return Variant{}.Varying(names, r.HTTP.Header) }, classes)
}

func TestVariantCoversCredentialsOnlyIfPrivate(t *testing.T) {
	nobody := request("GET /")
	ann := request("GET /", "Authorization: ann")
	bob := request("GET /", "Authorization: bob")
	wantClasses(t, variantUnder(Coverage{}), [][]*Request{{nobody, ann, bob}})
	wantClasses(t, variantUnder(Coverage{Private: true}), [][]*Request{{nobody}, {ann}, {bob}})
}

func TestQueryParamCountsByItsValue(t *testing.T) {
	var params Params
	if err := params.Declare("limit", "{query.limit}", "20", "int", FromRequest); err != nil {
		t.Fatal(err)
	}
	wantClasses(t, func(r *Request) Variant {
		values, _ := params.Read(r, nil)
		return must((&Coverage{ParamQuery: []string{"limit"}}).Variant(Variant{}, r, values))
	}, [][]*Request{
		{request("GET /log"), request("GET /log?limit=20"), request("GET /log?limit=020"), request("GET /log?limit=")},
		{request("GET /log?limit=21")},
		{request("GET /log?Limit=21")},
	})
}

func TestTextsNeverRunTogether(t *testing.T) {
	seen := map[Variant][]string{}
	for _, texts := range [][]string{nil, {""}, {"", ""}, {"ab"}, {"a", "b"}, {"ab", ""}, {"a\x01b"}} {
		for _, seed := range []Variant{{}, {1}} {
			if other, taken := seen[seed.With(texts...)]; taken {
				t.Errorf("%q is taken for %q", texts, other)
			}
			seen[seed.With(texts...)] = texts
		}
	}
}

func TestRequestsWithoutAVariant(t *testing.T) {
	nested := func(depth int) *Request { return postJSON(strings.Repeat("[", depth) + strings.Repeat("]", depth)) }
	for name, c := range map[string]struct {
		r    *Request
		want error
	}{
		"1000 query pairs": {request("GET /?" + strings.Repeat("a&", 1000)), nil},
		"1001 query pairs": {request("GET /?" + strings.Repeat("a&", 1001)), ErrTooLarge},
		"1001 form fields": {postForm(strings.Repeat("a&", 1001)), ErrTooLarge},
		"64 levels":        {nested(64), nil},
		"65 levels":        {nested(65), ErrTooLarge},
		"a vast array":     {postJSON("[" + strings.Repeat("0,", maxBodyElements) + "0]"), ErrTooLarge},
		"a long array":     {postJSON("[" + strings.Repeat("0,", maxBodyElements-1) + "0]"), nil},
		"many arrays":      {postJSON("[" + strings.Repeat("[0],", maxBodyElements/2) + "0]"), ErrTooLarge},
		"a vast object":    {postJSON("{" + strings.Repeat(`"":0,`, maxBodyElements) + `"":0}`), ErrTooLarge},
		"broken JSON":      {postJSON(`{"a":1}}`), errAmbiguous},
	} {
		if _, err := new(Coverage).Variant(Variant{}, c.r, nil); !errors.Is(err, c.want) {
			t.Errorf("%s: got %v, want %v", name, err, c.want)
		}
	}
}

// The alphabets are small, so that many of the requests are alike or nearly so.
func TestRequestsShareAVariantExactlyIfTheyAgree(t *testing.T) {
	random := seeded()
	variantOf := variantUnder(Coverage{Vary: []string{"X-A"}, Private: true, IgnoreQuery: Globs{"t"}})
	variants := map[string]Variant{}
	meanings := map[Variant]string{}
	for range 20_000 {
		target := pick(random, "GET ", "POST ") + pick(random, "http://a/", "http://a/a", "http://aa/")
		query := some(random, 3, "a=", "a=a", "aa=", "t=1", "t=2")
		header := pick(random, "X-A: a", "X-A: ", "X-Auth: a", "X-Auth: ", "Cookie: a=a", "Cookie: aa=", "X-Other: a")
		body := pick(random, "", "a", "a=a")

		byName := must(url.ParseQuery(strings.Join(query, "&")))
		delete(byName, "t")
		meaning := fmt.Sprintf("%q %q %q %q", target, byName, header, body)
		variant := variantOf(request(target+"?"+strings.Join(query, "&"), header, "", body))
		if other, seen := meanings[variant]; seen && other != meaning {
			t.Fatalf("%s shares a variant with %s", meaning, other)
		}
		if other, seen := variants[meaning]; seen && other != variant {
			t.Fatalf("%s has two variants", meaning)
		}
		variants[meaning] = variant
		meanings[variant] = meaning
	}
}

func TestQueryIsSpelledInOneOrder(t *testing.T) {
	if got := (&Coverage{IgnoreQuery: Globs{"t"}}).Query("b=2&t=0&a=%31&&b=1"); got != "a=%31&b=2&b=1" {
		t.Errorf("got %s", got)
	}
}

func FuzzQueryVariant(f *testing.F) {
	f.Add("q=1&a=2&b", "b&a=2&q=1")
	f.Add("%71=1;a=2", "q=1%3Ba%3D2")
	var params Params
	must(ParseTemplate("{query.q}", &params, FromRequest))
	f.Fuzz(func(t *testing.T, a, b string) {
		var variants []Variant
		var readings []string
		for _, query := range []string{a, b} {
			r := request("GET /")
			r.HTTP.URL.RawQuery = query
			values, state := params.Read(r, nil)
			variant, err := (&Coverage{ParamQuery: []string{"q"}}).Variant(Variant{}, r, values)
			if state != Present || err != nil {
				return
			}
			variants = append(variants, variant)
			readings = append(readings, r.HTTP.URL.Query().Encode())
		}
		if len(slices.Compact(variants)) == 1 && readings[0] != readings[1] {
			t.Fatalf("%q and %q share a variant", a, b)
		}
	})
}
