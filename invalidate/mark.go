package invalidate

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"net/url"
	"strings"
)

// MarkKind says which entries a mark stands for.
type MarkKind uint8

// The kinds of mark, in the order in which a notice lists them. The zero kind is one that this build does not know.
const (
	// OfGroup stands for the entries of one group, in any route.
	OfGroup MarkKind = iota + 1
	// OfParams stands for the entries of one route that agree on some params.
	OfParams
	// OfRoute stands for all entries of one route.
	OfRoute
	// OfSpelling stands for the entries whose values differ from those of one key only in letter case or leading zeros.
	// No purge names it: it goes with that key.
	OfSpelling
)

const (
	groupPrefix    = "group:"
	paramsPrefix   = "part:"
	routePrefix    = "route:"
	spellingPrefix = "spelling:"

	maxGroupBytes = 256
)

// Mark stands for many entries, and purging it purges them all. Make one with GroupMark, RouteMark or ParseMark.
//
// Slots and entries hold their marks as strings, because that is how Redis names and stores them.
type Mark struct {
	Kind MarkKind
	// Route is the code of a route or a class. It is empty for a group.
	Route string
	// Name is a group's name as it was written, params as in "id=7:page=2", or a key.
	Name string

	spelled string
	within  string // the name of a wider group, or empty
}

// RouteMark is the mark of a whole route or class.
func RouteMark(code string) Mark {
	return Mark{Kind: OfRoute, Route: code, spelled: routePrefix + code}
}

// GroupMark is the mark of a group. A group is the same whether or not its
// name is percent-encoded, since a template encodes values and a backend need not.
func GroupMark(name string) Mark {
	plain := name
	for len(plain) <= 16*maxGroupBytes {
		decoded, err := url.PathUnescape(plain)
		if err != nil || decoded == plain {
			break
		}
		plain = decoded
	}
	if len(plain) > maxGroupBytes {
		sum := sha256.Sum256([]byte(plain))
		plain = hex.EncodeToString(sum[:])
	}
	return Mark{Kind: OfGroup, Name: name, spelled: groupPrefix + url.PathEscape(plain)}
}

// RouteMarks lists the marks of routes.
func RouteMarks(codes ...string) []Mark { return mapped(codes, RouteMark) }

// GroupMarks lists the marks of groups.
func GroupMarks(names ...string) []Mark { return mapped(names, GroupMark) }

// Spell lists marks as a slot or an entry holds them.
func Spell(marks []Mark) []string { return mapped(marks, Mark.String) }

func mapped[From, To any](list []From, convert func(From) To) (converted []To) {
	for _, element := range list {
		converted = append(converted, convert(element))
	}
	return converted
}

// Within lets a purge that has too many names replace this group by a wider one, as a row by its table.
// Each entry of this group must be in the wider group too.
func (m Mark) Within(group string) Mark {
	m.within = group
	return m
}

// ReadSetGroups begins the names of the groups that stand for tables and rows.
const ReadSetGroups = "reads:"

// IsOfReadSet reports whether the mark stands for a table or some of its rows.
func (m Mark) IsOfReadSet() bool {
	return m.Kind == OfGroup && strings.HasPrefix(m.Name, ReadSetGroups)
}

// Wider is the group that the mark is Within, if there is one.
func (m Mark) Wider() (name string, found bool) { return m.within, m.within != "" }

// Shared reports whether the mark is a class's, which many routes carry. A purge of it may spare some carriers.
func (m Mark) Shared() bool { return strings.HasPrefix(m.Route, "*") }

// String is the mark's name in Redis.
func (m Mark) String() string { return m.spelled }

// ParseMark reads a mark as a slot holds it, and allocates nothing.
// A slot holds a shared mark as MARK|CARRIER; for any other mark the carrier is empty.
func ParseMark(text string) (mark Mark, carrier string) {
	mark.spelled = text
	if name, found := strings.CutPrefix(text, groupPrefix); found {
		mark.Kind = OfGroup
		mark.Name = name
		return mark, ""
	}
	if key, found := strings.CutPrefix(text, spellingPrefix); found {
		mark.Kind = OfSpelling
		mark.Name = key
		return mark, ""
	}
	_, rest, _ := strings.Cut(text, ":")
	if bar := strings.LastIndexByte(rest, '|'); bar >= 0 && rest[0] == '*' {
		rest, carrier = rest[:bar], rest[bar+1:]
		mark.spelled = text[:len(text)-len(carrier)-1]
	}
	switch {
	case strings.HasPrefix(text, routePrefix):
		mark.Kind = OfRoute
		mark.Route = rest
	case strings.HasPrefix(text, paramsPrefix):
		mark.Kind = OfParams
		mark.Route, mark.Name, _ = strings.Cut(rest, ":")
	}
	return mark, carrier
}

// compareMarks orders marks by kind, and groups by their written names.
func compareMarks(a, b Mark) int {
	if a.Kind != b.Kind {
		return cmp.Compare(a.Kind, b.Kind)
	}
	if a.Kind == OfGroup {
		return strings.Compare(a.Name, b.Name)
	}
	return strings.Compare(a.spelled, b.spelled)
}
