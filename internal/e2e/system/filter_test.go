package system

import (
	"net/http"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var filterSite = rig.Site{Directive: `
	ttl 1h
	route /things/:name {
		key things:{name}
		filter {
			rows result.items
			fields fields
			where status kind
		}
	}
	route /lists/:list {
		personal {
			account {header.X-Account}
			owner by
			sort -pinned due id
		}
		filter {
			fields fields
			where pinned
		}
	}`}

const (
	thing1 = `{"id":9007199254740993,"status":"open","kind":1,"note":"<é\u00e9>"}`
	thing2 = `{"id":2,"status":"shut","kind":1,"more":{"status":"open"}}`
	thing3 = `{"id":3,"status":"open","kind":true}`
)

func envelope(items string) string {
	return `{"z": 1.50, "result":{"items":` + items + `,"count":3},"a":"\u003c"}`
}

func TestFilter(t *testing.T) {
	t.Parallel()
	onFleets(t, filterSite, func(t *testing.T, s *system) {
		s.backend.Handle("GET /things/all",
			rig.Respond(http.StatusOK, envelope(array(thing1, thing2, thing3)), "ETag", `"whole"`))
		s.run(t, "one entry serves every cut", (*system).oneEntryServesEveryCut)
		s.run(t, "the ETag is that of the body sent", (*system).etagIsOfTheCutBody)
		s.run(t, "other shapes", (*system).filterOnOtherShapes)
		s.run(t, "a bypass is cut too", (*system).bypassIsCutToo)
		s.run(t, "after personal", (*system).filterAfterPersonal)
	})
}

func (s *system) oneEntryServesEveryCut(t *testing.T) {
	s.a.Get(t, "/things/all?status=shut&fields=id").Want(t, "stored").WantBody(t, envelope(`[{"id":2}]`))
	for query, want := range map[string]string{
		"":                        array(thing1, thing2, thing3),
		"status=&fields=":         array(thing1, thing2, thing3),
		"status=open":             array(thing1, thing3),
		"st%61tus=op%65n":         array(thing1, thing3),
		"status=open&kind=1":      array(thing1),
		"kind=true":               array(thing3),
		"status=OPEN":             `[]`,
		"status=*":                `[]`,
		"fields=id":               `[{"id":9007199254740993},{"id":2},{"id":3}]`,
		"fields=id,note,absent":   `[{"id":9007199254740993,"note":"<é\u00e9>"},{"id":2},{"id":3}]`,
		"fields=id,id&kind=true":  `[{"id":3}]`,
		"fields=*,%23,@this,%22}": `[{},{},{}]`,
	} {
		s.b.Get(t, "/things/all?"+query).Want(t, "hit").WantBody(t, envelope(want))
	}
	s.backend.WantCalls(t, "GET /things/all", 1)

	s.a.Get(t, "/things/all?status=shut&page=2&fields=id").Want(t, "stored")
	var queries []string
	for _, call := range s.backend.Received("GET /things/all") {
		queries = append(queries, call.URL.RawQuery)
	}
	rig.WantSame(t, "the backend's queries", queries, []string{"", "page=2"})
}

func (s *system) etagIsOfTheCutBody(t *testing.T) {
	const open = "/things/all?status=open"
	etag := s.a.Warm(t, open).Header.Get("ETag")
	s.b.Get(t, open, "If-None-Match", etag).WantStatus(t, http.StatusNotModified)
	s.b.Get(t, "/things/all?status=shut", "If-None-Match", etag).WantBody(t, envelope(array(thing2)))
	s.b.Get(t, open, "If-None-Match", `"whole"`).WantStatus(t, http.StatusOK)
	s.b.Get(t, open, "Range", "bytes=-40").WantStatus(t, http.StatusPartialContent)
}

func (s *system) filterOnOtherShapes(t *testing.T) {
	s.backend.Handle("/things/one", rig.Respond(http.StatusOK, envelope(thing3)))
	s.a.Warm(t, "/things/one?fields=id").WantBody(t, envelope(`{"id":3}`))

	for name, body := range map[string]string{
		"no-rows": `{"error":1}`,
		"scalar":  envelope("7"),
		"text":    "plain",
		"broken":  envelope("[" + thing1),
	} {
		s.backend.Handle("/things/"+name, rig.Respond(http.StatusOK, body))
		s.a.Get(t, "/things/"+name+"?fields=id&status=shut").WantBody(t, body)
		s.b.Get(t, "/things/"+name+"?fields=id&status=shut").WantBody(t, body)
	}
	s.backend.Handle("/things/error", rig.Respond(http.StatusNotFound, `{"error":1}`))
	s.a.Get(t, "/things/error?fields=id").WantStatus(t, http.StatusNotFound).WantBody(t, `{"error":1}`)
}

// The backend never sees the filter's names, so the answer must not depend on whether it was cached.
func (s *system) bypassIsCutToo(t *testing.T) {
	want := envelope(`[{"id":2}]`)
	s.a.Get(t, "/things/all?status=shut&fields=id", bearer("any")...).Want(t, "fwd=bypass").WantBody(t, want)
	s.backend.Handle("/things/unstored",
		rig.Respond(http.StatusOK, envelope(array(thing1, thing2)), "Cache-Control", "no-store"))
	s.a.Get(t, "/things/unstored?status=shut&fields=id").Want(t, "!stored").WantBody(t, want)
}

func (s *system) filterAfterPersonal(t *testing.T) {
	s.serveViews("/lists/1", classViews)
	s.a.Get(t, "/lists/1?fields=id", viewer("7")...).WantBody(t, `[{"id":2},{"id":1},{"id":4}]`)
	s.b.Get(t, "/lists/1?pinned=true", viewer("7")...).Want(t, "hit").WantBody(t, array(owned7))
	s.b.Get(t, "/lists/1?fields=id").Want(t, "hit").WantBody(t, `[{"id":1},{"id":4}]`)
}
