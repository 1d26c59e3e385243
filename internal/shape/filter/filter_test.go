package filter

import (
	"encoding/json"
	"maps"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
)

func compile(t testing.TB, rows string) *Filter {
	t.Helper()
	f, err := (&Config{Rows: rows, Fields: "fields", Where: []string{"status", "owner.id"}}).Compile()
	if err != nil {
		t.Fatal(err)
	}
	return f
}

func TestApply(t *testing.T) {
	const a = `{"id":1,"status":"open","first name":"A","owner":{"id":7}}`
	const b = `{"id":2, "st\u0061tus":null}`
	const both = "[" + a + ", " + b + ", 3]"
	for _, c := range []struct{ rows, query, body, want string }{
		{"", "status=open", both, "[" + a + "]"},
		{"", "status=open&status=null", both, "[" + a + "," + b + "]"},
		{"", "owner.id=7&fields=first+name,+id", both, `[{"id":1,"first name":"A"}]`},
		{"", "status=open&owner.id=8", both, "[]"},
		{"", "fields=status", both, `[{"status":"open"},{"st\u0061tus":null},3]`},
		{"", "fields=id&status=shut", "\n " + a + "\n", "\n {\"id\":1}\n"},
		{"r.0", "fields=id", ` {"r": [ [ ` + a + ` ] , 1.0 ] }`, ` {"r": [ [{"id":1}] , 1.0 ] }`},
		{"r", "fields=id", `{"r":"[]"}`, `{"r":"[]"}`},
	} {
		cut, _ := compile(t, c.rows).Take(c.query)
		if got := string(cut.Apply([]byte(c.body))); got != c.want {
			t.Errorf("?%s of %s is %s, want %s", c.query, c.body, got, c.want)
		}
	}
}

func FuzzTakeRemovesItsNamesAlone(f *testing.F) {
	for _, query := range []string{"", "a=1&status=x&b", "st%61tus&fields=,&&a=%20", "Status=1&a=status%3D1"} {
		f.Add(query)
	}
	filter := compile(f, "")
	f.Fuzz(func(t *testing.T, query string) {
		_, rest := filter.Take(query)
		want, _ := url.ParseQuery(query)
		maps.DeleteFunc(want, func(name string, _ []string) bool { return slices.Contains(filter.Names, name) })
		if got, _ := url.ParseQuery(rest); !reflect.DeepEqual(got, want) {
			t.Errorf("%q left %q", query, rest)
		}
	})
}

func FuzzApplyAgreesWithAParser(f *testing.F) {
	for _, body := range []string{
		`{"r":[]}`, ` { "r" : [ {"id":1,"status":"open","x":[{}]} , {"status":"shut"}, "{" ] , "n":1e400 } `,
		`{"r":[{"status":"open","status":"shut"}],"r":[{"status":"\u006fpen"}]}`, `{"r":[`, `[]`,
	} {
		f.Add(body)
	}
	cut, _ := compile(f, "r").Take("status=open&fields=id")
	decode := func(body string) (value map[string]any) {
		decoder := json.NewDecoder(strings.NewReader(body))
		decoder.UseNumber()
		_ = decoder.Decode(&value) // what is no object stays nil
		return value
	}
	f.Fuzz(func(t *testing.T, body string) {
		got := string(cut.Apply([]byte(body)))
		valid := json.Valid([]byte(body))
		if !valid && got != body || valid && !json.Valid([]byte(got)) {
			t.Fatalf("%q became %q", body, got)
		}
		want := decode(body)
		rows, isArray := want["r"].([]any)
		if !isArray || !valid {
			return
		}
		want["r"] = slices.DeleteFunc(rows, func(each any) bool {
			row, _ := each.(map[string]any)
			open := row["status"] == "open"
			maps.DeleteFunc(row, func(name string, _ any) bool { return name != "id" })
			return !open
		})
		if !reflect.DeepEqual(decode(got), want) {
			t.Errorf("%q became %q, want %v", body, got, want)
		}
	})
}
