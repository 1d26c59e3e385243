package invalidate

import (
	"cmp"
	"encoding/json"
	"slices"
)

// Notice is the JSON of a purge, as it is published on <prefix>purges.
type Notice struct {
	Version int      `json:"v"`
	Keys    []string `json:"keys"`
	Groups  []string `json:"groups"`
	// Routes were purged whole or in part; Marks says which.
	Routes []string `json:"routes"`
	Soft   bool     `json:"soft"`
	Cause  string   `json:"cause"`
	All    bool     `json:"all,omitempty"`
	Marks  []string `json:"marks,omitempty"`
	// Spared are the carriers that the marks of their class do not reach.
	Spared []string `json:"spared,omitempty"`
	// TableFallBack is as in Purge.
	TableFallBack bool `json:"table_fall_back,omitempty"`
	// Node waits for each other node to confirm ID.
	Node string `json:"node,omitempty"`
	ID   string `json:"id,omitempty"`
}

// Notice spells the purge for its channel.
func (p *Purge) Notice() *Notice {
	list := func(names []string) []string { return append([]string{}, names...) } // [] rather than null
	marks := slices.Clone(p.Marks)
	slices.SortStableFunc(marks, func(a, b Mark) int { return cmp.Compare(a.Kind, b.Kind) })
	return &Notice{
		Version: 1,
		Keys:    list(p.Keys),
		Groups:  list(p.Groups()),
		Routes:  list(p.touchedRoutes()),
		Soft:    p.Soft,
		Cause:   p.Cause,
		All:     p.All,
		Marks:   Spell(marks),
		Spared:  p.Spared,

		TableFallBack: p.TableFallBack,
	}
}

// ParseNotice reads a message of the channel. One that it cannot read may have meant anything, so it purges all.
func ParseNotice(message string) *Notice {
	var notice Notice
	if err := json.Unmarshal([]byte(message), &notice); err != nil || notice.Version != 1 {
		notice.All = true
	}
	return &notice
}

// Purge is the purge that the notice spells.
func (n *Notice) Purge() *Purge {
	purge := &Purge{Keys: n.Keys, All: n.All, Soft: n.Soft, Cause: n.Cause, Spared: n.Spared}
	purge.TableFallBack = n.TableFallBack
	if n.Marks == nil { // a backend that publishes a notice need not spell the marks
		purge.AddGroups(n.Groups...)
		purge.AddRoutes(n.Routes...)
	}
	for i, text := range n.Marks {
		mark, _ := ParseMark(text)
		if mark.Kind == OfGroup && i < len(n.Groups) { // the groups' marks come first, in the same order
			mark.Name = n.Groups[i]
		}
		purge.Marks = append(purge.Marks, mark)
	}
	return purge
}
