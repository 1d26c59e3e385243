package system

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// awaitRounds waits for that many whole rounds, which each begin by fetching their list.
func (s *system) awaitRounds(t *testing.T, list string, rounds int) {
	t.Helper()
	until := s.backend.Calls("GET "+list) + rounds + 1
	rig.Eventually(t, "further rounds", func() bool { return s.backend.Calls("GET "+list) >= until })
}

func TestPrefetchRunsOnceInTheFleet(t *testing.T) {
	t.Parallel()
	site := rig.Site{Before: "respond /internal/* 404", Directive: `
		route /plan {
			key plan:{query.school}
			ttl 1h
			purge_on POST /plan/edit
			prefetch {
				list /internal/schools data.schools
				request http://api.test/plan?school={item.login}
				header X-Token prefetcher
				every 1s
				batch 3
			}
		}`}
	onFleets(t, site, func(t *testing.T, s *system) {
		var mu sync.Mutex
		var busy, most int
		full := s.backend.NewBarrier()
		s.backend.Handle("/plan", func(w http.ResponseWriter, r *http.Request) {
			mu.Lock()
			busy++
			most = max(most, busy)
			if busy == 3 {
				full.Release()
			}
			mu.Unlock()
			full.Wait()
			mu.Lock()
			busy--
			mu.Unlock()
			s.backend.Echo(w, r)
		})
		items := []string{`{}`, `7`, `null`, `{"login":""}`, `{"login":"a&b=c d"}`}
		for i := range 20 {
			items = append(items, fmt.Sprintf(`{"login":"s%d"}`, i%8))
		}
		s.backend.Handle("/internal/schools", rig.Respond(http.StatusOK, `{"data":{"schools":`+array(items...)+`}}`))

		rig.Eventually(t, "a round", func() bool { return s.backend.Calls("GET /plan") >= 9 })
		s.awaitRounds(t, "/internal/schools", 1)
		s.a.Get(t, "/plan?school=s7").Want(t, "hit")
		s.b.Get(t, "/plan?school=a%26b%3Dc+d").Want(t, "hit")
		s.backend.WantCalls(t, "GET /plan", 9)
		mu.Lock()
		rig.WantSame(t, "most calls at once", []int{most}, []int{3})
		mu.Unlock()
		for _, call := range s.backend.Received("GET /plan") {
			rig.WantSame(t, "host and token",
				[]string{call.Host, call.Header.Get("X-Token")}, []string{rig.Host, "prefetcher"})
		}

		t.Run("what was purged is fetched again, also with the other node dead", func(t *testing.T) {
			s.a.Send(t, http.MethodPost, "/plan/edit", nil)
			s.a.Kill()
			rig.Eventually(t, "a refill", func() bool { return s.backend.Calls("GET /plan") >= 18 })
			s.b.Warm(t, "/plan?school=s0")
		})
	})
}

func TestPrefetch(t *testing.T) {
	t.Parallel()
	// A window of one minute on a day that is neither today nor tomorrow.
	farDay := time.Now().UTC().AddDate(0, 0, 3).Format("Mon")
	route := func(name, lines, prefetch string) string {
		return fmt.Sprintf("route /%s {\n%s\nprefetch {\nevery 200ms\n%s\n}\n}\n", name, lines, prefetch)
	}
	s := startOne(t, rig.Site{Directive: sessionBlock() + `
		timezone UTC
		gate member /class {
			check /internal/classes/{classId}
			key member:{session.classId}
			ttl 1h
		}
		` + route("clock", "ttl 1h", "list /ticks\nrequest http://api.test/clock?zone={item.zone.at}&at={item.at}") +
		route("flaky", "ttl 2s\nstale_if_error 1h\nstore_if ok", "request http://api.test/flaky") +
		route("class", "ttl 1h\nscope shared\nkey class:{session.classId}\nignore query for",
			"list /classes\nrequest http://api.test/class?for={item.id}\nbind classId={item.id}") +
		route("off-peak", "ttl 1h\npeak "+farDay+" 12:00-12:01 1m", "request http://api.test/off-peak\nduring peak") +
		route("on-peak", "ttl 1h\npeak daily 00:00-12:00 1m\npeak daily 12:00-00:00 1m",
			"request http://api.test/on-peak\nduring peak"),
	})
	s.run(t, "bind stands in for a session, and gates do not apply", (*system).prefetchBindsASessionParam)
	s.run(t, "a failure leaves the old entry", (*system).prefetchFailureKeepsTheEntry)
	s.run(t, "a bad list does not end the rounds", (*system).prefetchSurvivesABadList)
	t.Run("during peak", func(t *testing.T) {
		s.backend.WantCalls(t, "GET /off-peak", 0)
		rig.Eventually(t, "a round at the peak", func() bool { return s.backend.Calls("GET /on-peak") > 0 })
	})
}

