package operate

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestAdminPurgesAreFinalOnEveryNode(t *testing.T) {
	t.Parallel()
	s := start(t, 2, routes)
	for _, c := range []struct {
		call, body string
		want       []string
	}{
		{"purge", `{"keys":["item:1"]}`, []string{"/items/1"}},
		{"purge", `{"keys":["cache:item:2"]}`, []string{"/items/2"}},
		{"purge", `{"keys":["item:1"],"soft":true}`, []string{"/items/1"}},
		{"purge", `{"groups":["shelf:2"]}`, []string{"/items/2"}},
		{"purge", `{"routes":["item"]}`, []string{"/items/1", "/items/2"}},
		{"purge", `{"all":true}`, []string{"/items/1", "/items/2", "/other"}},
		{"events", `{"type":"ItemChanged","id":2}`, []string{"/items/2"}},
		{"events", `{"type":"Unheard"}`, nil},
	} {
		t.Run(c.body, func(t *testing.T) {
			s.wantPurged(t, func() {
				s.first.Admin.Send(t, http.MethodPost, "/redis-cache/"+c.call, c.body).WantStatus(t, http.StatusOK)
			}, c.want...)
		})
	}
}

func TestAdminPurgeVoidsASlowFill(t *testing.T) {
	t.Parallel()
	s := start(t, 2, routes)
	for _, body := range []string{
		`{"keys":["item:1"]}`,
		`{"groups":["shelf:1"]}`,
		`{"routes":["item"]}`,
		`{"all":true}`,
	} {
		s.first.Send(t, http.MethodPut, "/items/1", nil)
		hold := s.backend.Hold("GET /items/1")
		slow := s.last.Begin(http.MethodGet, "/items/1", nil)
		hold.AwaitReached(t)
		version := s.backend.Version.Add(1)
		s.first.Admin.Send(t, http.MethodPost, "/redis-cache/purge", body).WantStatus(t, http.StatusOK)
		hold.Release()
		slow.Reply(t).Want(t, "detail=purged")
		s.last.Get(t, "/items/1").WantVersion(t, version)
	}
}

func TestAdminLeavesOtherKeysAloneWithoutAPrefix(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	server.Do(t, "SET", "sess:1", "kept")
	server.Do(t, "HSET", "user:1", "name", "kept")
	node := rig.StartNode(t, rig.Site{Options: `prefix ""`, Directive: routes}.Using(t, server))
	node.Warm(t, "/items/1")
	node.Admin.Send(t, http.MethodPost, "/redis-cache/purge", `{"keys":["sess:1","user:1","*"],"all":true}`).
		WantStatus(t, http.StatusOK)
	if left := server.Do(t, "EXISTS", "sess:1", "user:1").Val(); left != int64(2) {
		t.Errorf("%v of 2 foreign keys are left", left)
	}
	node.Admin.Get(t, "/redis-cache/entry?key=sess:1").WantStatus(t, http.StatusConflict)
}

func TestAdminRefusesBadCallsByName(t *testing.T) {
	t.Parallel()
	s := start(t, 1, routes)
	s.wantPurged(t, func() {
		for _, c := range []struct{ call, body, cause string }{
			{"purge", ``, "not one JSON object"},
			{"purge", `{"all":true`, "not one JSON object"},
			{"purge", `{"all":true} {}`, "not one JSON object"},
			{"purge", `["item:1"]`, "not one JSON object"},
			{"purge", `{"soft":true}`, "nothing to purge"},
			{"purge", `{"kyes":["item:1"]}`, `"kyes"`},
			{"purge", `{"keys":"item:1"}`, `"keys" has the wrong type`},
			{"purge", `{"all":"yes"}`, `"all" has the wrong type`},
			{"purge", `{"keys":["item:1"],"Keys":["item:2"]}`, "given twice"},
			{"purge", `{"keys":["item:1",null]}`, "empty or null"},
			{"purge", `{"keys":["item:{id}"]}`, "brace"},
			{"purge", `{"keys":["item:1"],"routes":["itme"]}`, `"itme": use one of item, other`},
			{"purge", `{"keys":["item:1"` + strings.Repeat(`,"k"`, 10_000) + `]}`, "too many"},
			{"purge", `{"keys":["` + strings.Repeat("k", 1<<20) + `"]}`, "too large"},
			{"events", `[]`, "not a JSON object"},
			{"events", `{"id":1}`, `"type"`},
		} {
			reply := s.first.Admin.Send(t, http.MethodPost, "/redis-cache/"+c.call, c.body).
				WantStatus(t, http.StatusBadRequest)
			rig.WantText(t, reply.JSON("error").Str, c.cause)
		}
	})
	s.first.Admin.Get(t, "/redis-cache/purge").WantStatus(t, http.StatusMethodNotAllowed).WantHeader(t, "Allow", "POST")
	s.first.Admin.Get(t, "/redis-cache/entry").WantStatus(t, http.StatusBadRequest)
	s.first.Admin.Get(t, "/redis-cache/nothing").WantStatus(t, http.StatusNotFound)
	s.first.Get(t, "/redis-cache/status").WantJSON(t, "path", "/redis-cache/status") // the public port is the backend's
}

func TestAdminShowsTheCache(t *testing.T) {
	t.Parallel()
	s := start(t, 1, routes)
	for _, target := range []string{"/items/1", "/items/1", "/items/1", "/items/1?v=2"} {
		s.first.Get(t, target)
	}
	s.first.Admin.Get(t, "/redis-cache/status").WantJSON(t, "state", "ok").WantJSON(t, "prefix", "cache:").
		WantJSON(t, "routes.0.ttl", "10m").
		WantJSON(t, "routes.0.requests.hit", "2").
		WantJSON(t, "routes.0.requests.miss", "2")
	s.first.Admin.Get(t, "/redis-cache/routes").
		WantJSON(t, "0.key", "item:{id}").
		WantJSON(t, "0.triggers.0.on", "event ItemChanged")
	s.first.Admin.Get(t, "/redis-cache/entry?key=item:1").
		WantJSON(t, "variants.#", "2").
		WantJSON(t, "variants.0.status", "200")
	s.first.Admin.Get(t, "/redis-cache/entry?key=item:2").WantStatus(t, http.StatusNotFound)
}

func TestStatusMeasuresTheTimeBetweenChanges(t *testing.T) {
	t.Parallel()
	s := start(t, 1, routes)
	for range 4 {
		s.first.Send(t, http.MethodPut, "/items/1", nil)
		s.first.Get(t, "/items/1").Want(t, "stored")
	}
	status := s.first.Admin.Get(t, "/redis-cache/status").
		WantJSON(t, "routes.0.changes", "3").
		WantJSON(t, "routes.1.changes", "0")
	if status.JSON("routes.0.seconds_between_changes").Num <= 0 {
		t.Errorf("no time between changes in %s", status)
	}
}
