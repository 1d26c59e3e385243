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

// generationOf takes the generation from the value of a hash's state field. It is empty if there is none.
func generationOf(state string) string {
	generation, _, found := strings.Cut(state, ":")
	if !found {
		return ""
	}
	return generation
}

// home names the hashes in which a slot's variants may be. The first owner of a key uses the key's own hash. Each
// further owner has a hash apart from it, which counts only while it has the same generation as the key's hash.
// So a DEL of the key voids the variants of all owners.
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

// hasRoomBeside reports whether other keys can be put in the Cluster slot of a key. That needs a name
// without braces, which each key from a template has.
func hasRoomBeside(key string) bool { return key != "" && !strings.ContainsAny(key, "{}") }
