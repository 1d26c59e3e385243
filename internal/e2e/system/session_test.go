package system

import (
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var sessionSite = rig.Site{
	Options: "events list list",
	Directive: sessionBlock(
		"index members:{session.classId}",
		"destroy_on DELETE /classes/:classId",
		"destroy_on event ClassDeleted classId={event.id}",
		"destroy_on event ClassClosed",
		"destroy_on DELETE /class classId={session.classId}",
	) + `
		ttl 1h
		scope shared
		route /plan {
			key plan:{session.classId}
			purge_on POST /plan/edit classId={session.classId}
		}
		route /inside {
			key inside:{gate.member.path}
		}
		gate member /inside {
			check /internal/classes/{classId}
			key member:{session.classId}
			ttl 1h
		}`,
}

func inClass(id int) string { return fmt.Sprintf(`{"cookie":{"path":"/"},"classId":%d}`, id) }

func (s *system) members(t *testing.T, class int) []string {
	t.Helper()
	members, err := s.redis.SMembers(t.Context(), fmt.Sprint("members:", class)).Result()
	rig.Must(t, err)
	return slices.Sorted(slices.Values(members))
}

func (s *system) awaitMembers(t *testing.T, class int, want ...string) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("class %d has the members %v", class, want), func() bool {
		return slices.Equal(s.members(t, class), want)
	})
}

// join logs a session in and shows it to node a.
func (s *system) join(t *testing.T, id string, class int) []string {
	t.Helper()
	header := s.login(t, id, inClass(class))
	s.a.Warm(t, "/plan", header...)
	rig.Eventually(t, id+" is in its index", func() bool { return slices.Contains(s.members(t, class), id) })
	return header
}

func TestSessions(t *testing.T) {
	t.Parallel()
	onFleets(t, sessionSite, func(t *testing.T, s *system) {
		s.run(t, "a class shares its entry", (*system).classSharesItsEntry)
		s.run(t, "a bad cookie is no session", (*system).badCookieIsNoSession)
		s.run(t, "a deleted or expired record is no session", (*system).endedSessionIsNoSession)
		s.run(t, "a corrupt record opens nothing", (*system).corruptRecordOpensNothing)
		s.run(t, "a repeated cookie is ambiguous", (*system).repeatedCookieIsAmbiguous)
		s.run(t, "a stranger's write purges nothing", (*system).strangerPurgesNothing)
		s.run(t, "rules see the session as it was before the write", (*system).rulesSeeTheEarlierSession)
		s.run(t, "a fill is void if its session moved", (*system).movedSessionVoidsItsFill)
		s.run(t, "so is one keyed by a gate's answer", (*system).movedSessionVoidsAGatedFill)
		s.run(t, "a session rejoins an index that has lost it", (*system).sessionRejoins)
		s.run(t, "an issued session joins its index", (*system).issuedSessionJoins)
		s.run(t, "the index outlives its longest member", (*system).indexOutlivesItsMembers)
		s.run(t, "dead members are pruned", (*system).deadMembersArePruned)
		s.run(t, "a foreign value under an index's name is kept", (*system).foreignIndexIsKept)
		s.run(t, "destroy_on deletes one index", (*system).destroyDeletesOneIndex)
		s.run(t, "destroy_on is never generous", (*system).destroyIsNeverGenerous)
		s.run(t, "destroy_on event", (*system).destroyOnEvent)
	})
}

func (s *system) classSharesItsEntry(t *testing.T) {
	first := s.login(t, "a1", inClass(1))
	second := s.login(t, "a2", inClass(1))
	other := s.login(t, "a3", inClass(2))
	s.a.Get(t, "/plan", first...).Want(t, "stored")
	s.b.Get(t, "/plan", second...).Want(t, "hit")
	s.b.Get(t, "/plan", other...).Want(t, "stored")
	s.wantKeys(t, "cache:plan:1", "cache:plan:2")
	s.a.Send(t, http.MethodPost, "/plan/edit", nil, first...)
	s.b.Get(t, "/plan", second...).Want(t, "!hit")
	s.a.Get(t, "/plan", other...).Want(t, "hit")
}

