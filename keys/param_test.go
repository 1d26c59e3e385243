package keys

import (
	"slices"
	"strings"
	"testing"
)

func TestParamSettles(t *testing.T) {
	for _, c := range []struct {
		as, fallback string
		value        Value
		want         string
	}{
		{"", "", Text("007"), "007"},
		{"", "", Value{}, "<missing>"},
		{"", "20", Value{}, "20"},
		{"", "20", Value{State: Null}, "20"},
		{"", "20", Value{State: Composite}, "<ambiguous>"},
		{"", "20", Value{State: Unknown}, "<unknown>"},
		{"lower", "", Text("0xAbÉ"), "0xabé"},
		{"lower", "ALL", Value{}, "all"},
		{"int", "020", Value{}, "20"},
		{"int", "", Text("007"), "7"},
		{"int", "", Text("-007"), "-7"},
		{"int", "", Text("-00"), "0"},
		{"int", "", Text("123456789012345678901234567890"), "123456789012345678901234567890"},
		{"int", "", Text("-"), "<ambiguous>"},
		{"int", "", Text("+7"), "<ambiguous>"},
		{"int", "", Text("7.0"), "<ambiguous>"},
		{"int", "", Text("1e3"), "<ambiguous>"},
		{"int", "1", Text("7 "), "<ambiguous>"},
	} {
		var params Params
		if err := params.Declare("p", "{query.p}", c.fallback, c.as, FromRequest); err != nil {
			t.Fatal(err)
		}
		if got := show(params[0].Settle(c.value)); got != c.want {
			t.Errorf("%s with as=%s default=%s: got %s, want %s", show(c.value), c.as, c.fallback, got, c.want)
		}
	}
}

func TestParamsReportTheWorstState(t *testing.T) {
	var params Params
	must(ParseTemplate("{query.a}{query.b}{query.c}", &params, FromRequest))
	params[2].Optional = true
	for query, want := range map[string]State{
		"a=1&b=2&c=3": Present,
		"a=1&b=2":     Present,
		"b=2":         Missing,
		"c=1&c=2":     Ambiguous,
		"a=1&a=2":     Ambiguous,
	} {
		if _, state := params.Read(request("GET /?"+query), nil); state != want {
			t.Errorf("%s: got state %d, want %d", query, state, want)
		}
	}
	if values, _ := params.Read(request("GET /?b=2&a=1"), nil); !slices.Equal(values, []string{"1", "2", ""}) {
		t.Errorf("got values %q", values)
	}
}

func TestDeclareRefusals(t *testing.T) {
	for line, want := range map[string]string{ // name, placeholder, default, as
		"1st,{query.a},,":      "not a param name",
		"a,,,":                 "as in param a {query.a}",
		"id,{query.id},,":      "exists already, from :id",
		"id,,,float":           "as=float is unknown",
		"id,,one,int":          "default=one is not an integer",
		"a,{query.a},{env.A},": "holds a placeholder",
		"a,{response.a},,":     "has no value here",
	} {
		params := PathParams([]string{"id"})
		args := strings.Split(line, ",")
		wantRefusal(t, line, params.Declare(args[0], args[1], args[2], args[3], FromRequest), want)
	}
}

func TestLowerRefusesWhatIsNotUTF8(t *testing.T) {
	if got := (&Param{As: "lower"}).Normalize(Text("m\xfcller")); got.State != Ambiguous {
		t.Errorf("got %+v", got)
	}
}
