package keys

import (
	"bytes"
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

func TestVariantCoversTheBody(t *testing.T) {
	plain := func(body string) *Request { return request("POST /", "Content-Type: text/plain", "", body) }
	wantClasses(t, variantUnder(Coverage{IgnoreBody: Globs{"ts", "meta.trace*", "rows.*.nonce"}}), [][]*Request{
		{request("POST /"), postJSON("")},
		{postJSON(`{}`), postJSON(" {\r\n} "), postJSON(`{"ts":[1]}`)},
		{postJSON(`[]`), postJSON(`[ ]`)},
		{postJSON(`"{"`)},
		{postJSON(`1`), postJSON(" 1\n")},
		{postJSON(`{"a":1,"b":{"c":2,"d":3}}`), postJSON(`{ "b" : {"c":2, "d":3}, "ts":5, "a":1 }`)},
		{postJSON(`{"a":1,"b":{"d":3,"c":2}}`)},
		{postJSON(`[{"c":2,"d":3}]`)},
		{postJSON(`[{"d":3,"c":2}]`)},
		{postJSON(`{"a":1,"b":{"c":2},"d":3}`)},
		{postJSON(`{"a":1}`)},
		{postJSON(`{"a":"1"}`)},
		{postJSON(`{"a":1.0}`)},
		{postJSON(`{"a":9007199254740992}`)},
		{postJSON(`{"a":9007199254740993}`)},
		{postJSON(`{"a":"x y"}`)},
		{postJSON(`{"a":"xy"}`)},
		{postJSON(`{"a":1,"a":2}`)},
		{postJSON(`{"a":2,"a":1}`)},
		{postJSON(`{"a":1,"A":2}`)},
		{postJSON(`{"A":2,"a":1}`)},
		{postJSON(`{"\ud800":1}`)},
		{postJSON(`{"\ud801":1}`)},
		{postJSON(`[1,2]`)},
		{postJSON(`[2,1]`)},
		{postJSON(`[[1],2]`)},
		{postJSON(`{"0":1,"1":2}`)},
		{postJSON(`{"meta":{}}`), postJSON(`{"meta":{"traceId":1}}`)},
		{postJSON(`{"meta":{"ts":1}}`)},
		{postJSON(`{"rows":[{"nonce":1},{"id":2}]}`), postJSON(`{"rows":[{},{"nonce":3,"id":2}]}`)},
		{
			request("POST /", "Content-Type: application/vnd.api+json", "", `{"a":1}`),
			request("POST /", "Content-Type: application/vnd.api+json", "", `{"a": 1}`),
		},
		{plain(`{"a":1}`)},
		{plain(`{"a": 1}`)},
		{postForm("a=1&b=2"), postForm("b=2&ts=9&a=1")},
		{postForm("o[a]=1&o[b]=2&p=3"), postForm("o[a]=1&p=3&ts=9&o[b]=2")},
		{postForm("o[b]=2&o[a]=1&p=3")},
		{postForm("a=1&a=2")},
		{postForm("a=2&a=1")},
	})
}

func TestSameBodyIgnoresAnElementByItsIndex(t *testing.T) {
	if !SameBody([]byte(`[1,2,3]`), []byte(`[1,9,3]`), Globs{"1"}) ||
		SameBody([]byte(`[1,2,3]`), []byte(`[9,2,3]`), Globs{"1"}) {
		t.Error("the path 1 is not the second element alone")
	}
}

// randomJSON draws a small value, in any spacing and member order.
func randomJSON(random *rand.Rand, depth int) string {
	space := pick(random, "", " ", "\n\t")
	parts := []string{}
	kind := random.IntN(3)
	if kind == 0 || depth == 0 {
		return space + pick(random, `1`, `"1"`, `""`, `"[ {"`, `null`) + space
	}
	for _, name := range []string{`"a":`, `"b" :`}[:random.IntN(3)] {
		if kind == 1 {
			name = ""
		}
		parts = append(parts, name+randomJSON(random, depth-1))
	}
	if kind == 1 {
		return space + "[" + strings.Join(parts, ",") + space + "]"
	}
	random.Shuffle(len(parts), reflect.Swapper(parts))
	return "{" + space + strings.Join(parts, ",") + "}" + space
}

func decoded(text string) (value any, ok bool) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	ok = json.Valid([]byte(text)) && decoder.Decode(&value) == nil
	return value, ok
}

