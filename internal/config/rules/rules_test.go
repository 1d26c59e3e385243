package rules_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/override"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// words start the paths of the writes that rules name.
var words = []string{"a", "b", "c"}

type model struct {
	config directive.Config
	// By route, and with -1 outside: the words that have a rule, and whether there is a fall-back.
	rules    map[int][]string
	fallBack map[int]bool
	harmless []string
}

func randomModel(random *rand.Rand) *model {
	m := &model{rules: map[int][]string{}, fallBack: map[int]bool{}}
	draw := func(owner int) (drawn []invalidate.Rule) {
		for _, word := range words {
			if random.IntN(3) == 0 {
				m.rules[owner] = append(m.rules[owner], word)
				drawn = append(drawn, invalidate.Rule{Methods: []string{"ANY"}, Path: "/" + word + "/:item"})
			}
		}
		m.fallBack[owner] = owner < 0 || random.IntN(6) == 0
		if m.fallBack[owner] {
			drawn = append(drawn, invalidate.Rule{Methods: []string{"ANY"}})
		}
		return drawn
	}
	m.config.PurgeOn = draw(-1)
	for i := range 1 + random.IntN(6) {
		c := route.Config{Path: fmt.Sprintf("/r%d/:%s", i, []string{"item", "other"}[random.IntN(2)]), PurgeOn: draw(i)}
		if random.IntN(5) == 0 {
			c.Off = []string{"purge_on"}
		}
		m.config.Routes = append(m.config.Routes, c)
	}
	if random.IntN(3) == 0 {
		m.harmless = words[:1]
		m.config.Harmless = []rules.Harmless{{Methods: []string{"POST"}, Path: "/a/*"}}
	}
	return m
}

// purges is the manual's order of rules, for a write under a word with the item 1.
func (m *model) purges(word string, i int, value string) bool {
	c := m.config.Routes[i]
	byItem := value == "1" || !strings.HasSuffix(c.Path, ":item")
	fromOutside := c.Off == nil && !slices.Contains(m.harmless, word)
	if slices.Contains(m.rules[i], word) || fromOutside && slices.Contains(m.rules[-1], word) {
		return byItem
	}
	return m.fallBack[i] || fromOutside
}

func planOf(d *directive.Directive, plan invalidate.Plan, path string) invalidate.Plan {
	r := httptest.NewRequest(http.MethodPost, path, nil)
	d.Rules.MatchWrite(r, override.Methods{}).Fire(plan, rules.Cause{Request: &keys.Request{HTTP: r}})
	return plan
}

func reaches(purge *invalidate.Purge, target *invalidate.Target, value string) bool {
	values := []string{value}
	return slices.Contains(purge.Keys, target.KeyOf(values)) ||
		slices.ContainsFunc(target.MarksOf(values), func(carried string) bool {
			mark, carrier, _ := strings.Cut(carried, "|")
			return slices.Contains(invalidate.Spell(purge.Marks), mark) && !slices.Contains(purge.Spared, carrier)
		})
}

func TestEachRouteTakesTheFirstKindOfRuleThatFires(t *testing.T) {
	for seed := range uint64(500) {
		m := randomModel(rand.New(rand.NewPCG(seed, 0)))
		d, err := directive.Compile(m.config, false, conf.Unexpanded)
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		for _, word := range []string{"a", "b", "c", "d"} {
			plan := planOf(d, invalidate.Plan{}, "/"+word+"/1")
			alone := plan.Whole("", false)
			merged := planOf(d, plan, "/b/2").Whole("", false) // as repeats and owed purges are
			widened := *merged
			widened.Bound(0)
			for i, r := range d.Routes {
				for _, value := range []string{"1", "3"} {
					want := m.purges(word, i, value)
					if got := reaches(alone, &r.Target, value); got != want {
						t.Fatalf("seed %d: /%s/1 purges %s of route %d: %t, want %t", seed, word, value, i, got, want)
					}
					if want && (!reaches(merged, &r.Target, value) || !reaches(&widened, &r.Target, value)) {
						t.Fatalf("seed %d: merging or widening loses the purge of route %d by /%s/1", seed, i, word)
					}
				}
			}
		}
	}
}

func TestAPurgeHasAsManyNamesWithAnyNumberOfRoutes(t *testing.T) {
	names := func(routes int, path string) int {
		config := directive.Config{PurgeOn: []invalidate.Rule{{Methods: []string{"ANY"}}}}
		for i := range routes {
			own := invalidate.Rule{Methods: []string{"POST"}, Path: fmt.Sprintf("/w%d/:id", i)}
			path := fmt.Sprintf("/r%d/:id", i)
			config.Routes = append(config.Routes, route.Config{Path: path, PurgeOn: []invalidate.Rule{own}})
		}
		d, err := directive.Compile(config, false, conf.Unexpanded)
		if err != nil {
			t.Fatal(err)
		}
		purge := planOf(d, invalidate.Plan{}, path).Whole("", false)
		return purge.Size() + len(purge.Spared)
	}
	for _, path := range []string{"/w1/7", "/unmatched"} {
		if few, many := names(2, path), names(1000, path); few != many {
			t.Errorf("%s: %d names with 2 routes, and %d with 1,000", path, few, many)
		}
	}
}
