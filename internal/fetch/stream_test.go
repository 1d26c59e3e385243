package fetch

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
)

// inPieces sends a piece of the body at once, and each further one after a pause.
func inPieces(piece string, count int, pause time.Duration, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		addPairs(w.Header(), header)
		_, _ = io.WriteString(w, piece)
		for range count - 1 {
			if !background.Sleep(r.Context(), pause) {
				panic(http.ErrAbortHandler)
			}
			_, _ = io.WriteString(w, piece)
		}
	}
}

// stopwatch notes when a client gets its first bytes.
type stopwatch struct {
	http.ResponseWriter
	began time.Time
	waits *[]time.Duration
	done  bool
}

func (s *stopwatch) Write(data []byte) (int, error) {
	if !s.done {
		s.done = true
		*s.waits = append(*s.waits, time.Since(s.began))
	}
	return s.ResponseWriter.Write(data)
}

func TestWhenTheFirstBytesOfASlowBodyArrive(t *testing.T) {
	for name, test := range map[string]struct {
		header []string
		tagged bool
		want   time.Duration
	}{
		"of unknown length": {want: 100 * time.Millisecond},
		"of known length":   {header: []string{"Content-Length", "2"}, want: 100 * time.Millisecond},
		"that a rule reads": {tagged: true, want: time.Second},
	} {
		play(t, func(s *site) {
			var waits []time.Duration
			s.prepare = func(read *Read) {
				read.Client = &stopwatch{ResponseWriter: read.Client, began: time.Now(), waits: &waits}
				if test.tagged {
					tagByBody(read)
				}
			}
			s.backend = inPieces("x", 2, 3*time.Second, test.header...)
			s.get("/").wantBody("xx")
			if len(waits) != 1 || waits[0] != test.want {
				s.Errorf("%s: after %v, want %s", name, waits, test.want)
			}
		})
	}
}

func TestALargeBodyThatComesQuicklyDoesNotStream(t *testing.T) {
	play(t, func(s *site) {
		piece := strings.Repeat("x", 10<<10)
		s.backend = inPieces(piece, 50, 9*time.Millisecond, "Content-Length", strconv.Itoa(50*len(piece)))
		s.get("/").want(stored)
	})
}

func TestASlowDocumentStillCostsOneCall(t *testing.T) {
	for _, header := range [][]string{{"Content-Length", "2"}, {"Content-Type", "application/JSON; charset=utf-8"}} {
		play(t, func(s *site) {
			s.backend = inPieces("x", 2, 700*time.Millisecond, header...)
			leader := s.begin(s.Context(), "/")
			for _, a := range s.crowd(5) {
				a.want(collapsed).wantBody("xx")
			}
			leader().want("detail=streaming").wantBody("xx")
			s.wantCalls(1)
		})
	}
}

func TestNobodyWaitsLongForAStream(t *testing.T) {
	const takes = 3 * time.Second
	for contentType, wait := range map[string]time.Duration{
		"application/x-ndjson": 100 * time.Millisecond,
		"application/json":     time.Second,
	} {
		play(t, func(s *site) {
			s.backend = inPieces("x", 2, takes, "Content-Type", contentType)
			if took := slowest(s.crowd(2)); took != wait+takes {
				s.Errorf("%s: the slowest took %s, want %s", contentType, took, wait+takes)
			}
			s.get("/").want(hit).wantBody("xx")
		})
	}
}

func TestAStreamLosesToAPurge(t *testing.T) {
	for _, at := range []time.Duration{50 * time.Millisecond, 500 * time.Millisecond, 2 * time.Second} {
		play(t, func(s *site) {
			s.backend = inPieces("x", 2, at+time.Second/4, "Content-Length", "2")
			time.AfterFunc(at, s.purgeKey)
			s.get("/").wantBody("xx")
			s.get("/").want("fwd=uri-miss")
		})
	}
}

