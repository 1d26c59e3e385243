package fetch

import (
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func TestAnEntryServesForItsTTL(t *testing.T) {
	play(t, func(s *site) {
		s.backend = s.respond(http.StatusOK, "X-Request-Id", "7")
		s.get("/").want(stored).wantField("X-Request-Id", "7")
		time.Sleep(59 * time.Second)
		s.get("/").want(hit).wantBody("1").wantField("Age", "59").wantField("X-Request-Id", "")
		time.Sleep(time.Second)
		s.get("/").want("stored").wantBody("2")
	})
}

func TestAFillLosesToAPurge(t *testing.T) {
	play(t, func(s *site) {
		s.backend = after(time.Second, s.backend)
		finish := s.begin(s.Context(), "/")
		s.purgeKey()
		finish().want("detail=purged").wantBody("1")
		s.get("/").want(stored)
	})
}

func TestAStaleEntryIsRenewedInTheBackground(t *testing.T) {
	play(t, func(s *site) {
		s.Rules.StaleWhileRevalidate = time.Minute
		s.backend = after(time.Second, s.backend)
		s.get("/")
		time.Sleep(time.Minute)
		for _, a := range s.crowd(5) {
			a.want(hit).wantBody("1").wantTook(0)
		}
		time.Sleep(2 * time.Second)
		s.get("/").want(hit).wantBody("2")
	})
}

func TestAStaleEntryStandsInForAFailureUntilItIsPurged(t *testing.T) {
	play(t, func(s *site) {
		s.Rules.StaleIfError = time.Hour
		s.get("/")
		s.backend = s.respond(http.StatusServiceUnavailable)
		s.purge(invalidate.Purge{Keys: []string{"/"}, Soft: true})
		s.get("/").want("fwd-status=503; detail=served-stale").wantBody("1")
		s.purgeKey()
		s.get("/").want("detail=status").wantBody("3")
	})
}

func TestAnEntryThatIsGoneNoLongerServesStale(t *testing.T) {
	play(t, func(s *site) {
		s.Rules.StaleIfError = time.Hour
		s.get("/")
		time.Sleep(time.Minute)
		s.backend = s.respond(http.StatusNotFound)
		s.get("/")
		s.backend = s.respond(http.StatusServiceUnavailable)
		s.get("/").want("detail=status")
	})
}

func confirming(etag string, whole http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Etag", etag)
		if r.Header.Get("If-None-Match") == etag {
			w.WriteHeader(http.StatusNotModified)
		} else {
			whole(w, r)
		}
	}
}

type taggerFunc func(body []byte) []string

func (f taggerFunc) Groups(body []byte) []string { return f(body) }

func tagByBody(read *Read) {
	read.Tagger = taggerFunc(func(body []byte) []string {
		return []string{invalidate.GroupMark(string(body)).String()}
	})
}

func TestA304RenewsAnEntryWithAllItsGroups(t *testing.T) {
	for _, group := range []string{"1", "named"} {
		play(t, func(s *site) {
			s.Rules.StaleIfError = time.Hour
			s.prepare = tagByBody
			s.backend = confirming(`"e"`, s.respond(http.StatusOK, "Surrogate-Key", "named"))
			s.get("/")
			time.Sleep(time.Minute)
			s.get("/").want(renewed).wantBody("1")
			s.purgeGroup("other")
			s.get("/").want(hit)
			s.purgeGroup(group)
			s.get("/").want(stored).wantBody("3")
		})
	}
}

func TestASlowBodyIsStoredUnlessItHasToBeTagged(t *testing.T) {
	play(t, func(s *site) {
		s.backend = trickle
		s.get("/").want("detail=streaming").wantBody("slow body")
		s.get("/").want(hit).wantBody("slow body")
		s.prepare = tagByBody
		s.get("/tagged").wantBody("slow body")
		s.get("/tagged").want("detail=streaming")
	})
}

type fence string

func (f fence) Covers(groups []string) bool {
	return slices.Contains(groups, invalidate.GroupMark(string(f)).String())
}

func TestWhatAFenceCoversIsNotServedReplacedOrStored(t *testing.T) {
	const writing = "fwd=bypass; detail=writing"
	play(t, func(s *site) {
		s.Rules.StaleIfError = time.Hour
		s.backend = s.respond(http.StatusOK, "Surrogate-Key", "a")
		s.get("/stale")
		time.Sleep(time.Minute)
		s.get("/fresh")

		s.prepare = func(read *Read) { read.Fence = fence("a") }
		s.get("/fresh").want(writing)
		s.get("/stale").want(writing)
		s.get("/new").want(writing).wantBody("3")
		s.prepare = func(read *Read) { read.Fence = fence("b") }
		s.get("/fresh").want(hit).wantBody("2")
		s.get("/new").want(stored)
	})
}

func TestGraphQLErrorsAreAFailure(t *testing.T) {
	play(t, func(s *site) {
		s.Rules.StaleIfError = time.Hour
		s.prepare = func(read *Read) { read.GraphQL = true }
		s.get("/")
		time.Sleep(time.Minute)
		s.backend = func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, `{"errors":[{"message":"no"}]}`)
		}
		s.get("/").want("served-stale").wantBody("1")
		s.get("/new").want("detail=graphql-errors")
	})
}

func TestAPrivateResponseNeedsAKnownUser(t *testing.T) {
	play(t, func(s *site) {
		s.Rules.AllowPrivate = true
		s.backend = s.respond(http.StatusOK, "Cache-Control", "private")
		s.get("/known").want(stored)
		s.prepare = func(read *Read) { read.Unidentified = true }
		s.get("/unknown").want("detail=private")
	})
}

// remote is a store whose entries all come from another process.
type remote struct{ Store }

func (remote) Peek(string, keys.Variant, time.Time) *store.Entry { return nil }

func (r remote) Lookup(slot *store.Slot, maxAge time.Duration) (store.Found, error) {
	found, err := r.Store.Lookup(slot, maxAge)
	found.InMemory = false
	return found, err
}

func TestFullBuffersStopOnlyLargeBodies(t *testing.T) {
	const full = "fwd=bypass; detail=buffers"
	large := strings.Repeat("x", 100<<10)
	defer backend.SetBuffers(0, 0)
	play(t, func(s *site) {
		small := s.backend
		s.backend = func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, large) }
		s.get("/held").want(stored)
		backend.SetBuffers(1, 0)
		s.get("/held").want(full)
		s.get("/held", "If-None-Match", "*").want(hit)
		s.get("/new").want(full).wantBody(large)

		s.prepare = func(read *Read) { read.NeedsWhole = true }
		s.get("/filtered").want(stored)
		s.get("/filtered").want(hit)
		s.prepare = nil
		s.backend = small
		s.get("/small").want(stored)

		s.Store = remote{s.store}
		s.get("/held").want(full)
		s.get("/small").want(hit)
	})
}
