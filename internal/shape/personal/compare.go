package personal

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// These stand around the ETag of the shared rows, where a part records it. No client sees them.
const (
	// inDoubt says that the shared rows may differ by viewer, so the part joins only what it came with.
	inDoubt = "?"
	// dissents follows it in the part of a viewer whose shared rows did differ.
	dissents = "!"
	// guestAgrees says that shared rows in doubt are those that a viewer without an account got.
	guestAgrees = "+guest"
)

const (
	// wholeRow stands in for a member where one viewer has a row that the other lacks.
	wholeRow = "(a whole row)"

	maxRowsCompared = 100
	maxMemberDepth  = 8
	maxMemberLength = 200
)

// Compare holds the parts of a new response against those in the store, and puts
// them in doubt if viewers disagree on the shared rows. It then names a member that differs.
//
// held has nil for a part that is missing, stale or purged. replaces says that
// the new shared part will be stored, and not another viewer's that is on its way.
func (v *Viewer) Compare(parts, held []*store.Entry, replaces bool) (member string) {
	shared := parts[len(parts)-1]
	heldShared := held[len(held)-1]
	isGuest := len(parts) == 1

	var disagree, dissenter, doubted bool
	if heldShared != nil {
		disagree = !bytes.Equal(heldShared.Body, shared.Body)
		dissenter = disagree
		// One viewer's agreement says nothing of the others, so only a purge or its TTL ends this doubt.
		doubted = disagree || strings.HasPrefix(heldShared.ETag, inDoubt)
	} else if !isGuest {
		// With nothing to compare with, a viewer who has disagreed before may do so again.
		dissenter = strings.HasSuffix(doubtOf(held[0]), dissents)
		doubted = dissenter
	}

	switch {
	case isGuest:
	case dissenter:
		setDoubt(parts[0], inDoubt+dissents)
	case doubted, heldShared == nil && (!replaces || doubtOf(held[0]) != ""):
		setDoubt(parts[0], inDoubt)
	}
	if doubted {
		shared.ETag = inDoubt + shared.ETag
		if isGuest || !dissenter && strings.HasSuffix(heldShared.ETag, guestAgrees) {
			shared.ETag += guestAgrees
		}
	}
	if !disagree {
		return ""
	}
	return differingMember(rowsOf(heldShared), rowsOf(shared))
}

func doubtOf(own *store.Entry) string {
	if own == nil {
		return ""
	}
	part := parseOwnPart(own.Body)
	return string(part.doubt)
}

func setDoubt(own *store.Entry, doubt string) {
	part := parseOwnPart(own.Body)
	part.doubt = []byte(doubt)
	own.Body = part.encode()
	own.ETag = reply.ETag(own.Body)
}

func rowsOf(shared *store.Entry) (rows []string) {
	for c := (chunks{shared.Body}); !c.empty(); {
		rows = append(rows, string(c.nextRow()))
	}
	return rows
}

// differingMember takes a row that only one list has, and compares it with the
// most similar that only the other has. A row's place may differ too, and its id is not known.
func differingMember(old, rows []string) string {
	onlyOld := without(old, rows)
	onlyNew := without(rows, old)
	if onlyOld == nil || onlyNew == nil {
		return wholeRow
	}
	row := gjson.Parse(onlyNew[0])
	var candidates [][]string
	for _, other := range onlyOld[:min(len(onlyOld), maxRowsCompared)] {
		candidates = append(candidates, differences(gjson.Parse(other), row, nil))
	}
	fewest := slices.MinFunc(candidates, func(a, b []string) int { return len(a) - len(b) })
	members := strings.Join(fewest, " ")
	return cmp.Or(members[:min(len(members), maxMemberLength)], wholeRow)
}

func without(rows, others []string) (rest []string) {
	known := make(map[string]bool, len(others))
	for _, row := range others {
		known[row] = true
	}
	for _, row := range rows {
		if !known[row] {
			rest = append(rest, row)
		}
	}
	return rest
}

// differences lists the paths at which two values differ.
func differences(a, b gjson.Result, path []string) (paths []string) {
	if a.Raw == b.Raw {
		return nil
	}
	if !a.IsObject() || !b.IsObject() || len(path) == maxMemberDepth {
		return []string{strings.Join(path, ".")}
	}
	inA := a.Map()
	inB := b.Map()
	inEither := maps.Clone(inA)
	maps.Copy(inEither, inB)
	for _, name := range slices.Sorted(maps.Keys(inEither)) {
		paths = append(paths, differences(inA[name], inB[name], append(path, name))...)
	}
	return paths
}
