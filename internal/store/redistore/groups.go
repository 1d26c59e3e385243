package redistore

import (
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// sealGroups makes the seal of an entry whose groups were not known before the fetch. It reads their nonces first,
// and the group log second. A purge writes in the opposite order. So a purge during the fetch is either found in the
// log, or changes a nonce after it was read, and both keep the entry from being served.
func (s *Store) sealGroups(groups []string, began marking, member string, keep time.Duration) (seal, error) {
	sealed := began.seal()
	if len(groups) == 0 {
		return sealed, nil
	}
	joins := make([]*redisconn.Call, len(groups))
	for i, group := range groups {
		joins[i] = s.joinGroup(group, member, keep)
	}
	if err := s.sendInSteps(redisconn.List, joins); err != nil {
		return seal{}, err
	}
	for _, join := range joins {
		sealed.groups = append(sealed.groups, nonceOf(join))
	}

	logged, err := s.readLog(began.log, began.groupPlace)
	if err != nil {
		return seal{}, err
	}
	if logged.after > began.groupPlace || slices.ContainsFunc(groups, logged.has) {
		return seal{}, store.ErrPurged
	}
	sealed.groupPlace = logged.through
	return sealed, nil
}

// groupStanding compares an entry with the groups that its backend named. Each purge of a group is in the log, so
// it reads the marks of only those groups that the log has named since the entry was sealed.
func (s *Store) groupStanding(groups []string, sealed seal, now marking) (standing, error) {
	if len(groups) == 0 || now.groupPlace == sealed.groupPlace {
		return intact, nil
	}
	suspects, err := s.suspectGroups(groups, sealed.groupPlace, now)
	if err != nil {
		return void, err
	}
	worst := intact
	for step := range slices.Chunk(suspects, callsAtOnce) {
		calls := make([]*redisconn.Call, len(step))
		for i, suspect := range step {
			calls[i] = redisconn.Command("zscore", s.conn.Own(groups[suspect]), "")
		}
		if err := s.conn.Send(redisconn.Control(calls...)); err != nil {
			return void, err
		}
		for i, suspect := range step {
			score, _ := calls[i].Float64() // 0, which is no nonce, if the mark is gone
			worst = max(worst, sealed.groups[suspect].against(nonce(-score)))
		}
		if worst == void {
			break
		}
	}
	return worst, nil
}

// logGroups returns the calls that add the groups among a purge's marks to the log.
// They must run before those marks are changed.
func (s *Store) logGroups(marks []invalidate.Mark) (calls []*redisconn.Call) {
	var groups []string
	for _, mark := range marks {
		if mark.Kind == invalidate.OfGroup {
			groups = append(groups, mark.String())
		}
	}
	for step := range slices.Chunk(groups, callsAtOnce) {
		args := []any{maxLoggedGroups}
		for _, group := range step {
			args = append(args, group)
		}
		calls = append(calls, redisconn.Script(logGroupsScript, []string{s.conn.Own(rootMark)}, args...))
	}
	return calls
}
