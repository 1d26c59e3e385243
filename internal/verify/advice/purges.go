package advice

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// classPrefix starts a code that stands for a class of routes.
	classPrefix = "*"
	// A trigger changes a route if a change has followed more than one in so many of its purges, or of the refills.
	changesOneIn = 10
)

// Purges says what purges one route, and to what end.
type Purges struct {
	// Triggers are those that purged it most often.
	Triggers []Trigger `json:"triggers,omitempty"`
	// Refills are the fills that followed a purge. Unchanged of them brought the response that was purged.
	Refills        uint64  `json:"refills"`
	Unchanged      uint64  `json:"unchanged"`
	UnchangedShare float64 `json:"unchanged_share"`
}

// Trigger is a rule, or a write that fired a fall-back.
type Trigger struct {
	Name     string `json:"name"`
	Count    uint64 `json:"count"`
	FallBack bool   `json:"fall_back,omitempty"`

	// Refills are those of this route that followed a fall-back.
	Refills uint64 `json:"refills,omitempty"`
	// Changes lists routes, this one or others, that have often come back changed after a fall-back.
	Changes []string `json:"changes,omitempty"`
	// MayLogOut says that a harmless line for this write would silence one that may end a session.
	MayLogOut bool `json:"-"`
	// Current says that it has purged this route under the config that runs now.
	Current bool `json:"-"`
}

type refills struct{ all, changed uint64 }

func (r *refills) add(changed bool) {
	r.all++
	if changed {
		r.changed++
	}
}

type trigger struct {
	targets map[string]*target // by the code of a route or class
}

// target is what one trigger has done to a route or class.
type target struct {
	purges     uint64
	lastPurged time.Time
	spared     uint64 // by purges of the route's class
	lastSpared time.Time
	refills    refills
}

// Purged notes that a trigger purges some routes or gates. A code that starts with * stands for a class of routes,
// less those that are spared, so that the cost does not grow with the class.
func (r *Recorder) Purged(name string, fallBack bool, codes, spared []string) {
	now := time.Now()
	r.mu.Lock()
	defer r.mu.Unlock()
	triggers := r.rules
	if fallBack {
		triggers = r.fallBacks
	}
	t := triggers.add(name)
	if t.targets == nil {
		t.targets = map[string]*target{}
	}
	for _, code := range spared {
		route := ensure(t.targets, code)
		_, route.lastPurged = t.purgesOf(code, r.classes[code]) // before its class's time moves on
		route.spared++
		route.lastSpared = now
	}
	for _, code := range codes {
		purged := ensure(t.targets, code)
		purged.purges++
		purged.lastPurged = now
	}
}

// Refilled notes that a route has fetched a response again which a purge had taken since it was last filled.
func (r *Recorder) Refilled(code string, lastFilled time.Time, changed bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	ensure(r.refills, code).add(changed)
	for _, row := range r.fallBacks.rows {
		t := &row.value
		if purges, last := t.purgesOf(code, r.classes[code]); purges > 0 && !last.Before(lastFilled) {
			ensure(t.targets, code).refills.add(changed)
		}
	}
}

// purgesOf says how often and when last the trigger purged a route, by its own code or by a class.
func (t *trigger) purgesOf(code string, classes []string) (purges uint64, last time.Time) {
	var own target
	if found := t.targets[code]; found != nil {
		own = *found
	}
	last = own.lastPurged
	var byClass uint64
	for _, name := range classes {
		class := t.targets[name]
		if class == nil {
			continue
		}
		byClass += class.purges
		if class.lastPurged.After(last) && !class.lastPurged.Equal(own.lastSpared) {
			last = class.lastPurged
		}
	}
	return own.purges + byClass - min(own.spared, byClass), last
}

// dissolve gives the counts of classes to their routes, since another config may form other classes.
func (t *trigger) dissolve(classes map[string][]string) {
	for code := range classes {
		if purges, last := t.purgesOf(code, classes[code]); purges > 0 {
			route := ensure(t.targets, code)
			route.purges = purges
			route.lastPurged = last
		}
	}
	maps.DeleteFunc(t.targets, func(code string, _ *target) bool { return strings.HasPrefix(code, classPrefix) })
	for _, route := range t.targets {
		route.spared = 0
	}
}

// Purges reports on a route or gate.
func (r *Recorder) Purges(code string) Purges {
	r.mu.Lock()
	defer r.mu.Unlock()
	report := Purges{Triggers: r.topTriggers(code)}
	if counted := r.refills[code]; counted != nil {
		report.Refills = counted.all
		report.Unchanged = counted.all - counted.changed
		report.UnchangedShare = float64(report.Unchanged) / float64(report.Refills)
	}
	return report
}

func (r *Recorder) topTriggers(code string) []Trigger {
	triggers := slices.Concat(r.triggersOf(code, r.rules), r.triggersOf(code, r.fallBacks))
	slices.SortStableFunc(triggers, func(a, b Trigger) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Name, b.Name))
	})
	triggers = Head(triggers)
	for i := range triggers {
		if listed := &triggers[i]; listed.Refills > 0 {
			listed.Changes = r.changedBy(&r.fallBacks.rows[listed.Name].value)
			listed.MayLogOut = r.coversLogout(listed.Name)
		}
	}
	return triggers
}

func (r *Recorder) triggersOf(code string, triggers *table[trigger]) (found []Trigger) {
	for name, row := range triggers.rows {
		t := &row.value
		purges, last := t.purgesOf(code, r.classes[code])
		if purges == 0 {
			continue
		}
		listed := Trigger{
			Name:     name,
			Count:    purges,
			FallBack: triggers == r.fallBacks,
			Current:  !last.Before(r.started),
		}
		if own := t.targets[code]; own != nil {
			listed.Refills = own.refills.all
		}
		found = append(found, listed)
	}
	return found
}

// changedBy lists the routes that a trigger seems to change. The share of their refills alone would not tell: a
// write that changes one entry in a thousand leaves nearly all of them unchanged.
func (r *Recorder) changedBy(t *trigger) (codes []string) {
	for code, route := range t.targets {
		if route.refills.changed == 0 {
			continue
		}
		purges, _ := t.purgesOf(code, r.classes[code])
		if route.refills.changed*changesOneIn > min(purges, route.refills.all) {
			codes = append(codes, code)
		}
	}
	slices.Sort(codes)
	return Head(codes)
}
