package keys

import (
	"fmt"
	"testing"
)

func TestTheOrderOfBracketedNamesCounts(t *testing.T) {
	get := func(query string) *Request { return request("GET /?" + query) }
	classes := [][]*Request{
		{get("o[a]=1&o[b]=2&p=3"), get("p=3&o[a]=1&o[b]=2"), get("o[a]=1&p=3&o[t]=9&o[b]=2")},
		{get("o[b]=2&o[a]=1&p=3")},
		{get("o%5Ba%5D=1&o%5Bb%5D=2")},
		{get("o%5Bb%5D=2&o%5Ba%5D=1")},
		{get("o[x][a]=1&o[x][b]=2")},
		{get("o[x][b]=2&o[x][a]=1")},
		{get("o=1&o[a]=2")},
		{get("o[a]=2&o=1")},
		{get("o[a][]=1&o[b][]=2&o[a][]=3")},
		{get("o[a][]=1&o[a][]=3&o[b][]=2")},
		{get("f[a]=1&o[b]=2"), get("o[b]=2&f[a]=1")},
	}
	coverage := Coverage{IgnoreQuery: Globs{"o[t]"}}
	wantClasses(t, variantUnder(coverage), classes)
	wantClasses(t, func(r *Request) string { return coverage.Query(r.HTTP.URL.RawQuery) }, classes)
}

func TestTheOrderCountsOfANameThatAParamReads(t *testing.T) {
	wantClasses(t, variantUnder(Coverage{ParamQuery: []string{"o[a]"}}), [][]*Request{
		{request("GET /?o[a]=1&o[b]=2")},
		{request("GET /?o[b]=2&o[a]=1")},
	})
}

// Version 1 stored each order of a request under one variant. Its entries must go on
// serving the requests that have no order, and none of those that have one.
func TestOnlyARequestWithAnOrderLeavesItsFirstVariant(t *testing.T) {
	variantOf := variantUnder(Coverage{IgnoreBody: Globs{"ts", "a.ts"}})
	for _, c := range []struct {
		request *Request
		first   string
		stays   bool
	}{
		{request("GET /?z=1&o[a]=1&oB=2&ids[]=2&ids[]=1"), "eaf5fdda60caca9f2ad6dcdde1ceb62349e7c298", true},
		{request("GET /?o[a]=1&o[b]=2"), "18342d14c687f8dc868cada96717b5167b3eb07c", false},
		{request("GET /?o[b]=2&o[a]=1"), "18342d14c687f8dc868cada96717b5167b3eb07c", false},
		{postForm("z=1&o[a]=1"), "e80bb46f772fea12caee800193644ebb100d9627", true},
		{postForm("o[a]=1&o[b]=2"), "8ea28077283612d1737193b2859d39181a229843", false},
		{postJSON(` {"z":[1.0, {"k":"\""}, []], "B":null, "b":{}} `), "b295b64926173920721a130b03c500ae010d9e1e", true},
		{postJSON(`{"a":{"ts":1,"k":2},"ts":{"x":1,"y":2}}`), "d187a6ee23ffaf702856e7006714ef6a05d20cf8", true},
		{postJSON(`{"sort":{"a":1,"b":2}}`), "68fcfc8fa66517b451220e4ab9ab0075b9d03773", false},
		{postJSON(`{"sort":{"b":2,"a":1}}`), "68fcfc8fa66517b451220e4ab9ab0075b9d03773", false},
		{postJSON(`[{"a":1,"b":2}]`), "0fea055d03b79cb47e864d00ec1bbd8094be6032", false},
	} {
		if got := fmt.Sprintf("%x", variantOf(c.request)); (got == c.first) != c.stays {
			t.Errorf("%s %s: got %s, and version 1 has %s", c.request.HTTP.URL, c.request.rawBody, got, c.first)
		}
	}
}
