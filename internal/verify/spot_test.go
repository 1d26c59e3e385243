package verify_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	hit      = "hit"
	miss     = "miss"
	volatile = "volatile"
)

// site is a catch-all with spot checks, before a backend whose answers a test may replace.
type site struct {
	*bench

	mu      sync.Mutex
	asked   map[string]int // by target
	version int
	scripts map[string]func() (status int, body string) // by the start of a target
}

func runSite(t *testing.T, story func(s *site)) {
	run(t, func(b *bench) {
		s := &site{bench: b, asked: map[string]int{}, scripts: map[string]func() (int, string){}}
		b.store.Configure(64<<20, time.Second)
		b.terms.FallBack = verify.FallBack{Name: "all", Plan: invalidate.Plan{}}
		b.terms.FallBack.Plan.Repeated(0).AddRoutes("items")
		b.backend = s.serve
		story(s)
	})
}

func (s *site) serve(w http.ResponseWriter, r *http.Request) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	target := r.URL.RequestURI()
	s.asked[target]++
	status, body := http.StatusOK, fmt.Sprintf(`{"v":%d}`, s.version)
	for start, script := range s.scripts {
		if strings.HasPrefix(target, start) {
			status, body = script()
		}
	}
	w.WriteHeader(status)
	_, err := w.Write([]byte(body))
	return err
}

func (s *site) script(start string, script func() (int, string)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scripts[start] = script
}

func (s *site) deploy() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
}

// calls counts the backend's calls for the targets that start so, and forgets them.
func (s *site) calls(start string) (calls int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for target, count := range s.asked {
		if strings.HasPrefix(target, start) {
			calls += count
			delete(s.asked, target)
		}
	}
	return calls
}

func always(status int) func() (int, string) { return func() (int, string) { return status, "{}" } }

func newEachTime(status int) func() (int, string) {
	serial := 0
	return func() (int, string) {
		serial++
		return status, fmt.Sprintf(`{"kind":"sum","challenge":%d}`, serial)
	}
}

// get takes the steps that the pipeline takes for a read.
func (s *site) get(target string) string {
	defer synctest.Wait()
	read := s.read()
	read.Request = httptest.NewRequestWithContext(s.Context(), http.MethodGet, target, nil)
	marks := []string{invalidate.RouteMarks("items")[0].String()}
	read.Slots = []store.Slot{{Key: target, Variant: keys.Variant{}.With(target), Marks: marks, MaxVariants: 8}}
	spot := s.verifier.Spot("items", read.Request.URL.Path, read.Request.URL.RawQuery)
	if spot.Volatile {
		s.offer(spot, read)
		return volatile
	}
	read.Demands.MaxAge = spot.MaxAge()
	if result := read.Run(); result.Status.Result() != cachestatus.ResultHit {
		return miss
	}
	s.offer(spot, read)
	return hit
}

func (s *site) offer(spot verify.Spot, read *fetch.Read) {
	if s.verifier.Wants(&spot) {
		s.verifier.Offer(spot, read, s.terms)
	}
}

func (s *site) wantGet(want string, targets ...string) {
	s.Helper()
	for _, target := range targets {
		s.want(target, s.get(target), want)
	}
}

// checked hits a stored target, and waits for the verdict and until its shape is due again.
func (s *site) checked(target string) {
	s.Helper()
	s.wantGet(hit, target)
	time.Sleep(11 * time.Second)
}

// during acts four times a second.
func during(d time.Duration, act func()) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(250 * time.Millisecond) {
		act()
	}
}

// wordyPath is a path that no other number gives, and that does not fold.
func wordyPath(n int) string {
	path := "/junk"
	for _, digit := range fmt.Sprint(n) {
		path += "/" + string('k'+digit-'0')
	}
	return path
}

func TestAShapeIsCheckedAtItsFirstHitAndThenEveryTenSeconds(t *testing.T) {
	runSite(t, func(s *site) {
		s.wantGet(miss, "/items/1", "/items/2", "/news")
		s.calls("/")
		s.wantGet(hit, "/items/1", "/news")
		s.want("checks at once", s.calls("/"), 1)
		time.Sleep(1100 * time.Millisecond)
		s.want("checks of the shape that had to wait", s.calls("/news"), 1)
		during(30*time.Second, func() { s.wantGet(hit, "/items/1", "/items/2") })
		s.want("checks in 30 s", s.calls("/"), 3)
	})
}

func TestADeployFiresTheFallBackAtMostOnceAMinute(t *testing.T) {
	runSite(t, func(s *site) {
		s.wantGet(miss, "/news", "/about", "/team")
		s.deploy()
		s.checked("/news")
		s.want("a fill, a check and one more", s.calls("/news"), 3)
		s.wantGet(miss, "/news", "/about", "/team", "/jobs")

		s.deploy()
		s.checked("/about")
		s.wantGet(miss, "/about")
		time.Sleep(time.Minute)
		s.checked("/team")
		s.wantGet(miss, "/jobs")
		s.want("volatile shapes", len(s.verifier.Volatile("items")), 0)
	})
}

