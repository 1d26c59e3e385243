package placement

import (
	"fmt"
	"testing"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

func TestSiblingsAreInOtherServersUnlessEachHasATwinThere(t *testing.T) {
	secure, plain, inner := new(caddyhttp.Server), new(caddyhttp.Server), new(caddyhttp.Server)
	at := func(server *caddyhttp.Server, host string) *Place {
		site := branch{matchers: caddyhttp.MatcherSets{{&caddyhttp.MatchHost{host}}}}
		return &Place{server: server, way: []turn{{list: []branch{site}}}}
	}
	places := []*Place{at(secure, "a"), at(secure, "b"), at(plain, "a"), at(plain, "b"), at(inner, "inner")}
	if got, want := fmt.Sprint(Siblings(places)), "[[2 4] [3 4] [0 4] [1 4] [0 1 2 3]]"; got != want {
		t.Errorf("the siblings are %s, want %s", got, want)
	}
}

func TestUpstreamsAreReplacedIfOneProxyKeepsNone(t *testing.T) {
	earlier := Upstreams{"api": {"a", "b"}, "": {"web"}}
	for name, c := range map[string]struct {
		now  Upstreams
		want bool
	}{
		"one of each is kept":  {Upstreams{"api": {"b", "c"}, "": {"web"}}, false},
		"other matchers":       {Upstreams{"v2": {"a"}, "": {"web"}}, false},
		"one proxy keeps none": {Upstreams{"api": {"c"}, "": {"web"}}, true},
		"two proxies swap":     {Upstreams{"api": {"web"}, "": {"a", "b"}}, true},
	} {
		if got := c.now.Replaces(earlier); got != c.want {
			t.Errorf("%s: replaced is %t", name, got)
		}
	}
}
