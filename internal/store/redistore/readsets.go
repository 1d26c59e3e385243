package redistore

import (
	"maps"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// joinGroup is joinMark for an entry's group. The mark of a read set lists no hashes, and so its purge frees none:
// a sweep takes all the variants of a key, and each variant has read other rows.
func (s *Store) joinGroup(group, hash string, keep time.Duration) *redisconn.Call {
	if mark, _ := invalidate.ParseMark(group); mark.IsOfReadSet() {
		return s.readMark(group, keep)
	}
	return s.joinMark(group, hash, keep)
}

// withoutUnreadRows replaces the rows in a purge by their column, where Redis has no mark for that column.
//
// A changed row has a mark for each of its columns, and few of those columns are in any read set. Their values would
// cost a script each, and push all else out of the group log. Purging the wider mark is right in any case, so this
// check needs to be in no order with the fills. If it fails, the purge stays as it is.
func (s *Store) withoutUnreadRows(purge *invalidate.Purge) *invalidate.Purge {
	exists := map[string]*redisconn.Call{}
	for _, mark := range purge.Marks {
		if column, found := mark.Wider(); found && exists[column] == nil {
			exists[column] = redisconn.Command("exists", s.conn.Own(invalidate.GroupMark(column).String()))
		}
	}
	if len(exists) == 0 || s.sendInSteps(redisconn.Purge, slices.Collect(maps.Values(exists))) != nil {
		return purge
	}
	return purge.Widened(func(column string) bool { return exists[column].Val() == int64(0) })
}