func (s *system) prefetchBindsASessionParam(t *testing.T) {
	s.backend.Handle("/classes", rig.Respond(http.StatusOK, `[{"id":5}]`))
	rig.Eventually(t, "a round", func() bool { return s.backend.Calls("GET /class") > 0 })
	s.awaitRounds(t, "/classes", 0)
	s.backend.WantCalls(t, "GET /internal/classes/5", 0)
	s.a.Get(t, "/class", s.login(t, "pupil", inClass(5))...).Want(t, "hit").WantJSON(t, "query", "for=5")
	s.a.Get(t, "/class?for=5").WantStatus(t, http.StatusUnauthorized)
}

func (s *system) prefetchFailureKeepsTheEntry(t *testing.T) {
	s.backend.Handle("/flaky", rig.Respond(http.StatusOK, `{"ok":true}`))
	s.a.Warm(t, "/flaky")
	var failures atomic.Int64
	s.backend.Handle("/flaky", func(w http.ResponseWriter, r *http.Request) {
		rig.Respond([]int{http.StatusOK, http.StatusBadGateway}[failures.Add(1)%2], `{}`)(w, r)
	})
	rig.Eventually(t, "both kinds of failure", func() bool { return failures.Load() >= 3 })
	s.a.Get(t, "/flaky").WantBody(t, `{"ok":true}`)
}

func (s *system) prefetchSurvivesABadList(t *testing.T) {
	answers := []http.HandlerFunc{
		rig.Respond(http.StatusInternalServerError, `[{"zone":{"at":1},"at":"error"}]`),
		rig.Respond(http.StatusOK, `[{"zone":{"at":1},"at":"broken"}`),
		rig.Respond(http.StatusOK, `[{"zone":{"at":1},"at":"cut"}]`, "Content-Length", "100"),
		rig.Respond(http.StatusOK, `[{"zone":{"at":1},"at":"good"}]`),
	}
	var round atomic.Int64
	s.backend.Handle("/ticks", func(w http.ResponseWriter, r *http.Request) {
		answers[min(int(round.Add(1)), len(answers))-1](w, r)
	})
	rig.Eventually(t, "a good round", func() bool { return s.backend.Calls("GET /clock") > 0 })
	if first := s.backend.Received("GET /clock")[0]; !strings.HasSuffix(first.RequestURI, "at=good") {
		t.Errorf("prefetched %s", first.RequestURI)
	}
}

// A reload starts a round, so this needs no short TTL.
func TestPrefetchRenewsWhatWouldGoStaleByTheNextRound(t *testing.T) {
	t.Parallel()
	s := withRedis(t, rig.Site{Directive: `
		route /items/:id {
			ttl 3h
			status 200
			status 203 ttl=1h
			prefetch {
				list /ids
				request http://api.test/items/{item.id}
				every 2h
				batch 1
			}
		}`})
	s.backend.Handle("/ids", rig.Respond(http.StatusOK, `[{"id":"long"},{"id":"short"}]`))
	s.backend.Handle("/items/short", rig.Respond(http.StatusNonAuthoritativeInfo, `{"v":1}`))
	node := rig.StartReady(t, s.site)
	rig.Eventually(t, "a round", func() bool { return s.backend.Calls("GET /items/short") > 0 })
	node.Warm(t, "/items/short")
	s.backend.Handle("/items/short", rig.Respond(http.StatusNonAuthoritativeInfo, `{"v":2}`))
	node.Reload(t, s.site)
	node.AwaitVersion(t, 2, "/items/short")
	s.backend.WantCalls(t, "GET /items/long", 1)
}