// sortedAtTheTop spells JSON without spacing, and with only its top-level members sorted.
func sortedAtTheTop(body string) string {
	var members map[string]json.RawMessage
	if json.Unmarshal([]byte(body), &members) == nil {
		return string(must(json.Marshal(members)))
	}
	return string(must(json.Marshal(json.RawMessage(body))))
}

func TestJSONBodiesShareAVariantExactlyIfTheyAreEqual(t *testing.T) {
	random := seeded()
	variantOf := variantUnder(Coverage{})
	variants := map[string]Variant{}
	values := map[Variant]string{}
	for range 10_000 {
		body := randomJSON(random, 3)
		value, _ := decoded(body)
		if !SameBody([]byte(body), must(json.Marshal(value)), nil) {
			t.Fatalf("SameBody sees an order in %s", body)
		}
		canonical := sortedAtTheTop(body)
		variant := variantOf(postJSON(body))
		if other, seen := values[variant]; seen && other != canonical {
			t.Fatalf("%s shares a variant with %s", body, other)
		}
		if other, seen := variants[canonical]; seen && other != variant {
			t.Fatalf("%s has another variant than %s", body, canonical)
		}
		variants[canonical] = variant
		values[variant] = canonical
	}
}

func FuzzSameBody(f *testing.F) {
	f.Add(`{"a":[1,{"b":"\""}],"c":2}`, `{"c":2, "a":[1,{"b":"\""}]}`)
	f.Add(`{"a":1,"a":2}`, `{"a":2,"a":1}`)
	f.Add(`[1e1,-0]`, `[10,0`)
	f.Fuzz(func(t *testing.T, a, b string) {
		valueA, validA := decoded(a)
		valueB, validB := decoded(b)
		if a != b && SameBody([]byte(a), []byte(b), nil) && (!validA || !validB || !reflect.DeepEqual(valueA, valueB)) {
			t.Fatalf("%q is taken for %q", a, b)
		}
		if validA && strings.Count(a, "[")+strings.Count(a, "{") <= maxBodyDepth {
			var spaced bytes.Buffer
			err := json.Indent(&spaced, []byte(a), " ", "\t")
			if err != nil || !SameBody([]byte(a), spaced.Bytes(), nil) {
				t.Fatalf("%q is not taken for %q", a, &spaced)
			}
		}
	})
}

func TestSameBodyHasNoLimitOnElements(t *testing.T) {
	rows := func(row string) []byte { return []byte("[" + strings.Repeat(row+",", maxBodyElements/2) + "0]") }
	if !SameBody(rows(`{"a":1,"b":2}`), rows(`{"b":2,"a":1}`), nil) {
		t.Error("the order of members counts in a long list")
	}
}

func TestAnOpaqueBodyCountsByteForByte(t *testing.T) {
	opaque := func(body string, header ...string) *Request {
		r := request(append([]string{"GET /"}, header...)...)
		r.SetOpaqueBody([]byte(body))
		return r
	}
	const labelled = "Content-Type: application/json"
	const zipped = "Content-Encoding: gzip"
	wantClasses(t, variantUnder(Coverage{}), [][]*Request{
		{request("GET /"), opaque("")},
		{opaque("a"), request("GET /", "", "a")},
		{opaque("a", zipped)},
		{request("GET /", zipped, "", "a")},
		{opaque("[1]", labelled)},
		{opaque("[ 1]", labelled)},
		{opaque("[broken", labelled)},
	})
}
