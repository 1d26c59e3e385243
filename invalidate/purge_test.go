package invalidate_test

import (
	"encoding/json"
	"reflect"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestWidenCoversWhatItReplaces(t *testing.T) {
	target := tickets.target(t, byBoth)
	key := save(`{"id":1,"buyer":"ann"}`).purge(target)
	part := save(`{"id":2}`).purge(target)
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
			purge.Widen()
			if names(purge) != c.want || !purge.Soft || purge.Cause != "owed" {
				t.Errorf("%s: widened to %q, %+v; want %q", c.name, names(purge), purge, c.want)
			}
		}
	}
}

func TestTheNoticeOfAPurge(t *testing.T) {
	for _, c := range []struct {
		purge *invalidate.Purge
		want  string
	}{
		{
			write{line: "PUT /users/7"}.purge(user.target(t)),
			`{"v":1,"keys":["user:7"],"groups":[],"routes":[],"soft":false,"cause":"test"}`,
		},
		{
			save(`{"id":7}`).purge(tickets.target(t, byBody)),
			`{"v":1,"keys":[],"groups":[],"routes":["r"],"soft":false,"cause":"test","marks":["part:r:id=7"]}`,
		},
		{
			&invalidate.Purge{Groups: []string{"a b"}, Soft: true},
			`{"v":1,"keys":[],"groups":["a b"],"routes":[],"soft":true,"cause":"","marks":["group:a%20b"]}`,
		},
		{
			&invalidate.Purge{All: true},
			`{"v":1,"keys":[],"groups":[],"routes":[],"soft":false,"cause":"","all":true}`,
		},
	} {
		message, err := json.Marshal(c.purge.Notice())
		must(t, err)
		if string(message) != c.want {
			t.Errorf("published %s, want %s", message, c.want)
		}
		if heard := invalidate.ParseNotice(c.want); !reflect.DeepEqual(heard, c.purge.Notice()) {
			t.Errorf("heard %s as %+v", c.want, heard)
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