func TestPrefetchStartsOnceRedisIsThere(t *testing.T) {
	t.Parallel()
	server := rig.StartRedis(t)
	link := rig.StartLink(t, server.Addr)
	link.Cut()
	const daily = "route /daily {\nttl 48h\nprefetch {\nrequest http://api.test/daily\nevery 24h\n}\n}"
	s := newSystem(t, rig.Site{Directive: daily}, link, server.Client)
	rig.StartNode(t, s.site)
	link.Restore()
	rig.Eventually(t, "the first round", func() bool { return s.backend.Calls("GET /daily") > 0 })
}

func TestPrefetchTakesAClientsWayThroughTheSite(t *testing.T) {
	t.Parallel()
	api := rig.StartBackend(t)
	sibling := rig.StartBackend(t)
	certs := rig.NewCerts(t)
	api.Handle("/internal/ids", rig.Respond(http.StatusOK, `[{"id":"a b"}]`))
	node := rig.StartNode(t, rig.Caddyfile(fmt.Sprintf(`{
			admin $ADMIN
			auto_https off
			servers {
				protocols h1
			}
		}
		https://api.test:$PORT, https://127.0.0.1:$PORT {
			bind 127.0.0.1
			tls %s %s
			encode gzip
			handle_path /v2/* {
				redis_cache {
					route /items/:id {
						ttl 1h
						prefetch {
							list /internal/ids
							request https://api.test/v2/items/{item.id}
							header Authorization prefetcher
							every 100ms
						}
					}
				}
				reverse_proxy %s
			}
			handle {
				reverse_proxy %s
			}
		}`, certs.Cert, certs.Key, api.Addr, sibling.Addr)))
	rig.Eventually(t, "a whole round", func() bool { return api.Calls("GET /internal/ids") > 1 })
	node.OverTLS(t, certs.ClientConfig(t)).Get(t, "/v2/items/a%20b").Want(t, "hit")
	api.WantCalls(t, "GET /items/a b", 1)
	sibling.WantCalls(t, "GET /internal/ids", 0)
}

func TestPrefetchNeitherPublishesNorDestroys(t *testing.T) {
	t.Parallel()
	route := func(name, line string) string {
		const form = "route /%[1]s {\nttl 1h\n%s\nprefetch {\nlist /lists/%[1]s\nrequest http://api.test/%[1]s\n" +
			"header Authorization service\nevery 100ms\n}\n}\n"
		return fmt.Sprintf(form, name, line)
	}
	directive := route("own", "scope private") + route("brief", "stale_if_error 1h\npeak daily 00:00-24:00 50ms")
	s := withRedis(t, rig.Site{Directive: directive})
	for _, list := range []string{"/lists/own", "/lists/brief"} {
		s.backend.Handle(list, rig.Respond(http.StatusOK, `[{}]`))
	}
	s.backend.Handle("/own", rig.Respond(http.StatusOK, "the service's", "Cache-Control", "private"))
	s.backend.Handle("/brief", rig.Respond(http.StatusOK, "old"))
	s.a = rig.StartReady(t, s.site)
	s.awaitRounds(t, "/lists/own", 1)
	s.a.Get(t, "/own").Want(t, "!hit")

	s.awaitRounds(t, "/lists/brief", 1)
	s.backend.Handle("/brief", rig.Respond(http.StatusUnauthorized, nil))
	s.awaitRounds(t, "/lists/brief", 2)
	s.backend.Handle("/brief", rig.Respond(http.StatusServiceUnavailable, nil))
	s.a.Get(t, "/brief").Want(t, "detail=served-stale").WantBody(t, "old")
}

func TestOnlyAPrefetchedEntryServesAnyUnknownHeader(t *testing.T) {
	t.Parallel()
	site := rig.Site{Directive: `
		route /plan/:school {
			ttl 1h
			prefetch {
				request http://api.test/plan/listed
				header X-Sent-By prefetch
				every 1s
			}
		}`}
	onFleets(t, site, func(t *testing.T, s *system) {
		rig.Eventually(t, "a round", func() bool { return s.backend.Calls("GET /plan/listed") > 0 })
		s.a.Warm(t, "/plan/listed")
		s.b.Get(t, "/plan/listed", "X-View", "list").Want(t, "hit")
		for _, want := range []string{"stored", "hit"} {
			s.a.Get(t, "/plan/other", "X-View", "list").Want(t, want)
			s.a.Get(t, "/plan/other").Want(t, want)
			s.a.Get(t, "/plan/other", "X-View", "grid").Want(t, want)
		}
	})
}
