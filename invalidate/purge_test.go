package invalidate_test

import (
	"encoding/json"
	"fmt"
	"reflect"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestBoundCoversWhatItReplaces(t *testing.T) {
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
		{"another route", []*invalidate.Purge{key, {Marks: invalidate.RouteMarks("s")}}, "route:r route:s"},
		{"a key of no known route", []*invalidate.Purge{byHand}, "ALL"},
		{"such a key among duplicates", []*invalidate.Purge{key, byHand, key}, "route:r ALL"},
		{"a group", []*invalidate.Purge{{Marks: invalidate.GroupMarks("g")}}, "ALL"},
		{"everything", []*invalidate.Purge{{All: true}}, "ALL"},
	} {
		purge := &invalidate.Purge{Soft: true, Cause: "owed"}
		for _, other := range c.merged {
			purge.Merge(other)
		}
		for range 2 {
			purge.Bound(0)
			if names(purge) != c.want || !purge.Soft || purge.Cause != "owed" {
				t.Errorf("%s: widened to %q, %+v; want %q", c.name, names(purge), purge, c.want)
			}
		}
	}
}

func TestBoundWidensRowsToTheirTableBeforeAnythingElse(t *testing.T) {
	purge := &invalidate.Purge{Keys: []string{"k", "k"}}
	for _, row := range []string{"users:1", "users:2", "users:2", "users:3"} {
		purge.Marks = append(purge.Marks, invalidate.GroupMark(row).Within("users"))
	}
	for _, step := range []struct {
		limit int
		want  string
	}{
		{4, "k group:users:1 group:users:2 group:users:3"},
		{3, "k group:users"},
		{1, "ALL"},
	} {
		purge.Bound(step.limit)
		if names(purge) != step.want {
			t.Errorf("bounded to %d, it names %q; want %q", step.limit, names(purge), step.want)
		}
	}
}

func TestParseMark(t *testing.T) {
	for text, want := range map[string]string{
		"route:r":             "3 r  route:r ",
		"route:*c|*c/r":       "3 *c  route:*c *c/r",
		"part:r:id=a|b":       "2 r id=a|b part:r:id=a|b ",
		"part:*c:id=7:x=|*c/": "2 *c id=7:x= part:*c:id=7:x= *c/",
		"group:*a|b":          "1  *a|b group:*a|b ",
		"later":               "0   later ",
	} {
		mark, carrier := invalidate.ParseMark(text)
		if got := fmt.Sprintf("%d %s %s %s %s", mark.Kind, mark.Route, mark.Name, mark, carrier); got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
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
			&invalidate.Purge{Marks: invalidate.GroupMarks("a b"), Soft: true},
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
		if heard := invalidate.ParseNotice(c.want).Purge().Notice(); !reflect.DeepEqual(heard, c.purge.Notice()) {
			t.Errorf("heard %s as %+v", c.want, heard)
		}
	}
}

func TestANoticeFromElsewhere(t *testing.T) {
	heard := invalidate.ParseNotice(`{"v":1,"groups":["g"],"routes":["r"],"later":1}`).Purge()
	if heard.All || !reflect.DeepEqual(invalidate.Spell(heard.Marks), []string{"group:g", "route:r"}) {
		t.Errorf("heard %+v", heard)
	}
	for _, unreadable := range []string{"", "user:7", `{"keys":["a"]}`, `{"v":2,"keys":["a"]}`, `{"v":1,"keys":"a"}`} {
		if !invalidate.ParseNotice(unreadable).All {
			t.Errorf("%q may have meant anything, but does not purge everything", unreadable)
		}
	}
}