func TestAClientThatNeedsLessDoesNotWaitForAStream(t *testing.T) {
	play(t, func(s *site) {
		s.backend = inPieces("x", 2, 3*time.Second, "Etag", `"a"`)
		for _, header := range [][]string{{"Range", "bytes=1-"}, {"If-None-Match", `"a"`}} {
			a := s.get("/", header...)
			if a.result.Kind != PassOn || a.took != 100*time.Millisecond {
				s.Errorf("%s: a result of kind %d after %s", header, a.result.Kind, a.took)
			}
		}
		s.get("/", "If-None-Match", `"old"`).wantBody("xx")
		s.get("/", "Range", "bytes=1-").want(hit).wantBody("x")
	})
}

func TestALongPollThatOutlastsItsMaxAgeServesItsWaiters(t *testing.T) {
	// Past 5 s a waiter is elected to fetch as well, and past 30 s all stop waiting.
	for _, takes := range []time.Duration{3 * time.Second, 7 * time.Second, 42 * time.Second} {
		for _, control := range []string{"max-age=1", "max-age=1, stale-while-revalidate=1", "s-maxage=2"} {
			play(t, func(s *site) {
				s.Rules.TTL = 0
				s.backend = after(takes, s.respond(http.StatusOK, "Cache-Control", control))
				for range 2 {
					before := s.calls.Load()
					answers := s.crowd(10)
					for _, a := range answers {
						a.want("fwd=").wantBody(answers[0].Body.String())
					}
					if took := slowest(answers); took > takes+besidePoll || s.calls.Load() == before {
						s.Errorf("%s: a poll of %s took %s, with %d calls", control, takes, took, s.calls.Load()-before)
					}
				}
			})
		}
	}
}

func TestAWaiterGetsNoResponseThatIsPurgedOrMustBeValidated(t *testing.T) {
	for control, purged := range map[string]bool{"max-age=1": true, "no-cache": false, "max-age=0": false} {
		play(t, func(s *site) {
			s.Rules.TTL = 0
			s.backend = func(w http.ResponseWriter, _ *http.Request) {
				call := s.calls.Load()
				time.Sleep(3 * time.Second)
				addPairs(w.Header(), []string{"Cache-Control", control, "Etag", `"a"`})
				_, _ = io.WriteString(w, strconv.FormatInt(call, 10))
			}
			leader := s.begin(s.Context(), "/")
			if purged {
				time.AfterFunc(time.Second, s.purgeKey)
			}
			s.get("/").wantBody("2")
			leader().wantBody("1")
		})
	}
}

func TestAWaiterDoesNotTakeTheOldEntryForItsFill(t *testing.T) {
	play(t, func(s *site) {
		s.Rules.TTL = 0
		s.backend = after(3*time.Second, s.respond(http.StatusOK, "Cache-Control", "max-age=1"))
		s.get("/")
		s.backend = after(time.Second, s.respond(http.StatusServiceUnavailable))
		for _, a := range s.crowd(3) {
			a.want("detail=status")
		}
	})
}

func TestAHeadHitsButNeverFills(t *testing.T) {
	play(t, func(s *site) {
		s.Rules.StaleWhileRevalidate = time.Minute
		s.Rules.StaleIfError = time.Hour
		status := http.StatusOK
		var methods []string
		s.backend = func(w http.ResponseWriter, r *http.Request) {
			methods = append(methods, r.Method)
			s.respond(status, "Content-Length", "1")(w, r)
		}
		head := func(change ...func(*Read)) *answer {
			s.prepare = func(read *Read) {
				read.Request.Method = http.MethodHead
				for _, apply := range change {
					apply(read)
				}
			}
			defer func() { s.prepare = nil }()
			return s.get("/")
		}
		head().want("fwd=uri-miss; detail="+string(cachestatus.Head)).wantField("Content-Length", "1")
		head(func(read *Read) { read.NeedsWhole = true }).wantField("Content-Length", "")
		s.get("/").want(stored)
		head().want(hit)

		time.Sleep(time.Minute)
		head().want(hit)
		time.Sleep(3 * time.Minute)
		head().want("fwd=stale; detail=head")
		status = http.StatusBadGateway
		head().want("served-stale")
		if got := strings.Join(methods, " "); got != "HEAD HEAD GET GET HEAD HEAD" {
			s.Errorf("the backend got %s", got)
		}
	})
}