func (s *system) wantNoSession(t *testing.T, header ...string) {
	t.Helper()
	s.a.Get(t, "/plan", header...).Want(t, "fwd=bypass", "detail=missing-param")
	s.a.Get(t, "/inside", header...).WantStatus(t, http.StatusUnauthorized)
}

func (s *system) badCookieIsNoSession(t *testing.T) {
	s.a.Get(t, "/inside", s.join(t, "good", 3)...).WantStatus(t, http.StatusOK)
	s.login(t, "other", inClass(3))
	s.login(t, "", inClass(3))
	valid := sign("good", secret)
	for name, header := range map[string][]string{
		"no cookie":           nil,
		"another secret":      cookie(sign("good", "wrong")),
		"empty secret":        cookie(sign("good", "")),
		"another's signature": cookie(strings.Replace(valid, "good", "other", 1)),
		"unsigned":            cookie("good"),
		"no signature":        cookie("s%3Agood"),
		"empty signature":     cookie("s%3Agood."),
		"cut signature":       cookie(valid[:len(valid)-4]),
		"padded signature":    cookie(valid + "%3D"),
		"no s: mark":          cookie(strings.TrimPrefix(valid, "s%3A")),
		"broken escape":       cookie(valid + "%zz"),
		"empty id":            cookie(sign("", secret)),
		"huge":                cookie(strings.Repeat("s", 8000)),
		"unknown id":          cookie(sign("nobody", secret)),
		"name in upper case":  {"Cookie", "SID=" + valid},
	} {
		t.Run(name, func(t *testing.T) { s.wantNoSession(t, header...) })
	}

	// decodeURIComponent leaves a "+" alone, and clients may send the value unescaped.
	for i := 0; ; i++ {
		id := fmt.Sprint("plus.", i)
		if plain, _ := url.QueryUnescape(sign(id, secret)); strings.Contains(plain, "+") {
			s.login(t, id, inClass(3))
			s.a.Get(t, "/plan", "Cookie", "theme=dark; sid="+plain).Want(t, "hit")
			break
		}
	}
}

func (s *system) endedSessionIsNoSession(t *testing.T) {
	deleted := s.join(t, "deleted", 4)
	s.do(t, "DEL", "sess:deleted")
	s.a.AwaitStatus(t, http.StatusUnauthorized, "/inside", deleted...)
	s.wantNoSession(t, deleted...)

	expired := s.join(t, "expired", 4)
	s.do(t, "PEXPIRE", "sess:expired", 50)
	s.a.AwaitStatus(t, http.StatusUnauthorized, "/inside", expired...)
}

func (s *system) corruptRecordOpensNothing(t *testing.T) {
	s.a.Get(t, "/inside", s.join(t, "sound", 5)...).WantStatus(t, http.StatusOK)
	s.do(t, "HSET", "sess:hash", "classId", 5)
	headers := [][]string{cookie(sign("hash", secret))}
	for i, record := range []string{`{"classId":5`, `{"classId":5}}`, "\xff\x00", `{"classId":5,"classId":6}`} {
		headers = append(headers, s.login(t, fmt.Sprint("corrupt", i), record))
	}
	for _, header := range headers {
		s.a.Get(t, "/plan", header...).Want(t, "fwd=bypass").WantStatus(t, http.StatusOK)
		wantRefused(t, s.a.Get(t, "/inside", header...))
	}
	s.a.Get(t, "/inside", headers[1]...).WantStatus(t, http.StatusServiceUnavailable)
	// One bad record is no outage.
	s.a.Get(t, "/plan", cookie(sign("sound", secret))...).Want(t, "hit")
}

func (s *system) repeatedCookieIsAmbiguous(t *testing.T) {
	first := s.join(t, "twin1", 6)
	second := s.join(t, "twin2", 7)
	for _, both := range [][]string{{"Cookie", first[1] + "; " + second[1]}, slices.Concat(first, second)} {
		s.a.Get(t, "/plan", both...).Want(t, "fwd=bypass")
		wantRefused(t, s.a.Get(t, "/inside", both...))
		// express-session takes the first, so that class may have changed.
		s.a.Warm(t, "/plan", first...)
		s.a.Send(t, http.MethodPost, "/plan/edit", nil, both...)
		s.b.Get(t, "/plan", first...).Want(t, "!hit")
	}
}

