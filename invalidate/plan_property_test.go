package invalidate_test

import (
	"encoding/json"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// The values differ in ways that a careless spelling of keys and marks would confuse.
var someValues = []string{"1", "1:b=1", strings.Repeat("x", 129)}

// world is a random route, a write that its first rule matches, and for each param the values that it binds.
type world struct {
	target *invalidate.Target
	write  write
	bound  map[string][]string
}

func newWorld(t *testing.T, random *rand.Rand, maxParams, otherRules int) world {
	params := []string{"a", "b", "c", "d", "e"}[:1+random.IntN(maxParams)]
	r := route{
		path:     "/r/:" + strings.Join(params, "/:"),
		key:      "k:{" + strings.Join(params, "}:{") + "}",
		personal: random.IntN(3) == 0,
	}
	if r.personal {
		params = append(slices.Clone(params), "account")
	}
	bound := map[string][]string{}
	body := map[string]any{}
	rules := []string{"POST /save"}
	for _, name := range params {
		one := someValues[random.IntN(len(someValues))]
		other := someValues[random.IntN(len(someValues))]
		source := "{body." + name + "}"
		switch random.IntN(7) {
		case 0:
			continue
		case 1:
			source = "*"
		case 2:
			source = "1"
			bound[name] = []string{"1"}
		case 3:
			body[name] = one
			bound[name] = []string{one}
		case 4:
			body[name] = []string{one, other}
			bound[name] = []string{one, other}
		case 5:
			body[name] = nil
			if name == "account" {
				bound[name] = []string{""}
			}
		}
		rules[0] += " " + name + "=" + source
	}
	for range otherRules {
		rule := "POST /other"
		for _, name := range params {
			if random.IntN(2) == 1 {
				rule += " " + name + "={body.x}"
			}
		}
		rules = slices.Insert(rules, random.IntN(len(rules)+1), rule)
	}
	text, err := json.Marshal(body)
	must(t, err)
	return world{r.target(t, rules...), save(string(text)), bound}
}

// entries lists the param values of each entry that the route can hold.
func (w world) entries() [][]string {
	entries := [][]string{nil}
	for i := range w.target.Params {
		values := someValues
		if i == w.target.Account {
			values = append([]string{""}, values...)
		}
		var longer [][]string
		for _, entry := range entries {
			for _, value := range values {
				longer = append(longer, append(slices.Clone(entry), value))
			}
		}
		entries = longer
	}
	return entries
}

func (w world) agrees(entry []string) bool {
	for name, values := range w.bound {
		if !slices.Contains(values, entry[w.target.Params.Index(name)]) {
			return false
		}
	}
	return true
}

func (w world) reaches(purge *invalidate.Purge, entry []string) bool {
	marks := invalidate.Spell(purge.Marks)
	return purge.All || slices.Contains(purge.Keys, w.target.KeyOf(entry)) ||
		slices.ContainsFunc(w.target.MarksOf(entry), func(mark string) bool { return slices.Contains(marks, mark) })
}

// With many params and rules, a route runs out of parts and purges more than it must.
func TestAPurgeReachesEachEntryThatAgrees(t *testing.T) {
	for seed := range uint64(300) {
		w := newWorld(t, rand.New(rand.NewPCG(seed, 1)), 5, int(seed%6))
		purge := w.write.purge(w.target)
		widened := w.write.purge(w.target)
		widened.Bound(0)
		for _, entry := range w.entries() {
			if w.agrees(entry) && (!w.reaches(purge, entry) || !w.reaches(widened, entry)) {
				t.Fatalf("seed %d: %q or %q misses the entry %q, which agrees with %q",
					seed, names(purge), names(widened), entry, w.bound)
			}
		}
	}
}

func TestAPurgeOfUpToThreeParamsReachesNoOtherEntry(t *testing.T) {
	for seed := range uint64(500) {
		w := newWorld(t, rand.New(rand.NewPCG(seed, 2)), 3, int(seed%6))
		if len(w.target.Params) > 3 {
			continue
		}
		purge := w.write.purge(w.target)
		for _, entry := range w.entries() {
			if w.reaches(purge, entry) != w.agrees(entry) {
				t.Fatalf("seed %d: %q is wrong about the entry %q, given %q", seed, names(purge), entry, w.bound)
			}
		}
	}
}
