package explain

import (
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/rules"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/keyreader"
	"github.com/caddyrediscache/caddy-redis-cache/internal/pipeline"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Firing is a rule that a write fires.
type Firing struct {
	// On is the rule, without its bindings.
	On string `json:"on"`
	// Routes are the codes of the routes and gates that it fires for.
	Routes []string `json:"routes"`
	// Outside says that it stands outside the routes.
	Outside  bool `json:"outside,omitempty"`
	FallBack bool `json:"fall_back,omitempty"`
}

func (f Firing) String() string {
	return f.On + origin(f.Outside, f.FallBack) + " for " + strings.Join(f.Routes, ", ")
}

// origin is empty for a route's own rule with a path.
func origin(outside, fallBack bool) string {
	switch {
	case fallBack:
		return " (the fall-back)"
	case outside:
		return " (outside the routes)"
	}
	return ""
}

// Purges names entries: those that a write purges if the backend answers 200, or those that it fences.
type Purges struct {
	Keys []string `json:"keys"`
	// Parts are a route's entries that agree on some params, as CODE:NAME=VALUE.
	// An empty VALUE stands for the entries whose response gave none.
	Parts  []string `json:"parts"`
	Routes []string `json:"routes"`
	// Groups are those that a purge request names.
	Groups []string `json:"groups,omitempty"`
}

func (p *Purges) texts() (texts []string) {
	if p == nil {
		return nil
	}
	for _, key := range p.Keys {
		texts = append(texts, "key "+key)
	}
	for _, part := range p.Parts {
		if strings.HasSuffix(part, "=") || strings.Contains(part, "=:") {
			part += " (with no value)"
		}
		texts = append(texts, "each entry of "+part)
	}
	for _, group := range p.Groups {
		texts = append(texts, "the group "+group)
	}
	for _, code := range p.Routes {
		texts = append(texts, "the whole route "+code)
	}
	return texts
}

func writeVerdict(d *directive.Directive, f *pipeline.Forecast) Verdict {
	v := Verdict{
		Action: "write",
		Rules:  firingsOf(d, f.Fired),
		Purges: purgesOf(d, f.Purge),
		Jobs:   f.Jobs,
	}
	if f.Fence != nil {
		v.Fences = purgesOf(d, f.Fence)
		v.Fences.keepFenced(d)
	}
	if v.Rules == nil {
		v.Note = "no rule fires, so it purges nothing unless its response names groups or a Location"
	}
	return v
}

// firingsOf lists each rule once, with all the routes that it has fired for.
func firingsOf(d *directive.Directive, fired []rules.Fired) (firings []Firing) {
	for _, one := range fired {
		codes := d.Rules.Reach(new(invalidate.Purge), one.Code)
		outside := !slices.Contains(codes, one.Code)
		codes = slices.DeleteFunc(codes, func(code string) bool { return slices.Contains(one.Spared, code) })
		if len(codes) == 0 {
			continue
		}
		i := slices.IndexFunc(firings, func(f Firing) bool { return f.On == one.Rule && f.Outside == outside })
		if i < 0 {
			i = len(firings)
			firings = append(firings, Firing{On: one.Rule, Outside: outside, FallBack: one.FallBack})
		}
		firings[i].Routes = distinct(append(firings[i].Routes, codes...))
	}
	return firings
}

// purgesOf names routes by their own codes, also where many share a mark. No list is nil, which JSON would spell null.
func purgesOf(d *directive.Directive, p *invalidate.Purge) *Purges {
	purges := &Purges{Keys: append([]string{}, p.Keys...), Parts: []string{}, Routes: []string{}}
	for _, code := range p.Routes() {
		purges.Routes = append(purges.Routes, d.Rules.Reach(p, code)...)
	}
	for _, mark := range p.Marks {
		if mark.Kind == invalidate.OfGroup { // the only groups that a rule names are those of params from the response
			mark, _ = invalidate.ParseMark(mark.Name)
		}
		for _, code := range d.Rules.Reach(p, mark.Route) {
			if !slices.Contains(purges.Routes, code) {
				purges.Parts = append(purges.Parts, code+":"+mark.Name)
			}
		}
	}
	purges.Keys = inOneCase(purges.Keys)
	purges.Parts = inOneCase(distinct(purges.Parts))
	purges.Routes = distinct(purges.Routes)
	return purges
}

// inOneCase lists each name once, although a purge also has it in lower case.
func inOneCase(names []string) []string {
	seen := map[string]bool{}
	return slices.DeleteFunc(names, func(name string) bool {
		repeated := seen[strings.ToLower(name)]
		seen[strings.ToLower(name)] = true
		return repeated
	})
}

// keepFenced drops the routes without a fence, which go on hitting.
func (p *Purges) keepFenced(d *directive.Directive) {
	var codes []string
	var readers []*keyreader.Reader
	for _, r := range d.Routes {
		if r.Config.Fence {
			codes = append(codes, r.Config.Code)
			readers = append(readers, keyreader.New(&r.Target))
		}
	}
	isOpen := func(name string) bool {
		code, _, _ := strings.Cut(name, ":")
		return !slices.Contains(codes, code)
	}
	p.Routes = slices.DeleteFunc(p.Routes, isOpen)
	p.Parts = slices.DeleteFunc(p.Parts, isOpen)
	p.Keys = slices.DeleteFunc(p.Keys, func(key string) bool {
		return !slices.ContainsFunc(readers, func(reader *keyreader.Reader) bool { return reader.Owns(key) })
	})
}

func distinct(names []string) []string {
	slices.Sort(names)
	return slices.Compact(names)
}
