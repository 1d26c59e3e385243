package redistore

import (
	"encoding/base64"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// The fields of an entry's hash that are neither a variant nor a lease.
const (
	softPurgesField = "~"
	stateField      = "~~"
)

// fieldOf is the field of a variant.
func fieldOf(variant keys.Variant) string {
	var space [32]byte
	return string(base64.RawURLEncoding.AppendEncode(append(space[:0], '~'), variant[:]))
}

// variantOf undoes fieldOf.
func variantOf(field string) (variant keys.Variant, ok bool) {
	decoded, err := base64.RawURLEncoding.DecodeString(strings.TrimPrefix(field, "~"))
	if err != nil || len(decoded) != len(variant) {
		return variant, false
	}
	return keys.Variant(decoded), true
}

// generationOf reads the value of a hash's state field. It is empty if there is none.
func generationOf(state string) string {
	generation, _, found := strings.Cut(state, ":")
	if !found {
		return ""
	}
	return generation
}

// home is where the variants of a slot may be. A key's first owner has the key's own hash. Each further owner has a
// hash apart, which expires by itself and counts only while the key's hash is of the same generation.
type home struct {
	entry string
	// The rest is empty for a slot without an owner.
	owner      string
	ownersHash string
}

func (s *Store) homeOf(slot *store.Slot) home {
	h := home{entry: s.conn.Prefix + slot.Key}
	if slot.Owner != "" && hasRoomBeside(slot.Key) {
		h.owner = fieldOf(keys.Variant{}.With(slot.Owner))[1:]
		h.ownersHash = s.conn.Beside(h.entry, "owner:"+h.owner)
	}
	return h
}

// ownersList is the sorted set of a key's owners' hashes.
func (s *Store) ownersList(key string) string { return s.conn.Beside(s.conn.Prefix+key, "owners") }

// hasRoomBeside reports whether other keys can be put in the Cluster slot of a key. A template spells no brace.
func hasRoomBeside(key string) bool { return key != "" && !strings.ContainsAny(key, "{}") }
