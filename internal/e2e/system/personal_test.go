package system

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// The header X-Account stands for an identity that Caddy has checked.
var personalSite = rig.Site{Directive: `
	ttl 1h
	route /lists/:list {
		key list:{list}
		personal {
			account {header.X-Account}
			owner by
			sort -pinned due id
		}
		purge_on POST /lists/:list/rows account={body.by}
	}
	route /pages/:page {
		key page:{page}
		personal {
			account {header.X-Account}
			owner by
			sort id
			rows data.items
		}
	}`}

func viewer(account string) []string { return []string{"X-Account", account} }

func array(rows ...string) string { return "[" + strings.Join(rows, ",") + "]" }

// serveViews answers each account with its own body.
func (s *system) serveViews(path string, views map[string]string) {
	s.backend.Handle("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		account := r.Header.Get("X-Account")
		rig.Respond(http.StatusOK, views[account], "X-Made-For", "<"+account+">", "ETag", `"the-backend's"`)(w, r)
	})
}

const (
	shared1 = `{"id":1,"by":null,"pinned":false,"due":5}`
	owned7  = `{"id":2,"by":7,"pinned":true,"due":9}`
	owned8  = `{"id":3,"by":"8","pinned":false,"due":6}`
	shared2 = `{"id":4,"by":null,"pinned":false,"due":7}`
)

var classViews = map[string]string{
	"":  array(shared1, shared2),
	"7": array(owned7, shared1, shared2),
	"8": array(shared1, owned8, shared2),
	"9": array(shared1, shared2),
}

// warmViews caches the views of classViews, and shows that both nodes serve them.
func (s *system) warmViews(t *testing.T, path string) {
	t.Helper()
	s.serveViews(path, classViews)
	for _, account := range []string{"7", "8", "9", ""} {
		s.a.Get(t, path, viewer(account)...).WantBody(t, classViews[account])
		s.b.Get(t, path, viewer(account)...).WantBody(t, classViews[account]).Want(t, "hit")
	}
}

func TestPersonal(t *testing.T) {
	t.Parallel()
	onFleets(t, personalSite, func(t *testing.T, s *system) {
		s.run(t, "a fill splits and a hit merges", (*system).fillSplitsAndHitMerges)
		s.run(t, "a rule purges one part or all", (*system).rulePurgesParts)
		s.run(t, "order", (*system).mergeKeepsTheOrder)
		s.run(t, "unexpected rows are not stored", (*system).unexpectedRowsAreNotStored)
		s.run(t, "the envelope and headers stay with their viewer", (*system).envelopeStaysWithItsViewer)
		s.run(t, "the ETag is that of the body sent", (*system).etagIsOfTheMergedBody)
		s.run(t, "a purge of either part voids a slow fill", (*system).purgeVoidsAPersonalFill)
		s.run(t, "waiters never get the leader's rows", (*system).waitersGetTheirOwnRows)
		s.run(t, "a backend's DEL purges a part", (*system).delPurgesAPart)
	})
}

func (s *system) fillSplitsAndHitMerges(t *testing.T) {
	s.warmViews(t, "/lists/split")
	s.backend.WantCalls(t, "GET /lists/split", 3)
	s.wantKeys(t, "cache:list:split", "cache:list:split:acc:7", "cache:list:split:acc:8", "cache:list:split:acc:9")
	if stored := fmt.Sprint(s.redis.HGetAll(t.Context(), "cache:list:split").Val()); strings.Contains(stored, owned7) {
		t.Errorf("the shared key holds a personal row: %q", stored)
	}
	s.a.Get(t, "/lists/split", "X-Account", "7", "Authorization", "implies scope shared").Want(t, "hit")
}

func (s *system) rulePurgesParts(t *testing.T) {
	for list, c := range map[string]struct {
		body string
		left []string
	}{
		"one":     {`{"by":7}`, []string{"", ":acc:8"}},
		"several": {`{"by":[7,"8"]}`, []string{""}},
		"null":    {`{"by":null}`, []string{":acc:7", ":acc:8"}},
		"none":    {`{}`, nil},
	} {
		t.Run(list, func(t *testing.T) {
			path := "/lists/" + list
			key := "cache:list:" + list
			s.warmViews(t, path)
			s.a.Send(t, http.MethodPost, path+"/rows", c.body)
			var left []string
			for _, kept := range s.existing(t, key, key+":acc:7", key+":acc:8") {
				left = append(left, strings.TrimPrefix(kept, key))
			}
			rig.WantSame(t, "parts left", left, c.left)
			s.b.Get(t, path, viewer("7")...).Want(t, "!hit").WantBody(t, classViews["7"])
			want := "!hit"
			if strings.Contains(fmt.Sprint(c.left), ":acc:8") {
				want = "hit"
			}
			s.b.Get(t, path, viewer("8")...).Want(t, want).WantBody(t, classViews["8"])
		})
	}
	s.b.Get(t, "/lists/split", viewer("8")...).Want(t, "hit")
}

