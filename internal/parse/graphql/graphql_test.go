package graphql

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"
)

const (
	asJSON  = "application/json"
	asForm  = "application/x-www-form-urlencoded"
	asText  = "application/graphql; charset=utf-8"
	asParts = "multipart/form-data; boundary=b"

	both = "query Q {a} mutation M {b}"
	hash = `{"persistedQuery":{"version":1,"sha256Hash":"ab"}}`
)

func classify(method, target, contentType, body string) Kind {
	r := httptest.NewRequest(method, target, nil)
	r.Header.Set("Content-Type", contentType)
	return Classify(r, []byte(body))
}

func jsonCall(document, name string) string {
	text, _ := json.Marshal(map[string]string{"query": document, "operationName": name})
	return string(text)
}

// encoded spells names and values as a query, in their order.
func encoded(texts ...string) string {
	var pairs []string
	for i := 0; i < len(texts); i += 2 {
		pairs = append(pairs, texts[i]+"="+url.QueryEscape(texts[i+1]))
	}
	return strings.Join(pairs, "&")
}

func parts(texts ...string) (body string) {
	for i := 0; i < len(texts); i += 2 {
		body += fmt.Sprintf("--b\r\nContent-Disposition: form-data; name=%q\r\n\r\n%s\r\n", texts[i], texts[i+1])
	}
	return body + "--b--\r\n"
}

func TestADocumentIsTheSameInEachTransport(t *testing.T) {
	for _, c := range []struct {
		document, name string
		want           Kind
	}{
		{"{a}", "", Query},
		{"query Q($id: ID = 1) { a(id: $id) { ...F } } fragment F on A { b }", "", Query},
		{`query mutation { mutation(text: "} mutation {") }`, "", Query},
		{"# mutation\n{a}", "", Query},
		{"query Q {a}", "Other", Query},
		{"mutation {a}", "", Write},
		{"\ufeff# query\r, mutation\t{a}", "", Write},
		{"fragment F on A {b} mutation {a {...F}}", "", Write},
		{"mutation Query {a}", "Query", Write},
		{"subscription {a}", "", Write},

		{both, "Q", Query},
		{both, "M", Write},
		{both, "", Write},
		{both, "q", Write},
		{"{a} mutation M {b}", "", Write},
		{"query Q {a} mutation Q {b}", "Q", Write},
		{"query A {a} query B {b}", "", Write},
		{"query null {a} mutation M {b}", "null", Query},

		{"", "", None},
		{"red shoes", "", None},
		{"mutation", "", None},
		{"mutation {a", "", Write},
		{`"Adds one" mutation Add {add}`, "", Write},
		{`subscription S("which" $n: Int) {a}`, "", Write},
		{"permutations {a", "", None},
		{"#shoes {red}", "", None},
		{"fragment F on A {b}", "", None},
		{strings.Repeat("red {shoes} ", maxTokens), "", None},

		{"{" + strings.Repeat("a ", maxTokens-2) + "}", "", Query},
		{"{" + strings.Repeat("a ", maxTokens) + "}", "", Write},
		{strings.Repeat("{a", 100_000), "", Write},
		{"{a(b:" + strings.Repeat("[", 100_000), "", Write},
	} {
		call := jsonCall(c.document, c.name)
		pairs := encoded("query", c.document, "operationName", c.name)
		for transport, got := range map[string]Kind{
			"JSON":           classify("POST", "/", asJSON, call),
			"JSON as text":   classify("POST", "/", "text/plain", call),
			"JSON as a form": classify("POST", "/", asForm, call),
			"a batch":        classify("POST", "/", asJSON, "["+call+"]"),
			"a form":         classify("POST", "/", asForm, pairs),
			"parts":          classify("POST", "/", asParts, parts("query", c.document, "operationName", c.name)),
			"an upload":      classify("POST", "/", asParts, parts("operations", call, "0", "file")),
			"text":           classify("POST", "/?"+encoded("operationName", c.name), asText, c.document),
			"a GET":          classify("GET", "/?"+pairs, "", ""),
			"a POST's URL":   classify("POST", "/?"+pairs, asJSON, "{}"),
			"an empty POST":  classify("POST", "/?"+pairs, "", ""),
		} {
			if got != c.want {
				t.Errorf("%.40q, named %q, in %s: got kind %d, want %d", c.document, c.name, transport, got, c.want)
			}
		}
	}
}

