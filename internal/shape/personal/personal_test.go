package personal

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"math/big"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

func viewer(t testing.TB, account, rows string, sort ...string) *Viewer {
	t.Helper()
	layout, err := (&Config{Account: "{session.id}", Owner: "by", Rows: rows, Sort: sort}).Compile()
	if err != nil {
		t.Fatal(err)
	}
	return &Viewer{Layout: layout, Account: account}
}

func split(v *Viewer, body string) ([]*store.Entry, bool) {
	return v.Split(&store.Entry{Status: 200, Body: []byte(body)})
}

func keyOf(v *Viewer, row string) []byte {
	key, _ := newSorter(v.columns).key(gjson.Parse(row))
	return key
}

func TestOrder(t *testing.T) {
	ascending := []string{
		`false`, `true`,
		`-1e300`, `"-10"`, `-9.5`, `0`, `"0.1"`, `2`, `"010"`, `1e2`,
		`9007199254740992`, `"9007199254740993"`, `1e300`,
		`""`, `"a"`, `"A"`, `"ä"`, `"a b"`, `"ab"`, `"B"`, `"z"`,
	}
	for sort, sign := range map[string]int{"v": 1, "-v": -1} {
		// The second column runs against the first, and must never decide.
		v := viewer(t, "", "", sort, "next")
		row := func(i int) []byte { return keyOf(v, fmt.Sprintf(`{"v":%s,"next":%d}`, ascending[i], -sign*i)) }
		for i := range ascending {
			for j := range ascending {
				if got := bytes.Compare(row(i), row(j)); got != sign*cmp.Compare(i, j) {
					t.Errorf("sort %s: %s against %s is %d", sort, ascending[i], ascending[j], got)
				}
			}
			for _, last := range []string{`{"v":null}`, `{}`} {
				if bytes.Compare(row(i), keyOf(v, last)) >= 0 {
					t.Errorf("sort %s: %s is not after %s", sort, last, ascending[i])
				}
			}
		}
	}
}

func FuzzNumbersSortByValue(f *testing.F) {
	f.Add(int64(1<<62), int64(1<<62+1), uint8(0))
	f.Add(int64(-15), int64(-14), uint8(1))
	f.Add(int64(0), int64(0), uint8(3))
	v := viewer(f, "", "", "v")
	f.Fuzz(func(t *testing.T, a, b int64, places uint8) {
		scale := new(big.Int).Exp(big.NewInt(10), big.NewInt(int64(places%20)), nil)
		spell := func(n int64) string {
			return new(big.Rat).SetFrac(big.NewInt(n), scale).FloatString(int(places % 20))
		}
		number := keyOf(v, `{"v":`+spell(a)+`}`)
		numberInText := keyOf(v, `{"v":"`+spell(b)+`"}`)
		if got := bytes.Compare(number, numberInText); got != cmp.Compare(a, b) {
			t.Errorf("%s against %s is %d", spell(a), spell(b), got)
		}
	})
}

// The backend breaks ties by an id that sort does not name, so only a refusal or the very same body will do.
func TestAViewersPartJoinsAnyLaterSharedPart(t *testing.T) {
	type row struct{ id, due, by int }
	view := func(rows []row, account int) string {
		slices.SortFunc(rows, func(a, b row) int { return cmp.Or(b.due-a.due, a.id-b.id) })
		var texts []string
		for _, r := range rows {
			if r.by == 0 || r.by == account {
				by := []string{"null", "1", `"2"`}[r.by]
				texts = append(texts, fmt.Sprintf(`{"id":%d,"due":%d,"by":%s}`, r.id, r.due, by))
			}
		}
		return fmt.Sprintf(` {"for":%d,"rows":[%s],"end":[]}`+"\n", account, strings.Join(texts, ","))
	}
	first := viewer(t, "1", "rows", "-due")
	second := viewer(t, "2", "rows", "-due")
	joins := 0
	for seed := range uint64(1000) {
		random := rand.New(rand.NewPCG(seed, 0))
		var rows []row
		for _, id := range random.Perm(random.IntN(8)) {
			rows = append(rows, row{2 * id, random.IntN(12), random.IntN(3)})
		}
		early, storedEarly := split(first, view(rows, 1))
		if seed%4 > 0 {
			rows = append(rows, row{2*random.IntN(8) + 1, random.IntN(12), 0})
		}
		late, storedLate := split(second, view(rows, 2))
		if !storedEarly || !storedLate {
			continue
		}
		joined, ok := first.Join([]*store.Entry{early[0], late[1]})
		if !ok {
			continue
		}
		joins++
		if string(joined.Body) != view(rows, 1) {
			t.Fatalf("seed %d: joined %s, want %s", seed, joined.Body, view(rows, 1))
		}
	}
	if joins < 500 {
		t.Errorf("only %d joins: the run proves little", joins)
	}
}

func FuzzSplitThenJoin(f *testing.F) {
	for _, body := range []string{
		`[]`, " [ ]\n", `[{"by":null,"v":1}, {"by":7,"v":"2"},{"by":"7"}]`, `[{"by":8}]`,
		`[{"by":null,"b\u0079":7}]`, `[[null]]`, `[{"by":null,"v":[]}]`,
		"\t{\"a\":\"[\", \"rows\" : [ {\"by\":7} ] , \"z\":1} ",
		`{"rows":[],"rows":[{"by":7}]}`, `{"rows":null}`, `[{"by":7}`,
	} {
		f.Add(body)
	}
	guest := viewer(f, "", "", "-v")
	viewers := []*Viewer{guest, viewer(f, "7", "", "v"), viewer(f, "7", "rows"), viewer(f, "", "rows", "v")}
	decode := func(body []byte) (value any) {
		decoder := json.NewDecoder(bytes.NewReader(body))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // the body is valid
		return value
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, v := range viewers {
			v.Join([]*store.Entry{{Body: []byte(body)}, {Body: []byte(body)}}) // damaged parts must not panic
			parts, ok := split(v, body)
			if !ok {
				continue
			}
			joined, ok := v.Join(parts)
			if !ok || !json.Valid(joined.Body) || !reflect.DeepEqual(decode(joined.Body), decode([]byte(body))) {
				t.Fatalf("%q came back as %+v", body, joined)
			}
			shared, _ := guest.Join(parts[len(parts)-1:])
			for _, row := range decode(shared.Body).([]any) {
				if by, has := row.(map[string]any)["by"]; !has || by != nil {
					t.Fatalf("the shared part of %q is %s", body, shared.Body)
				}
			}
		}
	})
}
