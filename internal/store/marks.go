package store

import (
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// IsShared reports whether a mark is one that many routes carry: its route code starts with a star.
// A slot carries it as MARK|CARRIER, and a purge of it may spare some of its carriers.
func IsShared(mark string) bool {
	return strings.HasPrefix(mark, "route:*") || strings.HasPrefix(mark, "part:*")
}

// SplitMark takes apart one of a slot's marks. The carrier is empty unless the mark is shared and names one.
func SplitMark(carried string) (mark, carrier string) {
	if bar := strings.LastIndexByte(carried, '|'); bar >= 0 && IsShared(carried) {
		return carried[:bar], carried[bar+1:]
	}
	return carried, ""
}

// reaches reports whether a purge names a slot.
func reaches(purge *invalidate.Notice, slot *Slot) bool {
	if purge.All || slices.Contains(purge.Keys, slot.Key) {
		return true
	}
	for _, carried := range slot.Marks {
		mark, carrier := SplitMark(carried)
		spared := carrier != "" && slices.Contains(purge.Spared, carrier)
		if !spared && slices.Contains(purge.Marks, mark) {
			return true
		}
	}
	return false
}