func TestASpotCheckLogsNoSecretOfItsURL(t *testing.T) {
	runSite(t, func(s *site) {
		const target = "/invites/s3cr3t?token=s3cr3t"
		s.wantGet(miss, target)
		s.deploy()
		s.checked(target)
		s.wantLog("no purge explains it", "path:/invites/:id")
		s.want("the log has the secret", strings.Contains(s.log(), "s3cr3t"), false)
	})
}

func TestAnErrorPageWithARequestIDIsOneChange(t *testing.T) {
	runSite(t, func(s *site) {
		s.wantGet(miss, "/items/1", "/news")
		s.script("/items/1", newEachTime(http.StatusNotFound))
		s.checked("/items/1")
		s.wantGet(miss, "/items/2", "/news")
	})
}

func TestAnExplainedDifferenceIsNotFetchedAgain(t *testing.T) {
	for name, explain := range map[string]func(s *site, purge *invalidate.Purge){
		"an open write": func(s *site, purge *invalidate.Purge) {
			defer s.write("PUT /news", purge)()
			s.checked("/news")
		},
		"the feed": func(s *site, purge *invalidate.Purge) {
			s.terms.AwaitFeed = func() { s.purge(purge) }
			s.checked("/news")
		},
	} {
		t.Run(name, func(t *testing.T) {
			runSite(t, func(s *site) {
				s.wantGet(miss, "/news", "/about")
				s.deploy()
				explain(s, &invalidate.Purge{Keys: []string{"/news"}})
				time.Sleep(time.Minute)
				s.want("a fill and a check", s.calls("/news"), 2)
				s.wantGet(hit, "/about")
			})
		})
	}
}

func TestAWriteBetweenTheTwoNewAnswersMakesNothingVolatile(t *testing.T) {
	runSite(t, func(s *site) {
		s.wantGet(miss, "/news")
		s.deploy()
		s.wantGet(hit, "/news")
		time.Sleep(500 * time.Millisecond)
		end := s.write("PUT /news", &invalidate.Purge{Keys: []string{"/news"}})
		s.deploy()
		time.Sleep(3 * time.Second)
		end()
		time.Sleep(time.Minute)
		s.wantGet(miss, "/news")
	})
}

func TestAnAnswerThatIsNewEachTimeBypassesUntilItIsNot(t *testing.T) {
	runSite(t, func(s *site) {
		s.script("/captcha", newEachTime(http.StatusOK))
		s.wantGet(miss, "/captcha/1", "/captcha/2", "/news")
		s.checked("/captcha/1")
		s.want("paths", s.verifier.Volatile("items")[0].Paths, []string{"challenge"})
		s.want("shapes of another route", len(s.verifier.Volatile("other")), 0)
		s.wantLog("path:/captcha/:id")
		s.calls("/")

		during(15*time.Minute, func() { s.wantGet(volatile, "/captcha/2?size=3", "/captcha/3") })
		s.want("one retry", s.calls("/"), 2)
		s.wantGet(hit, "/news")

		s.script("/captcha", always(http.StatusOK))
		time.Sleep(6 * time.Minute)
		s.wantGet(volatile, "/captcha/2")
		time.Sleep(3 * time.Second)
		s.wantGet(miss, "/captcha/2") // its entry from before is within its TTL
		s.wantGet(hit, "/captcha/2")
	})
}

func TestARetryUsesUpNoLinkBeforeItsClient(t *testing.T) {
	runSite(t, func(s *site) {
		s.script("/download", newEachTime(http.StatusOK))
		s.wantGet(miss, "/download/1")
		s.checked("/download/1")
		time.Sleep(11 * time.Minute)

		s.wantGet(volatile, "/download/3")
		s.want("calls ahead of the client's", s.calls("/download/3"), 0)
		time.Sleep(time.Minute)
		s.want("calls after it", s.calls("/download/3"), 2)

		time.Sleep(11 * time.Minute)
		head := s.read()
		head.Request = httptest.NewRequestWithContext(s.Context(), http.MethodHead, "/download/2", nil)
		s.offer(s.verifier.Spot("items", "/download/2", ""), head)
		time.Sleep(time.Minute)
		s.want("GETs for a HEAD", s.calls("/download/2"), 0)
	})
}

func TestErrorsDoNotEndAVolatileShapesBypass(t *testing.T) {
	for _, status := range []int{http.StatusFound, http.StatusUnauthorized, http.StatusNotFound} {
		runSite(t, func(s *site) {
			s.script("/captcha", newEachTime(http.StatusOK))
			s.wantGet(miss, "/captcha/1")
			s.checked("/captcha/1")
			s.script("/captcha", always(status))
			time.Sleep(11 * time.Minute)
			during(time.Minute, func() { s.wantGet(volatile, "/captcha/0") })
		})
	}
}