func (s *system) strangerPurgesNothing(t *testing.T) {
	member := s.join(t, "bystander", 8)
	for _, header := range [][]string{nil, cookie(sign("bystander", "wrong")), cookie(sign("nobody", secret))} {
		s.a.Send(t, http.MethodPost, "/plan/edit", nil, header...).WantStatus(t, http.StatusOK)
		s.b.Get(t, "/plan", member...).Want(t, "hit")
	}
}

func (s *system) rulesSeeTheEarlierSession(t *testing.T) {
	leaver := s.join(t, "leaver", 9)
	stayer := s.join(t, "stayer", 9)
	hold := s.backend.Hold("POST /plan/edit")
	write := s.a.Begin(http.MethodPost, "/plan/edit", nil, leaver...)
	hold.AwaitReached(t)
	s.do(t, "DEL", "sess:leaver")
	hold.Release()
	write.Reply(t)
	s.b.Get(t, "/plan", stayer...).Want(t, "!hit")
}

func (s *system) movedSessionVoidsItsFill(t *testing.T) {
	for class, change := range map[int][]any{10: {"SET", "sess:mover", inClass(12)}, 11: {"DEL", "sess:mover"}} {
		hold := s.backend.Hold("GET /plan")
		node := []*rig.Node{s.a, s.b}[class%2]
		slow := node.Begin(http.MethodGet, "/plan", nil, s.login(t, "mover", inClass(class))...)
		hold.AwaitReached(t)
		s.do(t, change...)
		hold.Release()
		slow.Reply(t).Want(t, "!stored")
		s.b.Get(t, "/plan", s.login(t, fmt.Sprint("left-behind", class), inClass(class))...).Want(t, "fwd=uri-miss")
	}
}

func (s *system) movedSessionVoidsAGatedFill(t *testing.T) {
	hold := s.backend.Hold("GET /inside")
	slow := s.a.Begin(http.MethodGet, "/inside", nil, s.login(t, "gated", inClass(17))...)
	hold.AwaitReached(t)
	s.login(t, "gated", inClass(18))
	hold.Release()
	slow.Reply(t).Want(t, "!stored")
}

func (s *system) sessionRejoins(t *testing.T) {
	member := s.join(t, "evicted", 19)
	for _, path := range []string{"/plan", "/on-no-route"} {
		s.do(t, "DEL", "members:19")
		s.a.Get(t, path, member...)
		s.awaitMembers(t, 19, "evicted")
	}
	s.do(t, "SET", "members:19", "no set")
	s.a.Get(t, "/plan", member...).Want(t, "hit")
}

func (s *system) issuedSessionJoins(t *testing.T) {
	s.backend.Handle("POST /login", func(w http.ResponseWriter, r *http.Request) {
		// Like express-session: the header and all but the last byte go out before the record is saved.
		w.Header().Set("Set-Cookie", "sid="+sign("issued", secret)+"; Path=/; HttpOnly")
		w.Header().Set("Content-Length", "2")
		fmt.Fprint(w, "{")
		w.(http.Flusher).Flush()
		s.redis.Set(r.Context(), "sess:issued", inClass(13), time.Hour)
		fmt.Fprint(w, "}")
	})
	s.a.Send(t, http.MethodPost, "/login", nil).WantBody(t, "{}")
	s.awaitMembers(t, 13, "issued")
}

