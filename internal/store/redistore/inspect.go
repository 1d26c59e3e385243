package redistore

import (
	"fmt"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// Inspect implements store.Store. It shows what Redis holds, which may include
// variants that a wide purge has voided and not yet freed.
func (s *Store) Inspect(key string) (store.Contents, error) {
	contents, generation, err := s.inspectHash(s.conn.Prefix + key)
	if err != nil || generation == "" || !hasRoomBeside(key) {
		return contents, err
	}
	count := redisconn.Command("zcard", s.ownersList(key))
	latest := redisconn.Command("zrange", s.ownersList(key), 0, store.ListedOwners-2, "rev") // the key's hash has one
	if err := s.conn.Send(redisconn.Control(count, latest)); err != nil {
		return store.Contents{}, fmt.Errorf("reading the key's owners: %w", err)
	}
	owners, _ := count.Int()
	hashes, _ := latest.StringSlice()
	contents.UnlistedOwners = max(owners-len(hashes), 0)
	for _, hash := range hashes {
		owned, ownersGeneration, err := s.inspectHash(s.conn.Prefix + hash)
		if err != nil {
			return store.Contents{}, err
		}
		if ownersGeneration == generation {
			contents.Entries = append(contents.Entries, owned.Entries...)
		}
	}
	return contents, nil
}

func (s *Store) inspectHash(hash string) (contents store.Contents, generation string, _ error) {
	all := redisconn.Command("hgetall", hash)
	err := s.conn.Send(redisconn.Control(all))
	if redis.HasErrorPrefix(err, "WRONGTYPE") {
		return contents, "", store.ErrForeign
	}
	if err != nil {
		return contents, "", fmt.Errorf("reading the key: %w", err)
	}
	pairs, _ := all.StringSlice()
	now := time.Now()
	for i := 0; i+1 < len(pairs); i += 2 {
		switch field := pairs[i]; {
		case !strings.HasPrefix(field, "~"):
			return store.Contents{}, "", store.ErrForeign
		case field == stateField:
			generation = generationOf(pairs[i+1])
		case strings.HasPrefix(field, "~~"):
			contents.Fills++
		default:
			if entry, _, err := decode([]byte(pairs[i+1])); err == nil {
				age := s.Clock(now).Sub(time.UnixMilli(int64(entry.Stamp)))
				entry.Stored = now.Add(-age)
				contents.Entries = append(contents.Entries, entry)
			}
		}
	}
	return contents, generation, nil
}