func (s *system) mergeKeepsTheOrder(t *testing.T) {
	for name, ascending := range map[string][]string{
		"numbers":     {`-3`, `2`, `"9"`, `10`, `"10.5"`, `1e2`},
		"big-numbers": {`9007199254740992`, `9007199254740993`, `"9007199254740994"`, `"9007199254740995"`},
		"booleans":    {`false`, `true`},
		"text":        {`"apple"`, `"Äpple"`, `"Banana"`, `"cherry"`, `"\u00e9clair"`, `"Zoo"`},
		"dates":       {`"2025-01-31T09:00:00Z"`, `"2025-02-01T08:00:00Z"`, `"2025-10-01T00:00:00Z"`},
		"nulls":       {`1`, `2`, `null`},
	} {
		t.Run(name, func(t *testing.T) {
			var rows []string
			for i, due := range ascending {
				// Falling ids, so that the last sort member cannot do the work.
				by := []string{"null", "7"}[i%2]
				rows = append(rows, fmt.Sprintf(`{"id":%d,"by":%s,"pinned":false,"due":%s}`, -i, by, due))
			}
			s.serveViews("/lists/"+name, map[string]string{"7": array(rows...)})
			s.a.Get(t, "/lists/"+name, viewer("7")...).Want(t, "stored")
			s.b.Get(t, "/lists/"+name, viewer("7")...).Want(t, "hit").WantBody(t, array(rows...))
		})
	}
}

func (s *system) unexpectedRowsAreNotStored(t *testing.T) {
	for name, body := range map[string]string{
		"no-owner":       array(shared1, `{"id":5,"pinned":false,"due":8}`),
		"somebody-elses": array(shared1, owned8),
		"two-owners":     array(`{"id":5,"by":null,"by":7}`),
		"another-order":  array(shared1, owned7),
		"not-a-row":      array(shared1, `3`),
		"not-an-array":   shared1,
		"broken":         "[" + shared1,
		"empty":          "",
	} {
		t.Run(name, func(t *testing.T) {
			s.serveViews("/lists/"+name, map[string]string{"7": body, "": "[]"})
			s.a.Get(t, "/lists/"+name, viewer("7")...).Want(t, "!stored", "detail").WantBody(t, body)
			s.b.Get(t, "/lists/"+name).Want(t, "!hit").WantBody(t, "[]")
		})
	}
	s.serveViews("/lists/leaky", map[string]string{"": classViews["7"]})
	s.a.Get(t, "/lists/leaky").Want(t, "!stored")
}

func (s *system) envelopeStaysWithItsViewer(t *testing.T) {
	views := map[string]string{}
	for account, rows := range classViews {
		if account == "7" {
			rows = array(shared1, owned7, shared2)
		}
		views[account] = fmt.Sprintf(`{"hello":"<%s>","data":{"items":%s,"unread":%d}}`, account, rows, len(rows))
	}
	s.serveViews("/pages/1", views)
	for _, account := range []string{"7", "", "8"} {
		s.a.Get(t, "/pages/1", viewer(account)...).Want(t, "!hit").WantBody(t, views[account])
	}
	for account := range views {
		s.b.Warm(t, "/pages/1", viewer(account)...).
			WantBody(t, views[account]).
			WantHeader(t, "X-Made-For", "<"+account+">")
	}

	s.serveViews("/lists/headers", classViews)
	s.a.Warm(t, "/lists/headers", viewer("7")...).WantHeader(t, "X-Made-For", "<7>")
	s.a.Get(t, "/lists/headers").Want(t, "hit").
		WantHeader(t, "X-Made-For", "").
		WantHeader(t, "Content-Type", "application/json")
}