func (s *system) indexOutlivesItsMembers(t *testing.T) {
	for _, member := range []struct {
		id  string
		ttl time.Duration
	}{{"hour", time.Hour}, {"month", 720 * time.Hour}, {"minute", time.Minute}} {
		rig.Must(t, s.redis.Set(t.Context(), "sess:"+member.id, inClass(14), member.ttl).Err())
		s.a.Get(t, "/plan", cookie(sign(member.id, secret))...)
	}
	s.awaitMembers(t, 14, "hour", "minute", "month")
	index := s.redis.TTL(t.Context(), "members:14").Val()
	longest := s.redis.TTL(t.Context(), "sess:month").Val()
	if index < longest {
		t.Errorf("the index has %s to live, a member %s", index, longest)
	}

	s.do(t, "SET", "sess:immortal", inClass(14))
	s.a.Get(t, "/plan", cookie(sign("immortal", secret))...)
	s.awaitMembers(t, 14, "hour", "immortal", "minute", "month")
	s.join(t, "late", 14)
	if ttl := s.redis.TTL(t.Context(), "members:14").Val(); ttl >= 0 {
		t.Errorf("the index has %s to live, though a member never expires", ttl)
	}
}

func (s *system) deadMembersArePruned(t *testing.T) {
	s.login(t, "added-by-backend", inClass(15))
	s.do(t, "SADD", "members:15", "added-by-backend")
	s.do(t, "EVAL", "for i = 1, 500 do redis.call('SADD', KEYS[1], i) end return 1", 1, "members:15")
	newcomer := s.join(t, "newcomer", 15)
	s.awaitMembers(t, 15, "added-by-backend", "newcomer")
	s.do(t, "DEL", "sess:added-by-backend")
	s.a.Get(t, "/plan", newcomer...)
	s.awaitMembers(t, 15, "newcomer")
}

func (s *system) foreignIndexIsKept(t *testing.T) {
	s.do(t, "SET", "members:16", "the backend's")
	header := s.login(t, "homeless", inClass(16))
	s.a.Warm(t, "/plan", header...)
	s.a.Send(t, http.MethodDelete, "/classes/16", nil, header...).WantStatus(t, http.StatusOK)
	if got := s.redis.Get(t.Context(), "members:16").Val(); got != "the backend's" {
		t.Errorf("the backend's value became %q", got)
	}
}

func (s *system) destroyDeletesOneIndex(t *testing.T) {
	admin := s.join(t, "admin", 20)
	pupil := s.join(t, "pupil", 20)
	neighbour := s.join(t, "neighbour", 21)
	s.b.Warm(t, "/plan", pupil...)
	s.join(t, "moved", 20)
	s.login(t, "moved", inClass(21))
	s.login(t, "unseen", inClass(20))
	s.login(t, "classless", `{}`)
	s.do(t, "SADD", "members:20", "unseen", "moved", "classless")

	s.a.Send(t, http.MethodDelete, "/classes/20", nil, admin...).WantStatus(t, http.StatusOK)
	s.b.Get(t, "/inside", pupil...).WantStatus(t, http.StatusUnauthorized)
	s.a.Get(t, "/inside", admin...).WantStatus(t, http.StatusUnauthorized)
	s.wantNoKeys(t, "sess:admin", "sess:pupil", "sess:unseen", "sess:classless", "members:20")
	s.wantKeys(t, "sess:moved", "sess:neighbour", "members:21")
	s.b.Get(t, "/inside", neighbour...).WantStatus(t, http.StatusOK)
}

func (s *system) destroyIsNeverGenerous(t *testing.T) {
	member := s.join(t, "survivor", 22)
	for _, path := range []string{
		"/Classes/22",
		"/classes//22",
		"/classes/22/",
		"/x/../classes/22",
		"/classes%2F22",
		"/classes/",
		"/classes/*",
	} {
		s.a.Send(t, http.MethodDelete, path, nil, member...)
	}
	for _, header := range [][]string{
		nil, cookie(sign("survivor", "wrong")), cookie(sign("nobody", secret)),
		slices.Concat(member, []string{"X-HTTP-Method-Override", "GET"}),
	} {
		s.a.Send(t, http.MethodDelete, "/classes/22", nil, header...)
	}
	overridden := slices.Concat(member, []string{"X-HTTP-Method-Override", "DELETE"})
	s.a.Send(t, http.MethodPost, "/classes/22", nil, overridden...)
	for _, status := range []int{http.StatusFound, http.StatusForbidden, http.StatusInternalServerError} {
		s.backend.Handle("DELETE /classes/22", rig.Respond(status, "{}"))
		s.a.Send(t, http.MethodDelete, "/classes/22", nil, member...).WantStatus(t, status)
	}
	s.wantKeys(t, "sess:survivor", "members:22")
}

