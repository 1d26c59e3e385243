package rules_test

import (
	"fmt"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// purgeOfReview compiles some routes under a rule from outside, and returns the purge of POST /reviews/9.
func purgeOfReview(
	t *testing.T, bind map[string]string, routes ...route.Config,
) (*directive.Directive, *invalidate.Purge) {
	t.Helper()
	rule := invalidate.Rule{Methods: []string{"ANY"}, Path: "/reviews/:id", Bind: bind}
	config := directive.Config{PurgeOn: []invalidate.Rule{rule}, Routes: routes}
	d, err := directive.Compile(config, false, conf.Unexpanded)
	if err != nil {
		t.Fatal(err)
	}
	return d, planOf(d, invalidate.Plan{}, "/reviews/9").Whole("", false)
}

func TestAnIDBindsOnlyAfterTheSameSegment(t *testing.T) {
	own := []invalidate.Rule{{Methods: []string{"POST"}, Path: "/reviews/:id"}}
	cases := []struct {
		route route.Config
		whole bool
	}{
		{route.Config{Path: "/reviews/:id/votes"}, false},
		{route.Config{Path: "/v2/Reviews/:id"}, false},
		{route.Config{Path: "/files/reviews/*id"}, false},
		{route.Config{Path: "/products/:id"}, true},
		{route.Config{Path: "/reviews/by/:id"}, true},
		{route.Config{Path: "/:id"}, true},
		{route.Config{Path: "/find", Params: []route.Param{{Name: "id", From: "{query.id}"}}}, true},
		{route.Config{Path: "/ratings/:id", PurgeOn: own}, false},
	}
	var routes []route.Config
	for _, c := range cases {
		routes = append(routes, c.route)
	}
	d, purge := purgeOfReview(t, nil, routes...)
	for i, c := range cases {
		target := &d.Routes[i].Target
		if same, other := reaches(purge, target, "9"), reaches(purge, target, "1"); !same || other != c.whole {
			t.Errorf("%s: purges id 9: %t, and id 1: %t", c.route.Path, same, other)
		}
	}
}

func TestAnIDThatIsBoundByNameBindsInEachRoute(t *testing.T) {
	d, purge := purgeOfReview(t, map[string]string{"id": "{param.id}"}, route.Config{Path: "/ratings/:id"})
	if target := &d.Routes[0].Target; !reaches(purge, target, "9") || reaches(purge, target, "1") {
		t.Error("want id 9 purged, and no other")
	}
}

func TestManyRoutesWithOtherIDsGoByOneMark(t *testing.T) {
	var routes []route.Config
	for i := range 500 {
		routes = append(routes, route.Config{Path: fmt.Sprintf("/r%d/:id", i)})
	}
	d, purge := purgeOfReview(t, nil, routes...)
	if purge.Size() > 3 || !reaches(purge, &d.Routes[499].Target, "1") {
		t.Errorf("want each route purged by a few names, got %d names", purge.Size())
	}
}