func TestJSONBodies(t *testing.T) {
	for body, want := range map[string]Kind{
		``:    None,
		`"{"`: None,
		`{"query":{"match":{"a":"mutation {a}"}}}`: None,
		`{"query":7,"query":null}`:                 None,
		`{"query":"red","query":"blue"}`:           None,
		`{"variables":{"query":"mutation {a}"}}`:   None,
		`[{"query":"red"},1]`:                      None,

		`{"query":"{a}","operationName":null,"variables":{"query":"mutation {a}"}}`: Query,
		`{"Query":"{a}"}`:                               Query,
		`{"\u0071uery":"\u006dutation {a}"}`:            Write,
		`{"QUERY":"mutation {a}"}`:                      Write,
		`{"query":"{a}","query":"mutation {a}"}`:        Write,
		`{"query":"mutation {a}","Query":"{a}"}`:        Write,
		`{"query":"{a}","query":"{b}"}`:                 Write,
		"\ufeff " + `{"query":"mutation {a}"} and more`: Write,

		`{"query":"` + both + `","operationName":"Q","operationName":"M"}`:  Write,
		`{"query":"` + both + `","operationName":"Q","operationName":null}`: Write,
		`{"query":"` + both + `","OperationName":"Q"}`:                      Write,
		`{"query":"` + both + `","operationName":["Q"]}`:                    Write,

		`[{"query":"{a}"},{"query":"{b}"}]`:               Query,
		`[{"query":"{a}"},null,{"query":"mutation {b}"}]`: Write,
		`[{"query":"{a}"},{"extensions":` + hash + `}]`:   HashOnly,

		`{"extensions":` + hash + `}`:                                  HashOnly,
		`{"query":null,"operationName":"Q","extensions":` + hash + `}`: HashOnly,
		`{"query":"","extensions":"{\"persistedQuery\":{}}"}`:          HashOnly,
		`{"Query":"{a}","extensions":` + hash + `}`:                    HashOnly,
		`{"query":"{a}","extensions":` + hash + `}`:                    Query,
		`{"query":"mutation {a}","extensions":` + hash + `}`:           Write,
		`{"extensions":["pdf"]}`:                                       None,
		`{"documentId":"sha256:ab"}`:                                   HashOnly,
		`{"documentId":"ab","variables":{}}`:                           HashOnly,
		`{"documentId":"ab"}`:                                          None,
		`{"id":"ab","variables":{}}`:                                   None,
	} {
		if got := classify("POST", "/api", asJSON, body); got != want {
			t.Errorf("%s: got kind %d, want %d", body, got, want)
		}
	}
}

func TestTheURLBesideTheBody(t *testing.T) {
	for _, c := range []struct {
		method, target, body string
		want                 Kind
	}{
		{"POST", "/?" + encoded("query", "mutation {a}"), jsonCall("{a}", ""), Write},
		{"POST", "/?" + encoded("query", "mutation {a}"), "[]", Write},
		{"POST", "/?a=1;query=mutation{a}", "", Write},
		{"POST", "/?operationName=M", jsonCall(both, "Q"), Write},
		{"POST", "/?operationName=Q", jsonCall(both, "Q"), Query},
		{"POST", "/?operationName=Q", `{"query":"` + both + `"}`, Write},
		{"POST", "/?" + encoded("extensions", hash), "", HashOnly},
		{"POST", "/?" + encoded("extensions", hash), jsonCall("{a}", ""), Query},
		{"POST", "/v1/GraphQL", `{"documentId":"ab"}`, HashOnly},
		{"POST", "/graphql", `{"doc_id":7}`, HashOnly},
		{"POST", "/graphql", `{"id":"1","query":"{a}"}`, Query},
		{"GET", "/?" + encoded("extensions", hash), "", Query},
		{"GET", "/?id=7&page=2", "", None},
		{"GET", "/", jsonCall("mutation {a}", ""), None},
	} {
		if got := classify(c.method, c.target, asJSON, c.body); got != c.want {
			t.Errorf("%s %s with %s: got kind %d, want %d", c.method, c.target, c.body, got, c.want)
		}
	}
}

