package scenario

import (
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestReading(t *testing.T) {
	everywhere(t, storingScenarios, hitScenarios, freshnessScenarios, fillScenarios)
}

var storingScenarios = []scenario{{
	name: "status says what is stored",
	routes: `route /default/:status
		route /chosen/:status {
			status 200
			status 404 410 ttl=30s
		}`,
	play: func(t *testing.T, s *stage) {
		for route, stored := range map[string]map[int]bool{
			"default": {200: true, 203: true, 204: true, 201: false, 301: false, 404: false, 500: false},
			"chosen":  {200: true, 404: true, 410: true, 204: false},
		} {
			for status, isStored := range stored {
				path := fmt.Sprintf("/%s/%d", route, status)
				s.backend.Handle(path, rig.Respond(status, nil))
				if isStored {
					s.Warm(t, path).WantStatus(t, status)
				} else {
					s.wantNeverStored(t, "detail=status", path)
				}
			}
		}
		wantTTL(t, s.Warm(t, "/chosen/404"), 30*time.Second)
		wantTTL(t, s.Warm(t, "/chosen/200"), 10*time.Minute)
	},
}, {
	name: "store_if tests the body",
	routes: `route /soft/:case {
			store_if code=OK state!=draft result !error
		}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("/soft/good", rig.Respond(http.StatusOK, `{"code":"OK","state":"live","result":[1]}`))
		s.Warm(t, "/soft/good")
		for _, body := range []string{
			`{"code":"FAILED","result":1}`, `{"code":"OK","state":"draft","result":1}`, `{"code":"OK"}`,
			`{"code":"OK","result":1,"error":"x"}`, `{"code":"OK","result":1`, `<html>`,
		} {
			s.backend.Handle("/soft/bad", rig.Respond(http.StatusOK, body))
			s.Get(t, "/soft/bad").Want(t, "fwd=uri-miss", "!stored", "detail").WantBody(t, body)
		}
	},
}, {
	name: "some headers prevent storing unless forced",
	routes: `route /plain/:case
		route /forced/:case {
			force set-cookie private no-store
		}`,
	play: func(t *testing.T, s *stage) {
		for reason, header := range map[string][]string{
			"no-store":   {"Cache-Control", "max-age=60, No-Store"},
			"private":    {"Cache-Control", "max-age=60", "Cache-Control", "private"},
			"set-cookie": {"Set-Cookie", "a=b"},
		} {
			s.backend.Handle("*", s.backend.EchoWith(header...))
			s.wantNeverStored(t, "detail="+reason, "/plain/"+reason)
			s.Warm(t, "/forced/"+reason)
		}
		s.backend.Handle("*", s.backend.EchoWith("Vary", "Accept, *"))
		s.wantNeverStored(t, "detail", "/forced/vary")
	},
}, {
	name:   "with a ttl neither side's Cache-Control decides freshness",
	routes: `route /decided`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", s.backend.EchoWith("Cache-Control", "no-cache, max-age=0", "Age", "9000"))
		s.Get(t, "/decided").Want(t, "stored")
		hit := s.Get(t, "/decided", "Cache-Control", "no-cache, max-age=0", "Pragma", "no-cache")
		wantTTL(t, hit.WantHeader(t, "Cache-Control", "no-cache, max-age=0"), 10*time.Minute)
	},
}}

// wantTTL checks that a hit's age and the time it has left make up the TTL.
func wantTTL(t *testing.T, hit *rig.Reply, want time.Duration) {
	t.Helper()
	left, _ := strconv.Atoi(hit.Want(t, "hit", "ttl").CacheStatus()["ttl"])
	age, err := strconv.Atoi(hit.Header.Get("Age"))
	sum := time.Duration(age+left) * time.Second
	if err != nil || (want-sum).Abs() > time.Second {
		t.Errorf("%s\n\twith Age %q, want a TTL of %s", hit, hit.Header.Get("Age"), want)
	}
}

var hitScenarios = []scenario{{
	name: "a hit replays the headers that describe the content",
	site: `header X-Outer {query.who}`,
	routes: `ignore query who
		strip X-Worker
		route /headers {
			strip X-Shard
		}`,
	play: func(t *testing.T, s *stage) {
		stripped := []string{
			"X-Request-Id",
			"Traceparent",
			"Server-Timing",
			"X-Ratelimit-Remaining",
			"Ratelimit",
			"X-Worker",
			"X-Shard",
		}
		header := []string{"Link", "</a>", "Link", "</b>"}
		for _, name := range stripped {
			header = append(header, name, "1")
		}
		s.backend.Handle("*", s.backend.EchoWith(header...))
		miss := s.Get(t, "/headers?who=first").WantHeader(t, "X-Outer", "first")
		hit := s.peer.Get(t, "/headers?who=second").Want(t, "hit").
			WantHeader(t, "X-Outer", "second").
			WantHeader(t, "Link", "</a>, </b>")
		for _, name := range stripped {
			miss.WantHeader(t, name, "1")
			hit.WantHeader(t, name, "")
		}
	},
}, {
	name:   "hits answer conditions and ranges",
	routes: `route /file/:name`,
	play: func(t *testing.T, s *stage) {
		const modified = "Mon, 05 Jan 2026 10:00:00 GMT"
		s.backend.Handle("/file/bare", rig.Respond(http.StatusOK, "0123456789"))
		s.backend.Handle("/file/tagged", rig.Respond(http.StatusOK, "abc", "ETag", `"v1"`, "Last-Modified", modified))
		made := s.Warm(t, "/file/bare").Header.Get("ETag")
		s.peer.Get(t, "/file/bare", "If-None-Match", made).Want(t, "hit").WantStatus(t, http.StatusNotModified)
		s.Get(t, "/file/bare", "If-None-Match", `"other"`).WantBody(t, "0123456789")
		s.Get(t, "/file/bare", "Range", "bytes=2-4").Want(t, "hit").
			WantStatus(t, http.StatusPartialContent).WantBody(t, "234")
		s.Warm(t, "/file/tagged").WantHeader(t, "ETag", `"v1"`)
		s.Get(t, "/file/tagged", "If-Modified-Since", modified).WantStatus(t, http.StatusNotModified)
	},
}, {
	name: "browser_cache ends a browser's copy with ours",
	routes: `route /browser {
			browser_cache public
			ttl 90s
		}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("*", s.backend.EchoWith("Cache-Control", "no-cache"))
		s.Get(t, "/browser").WantHeader(t, "Cache-Control", "public, max-age=90")
		wantTTL(t, s.Get(t, "/browser").WantHeader(t, "Cache-Control", "public, max-age=90"), 90*time.Second)
		s.Get(t, "/browser", "Cookie", "u=a").WantHeader(t, "Cache-Control", "no-cache")
		s.backend.Handle("*", rig.Respond(http.StatusInternalServerError, nil))
		s.Get(t, "/browser?failing").WantHeader(t, "Cache-Control", "")
	},
}}

// peakWindow is a daily window, in hours from now, on Tokyo's clocks.
func peakWindow(from, to time.Duration) string {
	now := time.Now().In(time.FixedZone("JST", 9*60*60))
	return "daily " + now.Add(from*time.Hour).Format("15:04") + "-" + now.Add(to*time.Hour).Format("15:04")
}

var freshnessScenarios = []scenario{{
	name: "the first peak in force sets the TTL",
	routes: `timezone Asia/Tokyo
		route /peak {
			peak ` + peakWindow(2, 3) + ` 20s
			peak ` + peakWindow(-1, 22) + ` 40s
			peak ` + peakWindow(-1, 1) + ` 50s
		}
		route /calm {
			peak ` + peakWindow(2, 3) + ` 20s
		}`,
	play: func(t *testing.T, s *stage) {
		wantTTL(t, s.Warm(t, "/peak"), 40*time.Second)
		wantTTL(t, s.Warm(t, "/calm"), 10*time.Minute)
	},
}, {
	name: "past its TTL an entry is fetched again, revalidated, or covers a failure",
	ttl:  "1s",
	routes: `route /expires
		route /kept/:case {
			stale_if_error 10m
			store_if v
		}
		route /brief {
			stale_if_error 100ms
		}`,
	play: func(t *testing.T, s *stage) {
		s.backend.Handle("/kept/tagged", s.backend.EchoWith("ETag", `"v1"`))
		for _, path := range []string{"/expires", "/brief", "/kept/changed", "/kept/tagged", "/kept/failing"} {
			s.Get(t, path).Want(t, "stored")
		}
		s.backend.Version.Store(2)
		outlive(1100 * time.Millisecond)

		s.Get(t, "/expires").Want(t, "stored").WantVersion(t, 2)
		s.Get(t, "/kept/changed").Want(t, "fwd=stale", "stored").WantVersion(t, 2)

		s.backend.Handle("/kept/tagged", rig.Respond(http.StatusNotModified, nil, "ETag", `"v1"`))
		s.Get(t, "/kept/tagged").Want(t, "fwd=stale").WantStatus(t, http.StatusOK).WantVersion(t, 1)
		if got := s.backend.Received("GET /kept/tagged")[1].Header.Get("If-None-Match"); got != `"v1"` {
			t.Errorf("revalidated with If-None-Match %q", got)
		}
		if got := s.backend.Received("GET /kept/changed")[1].Header.Get("If-None-Match"); got != "" {
			t.Errorf("the backend got %s, an ETag that it never sent", got)
		}

		unavailable := rig.Respond(http.StatusServiceUnavailable, nil)
		for _, failure := range []http.HandlerFunc{
			hangUp,
			cutShort,
			rig.Respond(http.StatusOK, `{"error":1}`),
			unavailable,
		} {
			s.backend.Handle("*", failure)
			s.peer.Get(t, "/kept/failing").Want(t, "fwd=stale", "detail=served-stale").
				WantStatus(t, http.StatusOK).WantVersion(t, 1)
		}
		s.Get(t, "/kept/failing").Want(t, "fwd-status=503")
		s.Get(t, "/brief").WantStatus(t, http.StatusServiceUnavailable)
		s.backend.Handle("*", rig.Respond(http.StatusNotFound, nil))
		s.Get(t, "/kept/failing").WantStatus(t, http.StatusNotFound)
	},
}}

func TestAHealthCheckBypassesUnderAnotherPath(t *testing.T) {
	t.Parallel()
	for _, paths := range []string{"", "paths original"} {
		backend := rig.StartBackend(t)
		node := rig.StartNode(t, rig.Site{Before: `rewrite /up /index.php
			rewrite /alive /api/health
			redis_cache {
				ttl 1h
				` + paths + `
			}
			reverse_proxy ` + backend.Addr})
		node.Get(t, "/up").Want(t, "detail=health")
		node.Get(t, "/alive").Want(t, "detail=health")
		node.Warm(t, "/news")
	}
}