func (s *system) destroyOnEvent(t *testing.T) {
	s.join(t, "doomed", 23)
	s.join(t, "spared", 24)
	s.emit(t, "list", event{"type": "ClassDeleted"})
	s.emit(t, "list", event{"type": "ClassDeleted", "id": "*"})
	s.emit(t, "list", event{"type": "ClassDeleted", "id": 23})
	rig.Eventually(t, "the class is gone", func() bool { return len(s.existing(t, "sess:doomed", "members:23")) == 0 })
	s.wantKeys(t, "sess:spared", "members:24")

	s.emit(t, "list", event{"type": "ClassClosed", "classId": 24})
	rig.Eventually(t, "the member of the param's name binds it", func() bool {
		return len(s.existing(t, "sess:spared", "members:24")) == 0
	})
}

func TestAnUnreadableSessionIsUnknown(t *testing.T) {
	t.Parallel()
	s := startBehindLink(t, sessionSite)
	writer := s.join(t, "writer", 1)
	other := s.join(t, "other", 2)
	s.link.Cut()
	s.a.AwaitStatus(t, http.StatusServiceUnavailable, "/inside", writer...)
	s.a.Get(t, "/plan", writer...).Want(t, "fwd=bypass").WantStatus(t, http.StatusOK)
	// A signature needs no Redis.
	s.a.Get(t, "/inside", cookie(sign("writer", "wrong"))...).WantStatus(t, http.StatusUnauthorized)
	s.a.Get(t, "/inside").WantStatus(t, http.StatusUnauthorized)

	s.backend.Version.Add(1)
	s.a.Send(t, http.MethodPost, "/plan/edit", nil, writer...).WantStatus(t, http.StatusOK)
	s.link.Restore()
	s.a.Warm(t, "/plan", writer...).WantVersion(t, 2)
	s.a.Warm(t, "/plan", other...).WantVersion(t, 2)
}

func TestDestroyIsOwedWhileRedisIsAway(t *testing.T) {
	t.Parallel()
	s := startBehindLink(t, sessionSite)
	admins := map[int][]string{}
	for class := 1; class <= 6; class++ {
		admins[class] = s.join(t, fmt.Sprint("admin", class), class)
	}
	s.sendAndLoseRedis(t, http.MethodDelete, "/classes/1", admins[1]...)
	// From here on the session is unknown, and is judged once it can be read.
	s.a.Send(t, http.MethodDelete, "/classes/4", nil, cookie(sign("nobody", secret))...)
	s.a.Send(t, http.MethodDelete, "/class", nil, admins[5]...)
	s.login(t, "admin5", inClass(6))
	s.a.Send(t, http.MethodDelete, "/classes/2", nil, admins[4]...)
	s.a.Send(t, http.MethodDelete, "/class", nil, admins[3]...)
	s.wantKeys(t, "sess:admin1")
	s.link.Restore()
	rig.Eventually(t, "three classes are gone", func() bool {
		left := s.existing(t, "sess:admin1", "sess:admin2", "sess:admin3", "members:1", "members:2", "members:3")
		return len(left) == 0
	})
	s.wantKeys(t, "sess:admin4", "sess:admin5", "sess:admin6")
	if !strings.Contains(s.a.Log(), "dropped a job") {
		t.Error("the destruction by a session that moved was dropped in silence")
	}
}

// sendAndLoseRedis cuts the link while the backend works on a write.
func (s *system) sendAndLoseRedis(t *testing.T, method, path string, header ...string) {
	t.Helper()
	hold := s.backend.Hold(method + " " + path)
	write := s.a.Begin(method, path, nil, header...)
	hold.AwaitReached(t)
	s.link.Cut()
	hold.Release()
	write.Reply(t).WantStatus(t, http.StatusOK)
}