func TestPastALimitARequestIsAWrite(t *testing.T) {
	batch := func(call string, count int) string { return "[" + strings.Repeat(call+",", count-1) + call + "]" }
	long := jsonCall("{"+strings.Repeat("a ", maxTokens/2)+"}", "")
	for name, c := range map[string]struct {
		body string
		want Kind
	}{
		"20 long queries":  {batch(long, 20), Query},
		"21 long queries":  {batch(long, 21), Write},
		"many objects":     {batch("{}", maxCalls), None},
		"too many objects": {batch("{}", maxCalls+1), Write},
		"numbers":          {batch("0", maxCalls+1), None},
		"too many members": {"{" + strings.Repeat(`"query":"a",`, maxMembers) + `"query":"a"}`, Write},
	} {
		if got := classify("POST", "/", asJSON, c.body); got != c.want {
			t.Errorf("%s: got kind %d, want %d", name, got, c.want)
		}
	}
}

func TestBrokenPartsMayHideAMutation(t *testing.T) {
	body := strings.TrimSuffix(parts("query", "mutation {a}"), "--b--\r\n")
	if got := classify("POST", "/", asParts, body); got != Write {
		t.Errorf("got kind %d", got)
	}
}

func TestHasErrors(t *testing.T) {
	for body, want := range map[string]bool{
		`{"data":{"a":1}}`:                false,
		`{"data":{"errors":["a field"]}}`: false,
		`{"data":1,"errors":null}`:        false,
		`{"data":1,"errors":[ ]}`:         false,
		`[{"data":1},{"data":2}]`:         false,
		``:                                false,
		`{"errors":[{"message":"PersistedQueryNotFound"}]}`:               true,
		`{"data":1,"\u0065rrors":[{}]}`:                                   true,
		`{"errors":"no"}`:                                                 true,
		`{"errors":[],"errors":[{}]}`:                                     true,
		` [{"data":1},{"errors":[{}]}]`:                                   true,
		"---\r\n\r\n" + `{"incremental":[{"errors":[{}]}]}` + "\r\n-----": true,
	} {
		if got := HasErrors([]byte(body)); got != want {
			t.Errorf("%s: got %t", body, got)
		}
	}
}

// What a server written in Go would run as a mutation is a write.
func FuzzClassify(f *testing.F) {
	f.Add(jsonCall(both, "M"))
	f.Add(`{"query":"{a}","QUERY":"mutation{a}","operationName":null}`)
	f.Add(`[{"query":"{a(b:[[{c:\"\"\"`)
	f.Fuzz(func(t *testing.T, body string) {
		for _, contentType := range []string{asForm, asText, asParts} {
			classify("POST", "/", contentType, body)
		}
		HasErrors([]byte(body))
		got := classify("POST", "/", asJSON, body)
		var call struct{ Query, OperationName string }
		if json.NewDecoder(strings.NewReader(body)).Decode(&call) != nil || strings.ContainsRune(call.Query, '\uFFFD') {
			return
		}
		if parse(call.Query, call.OperationName) == Write && got != Write {
			t.Errorf("%q has kind %d", body, got)
		}
	})
}

func BenchmarkClassify(b *testing.B) {
	document := "query Q($id: ID) {" + strings.Repeat("\n  user(id: $id) { id name posts { title } }", 20) + "\n}"
	r := httptest.NewRequest(http.MethodPost, "/graphql", nil)
	r.Header.Set("Content-Type", asJSON)
	for name, text := range map[string]string{
		"GraphQL": jsonCall(document, "Q"),
		"other":   `{"org":"acme","filter":{"year":2020},"page":2}`,
	} {
		body := []byte(text)
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				Classify(r, body)
			}
		})
	}
}
