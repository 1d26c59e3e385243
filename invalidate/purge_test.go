package invalidate_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestWidenCoversWhatItReplaces(t *testing.T) {
	target := tickets.target(t, byBoth)
	key, part := save(`{"id":1,"buyer":"ann"}`).purge(target), save(`{"id":2}`).purge(target)
	byHand := &invalidate.Purge{Keys: []string{"of-no-known-route"}}
	for _, c := range []struct {
		name   string
		merged []*invalidate.Purge
		want   string
	}{
		{"nothing", nil, ""},
		{"a rule's key, twice", []*invalidate.Purge{key, key}, "route:r"},
		{"a part", []*invalidate.Purge{part}, "route:r"},
		{"another route", []*invalidate.Purge{key, {Routes: []string{"s"}}}, "route:r route:s"},
		{"a key of no known route", []*invalidate.Purge{byHand}, "ALL"},
		{"such a key among duplicates", []*invalidate.Purge{key, byHand, key}, "route:r ALL"},
		{"a group", []*invalidate.Purge{{Groups: []string{"g"}}}, "ALL"},
		{"everything", []*invalidate.Purge{{All: true}}, "ALL"},
	} {
		purge := &invalidate.Purge{Soft: true, Cause: "owed"}
		for _, other := range c.merged {
			purge.Merge(other)
		}
		purge.Tidy()
		for range 2 {
			if purge.Widen(); names(purge) != c.want || !purge.Soft || purge.Cause != "owed" {
				t.Errorf("%s: widened to %q, %+v; want %q", c.name, names(purge), purge, c.want)
			}
		}
	}
}

func TestTheNoticeOfAPurge(t *testing.T) {
	for want, purge := range map[string]*invalidate.Purge{
		`{"v":1,"keys":["user:7"],"groups":[],"routes":[],"soft":false,"cause":"test"}`:                    write{line: "PUT /users/7"}.purge(user.target(t)),
		`{"v":1,"keys":[],"groups":[],"routes":["r"],"soft":false,"cause":"test","marks":["part:r:id=7"]}`: save(`{"id":7}`).purge(tickets.target(t, byBody)),
		`{"v":1,"keys":[],"groups":["a b"],"routes":[],"soft":true,"cause":"","marks":["group:a%20b"]}`:    {Groups: []string{"a b"}, Soft: true},
		`{"v":1,"keys":[],"groups":[],"routes":[],"soft":false,"cause":"","all":true}`:                     {All: true},
	} {
		message, err := json.Marshal(purge.Notice())
		must(t, err)
		if string(message) != want {
			t.Errorf("published %s, want %s", message, want)
		}
		if heard := invalidate.ParseNotice(want); !reflect.DeepEqual(heard, purge.Notice()) {
			t.Errorf("heard %s as %+v", want, heard)
		}
	}
}

func TestANoticeFromElsewhere(t *testing.T) {
	heard := invalidate.ParseNotice(`{"v":1,"groups":["g"],"routes":["r"],"later":1}`)
	if heard.All || !reflect.DeepEqual(heard.Marks, []string{"group:g", "route:r"}) {
		t.Errorf("heard %+v", heard)
	}
	for _, unreadable := range []string{"", "user:7", `{"keys":["a"]}`, `{"v":2,"keys":["a"]}`, `{"v":1,"keys":"a"}`} {
		if !invalidate.ParseNotice(unreadable).All {
			t.Errorf("%q may have meant anything, but does not purge everything", unreadable)
		}
	}
}