func (s *system) etagIsOfTheMergedBody(t *testing.T) {
	const path = "/lists/etag"
	s.serveViews(path, classViews)
	filled := s.a.Get(t, path, viewer("7")...).Header.Get("ETag")
	s.warmViews(t, path)
	s.b.Get(t, path, viewer("7")...).WantHeader(t, "ETag", filled)
	s.b.Get(t, path, "X-Account", "7", "If-None-Match", filled).WantStatus(t, http.StatusNotModified)
	s.b.Get(t, path, "X-Account", "8", "If-None-Match", filled).WantBody(t, classViews["8"])
	s.b.Get(t, path, "X-Account", "8", "Range", "bytes=40-60").WantBody(t, classViews["8"][40:61])
	s.b.Send(t, http.MethodHead, path, nil, viewer("8")...).
		WantHeader(t, "Content-Length", fmt.Sprint(len(classViews["8"])))

	// Another viewer refills the shared part, so account 7's body changes while its own part stays.
	s.serveViews(path, map[string]string{"8": array(shared1, owned8)})
	s.a.Send(t, http.MethodPost, path+"/rows", `{"by":null}`)
	s.a.Get(t, path, viewer("8")...)
	s.b.Get(t, path, "X-Account", "7", "If-None-Match", filled).Want(t, "hit").WantBody(t, array(owned7, shared1))
	s.b.Get(t, path, "X-Account", "7", "If-Modified-Since", "Fri, 01 Jan 2100 00:00:00 GMT").
		WantBody(t, array(owned7, shared1))
}

func (s *system) purgeVoidsAPersonalFill(t *testing.T) {
	for list, c := range map[string]struct{ write, after string }{
		"slow-own":    {`{"by":7}`, array(shared1, shared2)},
		"slow-shared": {`{"by":null}`, array(owned7, shared1)},
		"slow-all":    {`{}`, array(shared2)},
	} {
		path := "/lists/" + list
		s.serveViews(path, classViews)
		hold := s.backend.Hold("GET " + path)
		slow := s.a.Begin(http.MethodGet, path, nil, viewer("7")...)
		hold.AwaitReached(t)
		s.serveViews(path, map[string]string{"7": c.after})
		s.b.Send(t, http.MethodPost, path+"/rows", c.write)
		late := s.a.Begin(http.MethodGet, path, nil, viewer("7")...)
		hold.Release()
		slow.Reply(t)
		late.Reply(t).WantBody(t, c.after)
		s.b.Get(t, path, viewer("7")...).WantBody(t, c.after)
	}
}

func (s *system) waitersGetTheirOwnRows(t *testing.T) {
	const path = "/lists/crowd"
	s.serveViews(path, classViews)
	hold := s.backend.Hold("GET " + path)
	leader := s.a.Begin(http.MethodGet, path, nil, viewer("7")...)
	hold.AwaitReached(t)
	waiters := map[*rig.Pending]string{leader: "7"}
	for account := range classViews {
		for _, node := range []*rig.Node{s.a, s.a, s.b, s.b} {
			waiters[node.Begin(http.MethodGet, path, nil, viewer(account)...)] = account
		}
	}
	hold.Release()
	for waiter, account := range waiters {
		waiter.Reply(t).WantBody(t, classViews[account])
	}
}

func (s *system) delPurgesAPart(t *testing.T) {
	const path = "/lists/del"
	s.warmViews(t, path)
	for _, key := range []string{"cache:list:del:acc:7", "cache:list:del"} {
		s.b.WarmMemory(t, path, viewer("7")...)
		s.do(t, "DEL", key)
		s.b.GetUntil(t, "fwd=uri-miss", path, viewer("7")...).WantBody(t, classViews["7"])
		s.b.Get(t, path, viewer("8")...).Want(t, "hit")
	}
}

func TestPersonalServesStaleOnlyToItsOwner(t *testing.T) {
	t.Parallel()
	s := startOne(t, rig.Site{Directive: "stale_if_error 1h\n" + personalSite.Directive})
	s.b = s.a
	const path = "/lists/1"
	s.warmViews(t, path)
	s.backend.Handle("GET "+path, rig.Respond(http.StatusBadGateway, "{}"))
	s.backend.Handle("POST "+path+"/rows", rig.Respond(http.StatusInternalServerError, "{}"))
	s.a.Send(t, http.MethodPost, path+"/rows", `{"by":null}`)
	for account, view := range classViews {
		s.a.Get(t, path, viewer(account)...).Want(t, "detail=served-stale").WantBody(t, view)
	}
	s.a.Get(t, path, viewer("newcomer")...).WantStatus(t, http.StatusBadGateway)
}