func TestAShapeThatDiffersTwiceIsVolatileWithNoFurtherPurge(t *testing.T) {
	runSite(t, func(s *site) {
		s.script("/clock", func() (int, string) { return http.StatusOK, fmt.Sprint(time.Now().Unix() / 120) })
		during(130*time.Second, func() { s.get("/clock") })
		s.wantGet(miss, "/news")
		bypassed := 0
		during(50*time.Minute, func() {
			if s.get("/clock") == volatile {
				bypassed++
			}
		})
		s.want("it mostly bypasses", bypassed > 40*60*4, true)
		s.wantGet(hit, "/news")
	})
}

func TestTwoChangesOverTenMinutesApartAreTwoDeploys(t *testing.T) {
	runSite(t, func(s *site) {
		for range 3 {
			s.wantGet(miss, "/news", "/about")
			s.deploy()
			s.checked("/news")
			time.Sleep(10 * time.Minute)
		}
	})
}

func TestSteadyWritesHideNoCaptchaAndMakeNothingElseVolatile(t *testing.T) {
	runSite(t, func(s *site) {
		s.script("/captcha", newEachTime(http.StatusOK))
		during(time.Minute, func() {
			s.get("/captcha")
			s.get("/news")
			end := s.write("POST /likes", s.terms.FallBack.Plan.Whole("", false))
			s.deploy()
			s.get("/captcha")
			s.get("/news")
			time.Sleep(1200 * time.Millisecond)
			end()
		})
		s.wantGet(volatile, "/captcha")
		s.wantGet(miss, "/news")
	})
}

func TestARefusalOfCredentialsEndsThemAndNothingElse(t *testing.T) {
	for _, status := range []int{401, 403, 302, 307} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			runSite(t, func(s *site) {
				s.terms.Credentialed = true
				s.wantGet(miss, "/news", "/shared/1", "/shared/2", "/inbox")
				s.script("/shared", always(status))
				s.script("/inbox", always(status))
				s.checked("/shared/1")
				s.checked("/shared/2")
				s.wantGet(miss, "/shared/1", "/shared/2")

				ended := make(chan struct{}, 2)
				s.terms.EndCredentials = func() { ended <- struct{}{} }
				s.wantGet(hit, "/inbox")
				s.want("ends", len(ended), 1)
				time.Sleep(time.Minute)
				s.wantGet(hit, "/news")
				s.want("differences", s.differences().Count, uint64(0))
			})
		})
	}
}

func TestAQueryThatMakesAnswersRandomLeavesThePathCached(t *testing.T) {
	runSite(t, func(s *site) {
		s.script("/items?sort=random", newEachTime(http.StatusOK))
		s.wantGet(miss, "/items", "/items?page=2", "/items?sort=random&a=1", "/items?sort=random&b=1")
		s.checked("/items?sort=random&a=1")
		s.checked("/items?sort=random&b=1")
		s.wantGet(volatile, "/items?sort=random", "/items?c=1&sort=random")
		s.wantGet(hit, "/items", "/items?page=2")

		const respelled = "/items?%73ort=random"
		s.script(respelled, newEachTime(http.StatusOK))
		time.Sleep(time.Minute)
		s.wantGet(miss, respelled)
		s.checked(respelled)
		s.wantGet(volatile, respelled)
		s.wantGet(hit, "/items")
	})
}

func TestAFloodOfPathsStaysWithinTheRateAndStarvesNoShape(t *testing.T) {
	runSite(t, func(s *site) {
		s.script("/captcha", newEachTime(http.StatusOK))
		s.wantGet(miss, "/captcha", "/news")
		s.checked("/captcha")
		s.checked("/news")
		s.calls("/")

		const minutes = 25 // enough to fill the table
		paths := 0
		during(minutes*time.Minute, func() {
			paths++
			s.wantGet(miss, wordyPath(paths))
			s.wantGet(hit, wordyPath(paths), "/news")
			s.wantGet(volatile, "/captcha")
		})
		news := s.calls("/news")
		checks := s.calls("/junk") - paths + news + s.calls("/captcha")/2
		s.want(fmt.Sprint(checks, " checks are within the rate"), checks <= minutes*60+1, true)
		s.want(fmt.Sprint(news, " checks of /news are enough"), news >= minutes*5, true)
		s.want("shapes", s.verifier.Shapes(), 1024)
	})
}

func TestBusyShapesStarveNoQuietOne(t *testing.T) {
	runSite(t, func(s *site) {
		busy := func() {
			for n := range 30 {
				s.get(wordyPath(n))
			}
		}
		s.wantGet(miss, "/quiet")
		during(time.Minute, busy)
		s.calls("/quiet")
		for range 6 {
			s.wantGet(hit, "/quiet")
			during(61*time.Second, busy)
		}
		checks := s.calls("/quiet")
		s.want(fmt.Sprint(checks, " checks are enough"), checks >= 4, true)
	})
}
