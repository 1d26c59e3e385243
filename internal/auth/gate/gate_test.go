package gate

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/local"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// tryCompile reads a gate's block, with " ; " between its lines, in a directive that has a session and a gate "first".
func tryCompile(lines string) (*Gate, error) {
	text := "gate g /api/* /files/:name {\n" + strings.ReplaceAll(lines, " ; ", "\n") + "\n}"
	config, err := Parse(conf.Read(caddyfile.NewTestDispenser(text)))
	if err != nil {
		return nil, err
	}
	cc := &route.CompileContext{Expand: conf.FromEnvironment, HasSession: true, Gates: map[string]bool{"first": false}}
	return Compile(config, nil, cc)
}

func compile(t *testing.T, lines string) *Gate {
	t.Helper()
	g, err := tryCompile(lines)
	if err != nil {
		t.Fatal(err)
	}
	g.Identify(keys.Variant{})
	return g
}

func newRequest(target, token string) *keys.Request {
	r := httptest.NewRequestWithContext(context.Background(), http.MethodGet, target, nil)
	if token != "" {
		r.Header.Set("Authorization", "Bearer "+token)
	}
	replacer := caddy.NewReplacer()
	return &keys.Request{HTTP: caddyhttp.PrepareRequest(r, replacer, nil, nil), Replacer: replacer}
}

func statusOf(err error) int {
	refusal, _ := errors.AsType[caddyhttp.HandlerError](err)
	return refusal.StatusCode
}

func wantEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// A site is a gate, a store in this process, and a backend that answers the checks.
type site struct {
	gate        *Gate
	store       *local.Store
	environment fetch.Environment
	now         time.Time
	answer      http.HandlerFunc
	checks      int
}

func newSite(t *testing.T, lines string, answer http.HandlerFunc) *site {
	t.Helper()
	s := &site{gate: compile(t, lines), now: time.Now(), answer: answer}
	report := telemetry.New()
	clock := func() time.Time { return s.now }
	s.store = local.New(clock, report)
	s.store.Configure(64<<20, 0)
	s.environment = fetch.Environment{
		Store:      s.store,
		Now:        clock,
		Telemetry:  report,
		Background: background.NewGroup(report),
	}
	t.Cleanup(func() {
		s.environment.Background.Stop()
		s.store.Close()
	})
	return s
}

func respond(status int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) error {
	s.checks++
	s.answer(w, r)
	return nil
}

func (s *site) ask(r *keys.Request, client http.ResponseWriter) Verdict {
	s.gate.Guards(r)
	reader := fetch.NewReader(s.gate.Fetch, s.environment)
	return s.gate.Ask(reader, s.gate.CheckOf(r), Visitor{Request: r.HTTP, Client: client, Next: s})
}

const passed = 0

// visit returns the status of the refusal, or passed.
func (s *site) visit(token string) int {
	r := newRequest("/api/a", token)
	client := httptest.NewRecorder()
	verdict := s.ask(r, client)
	if verdict.Passed {
		return passed
	}
	if err := s.gate.Refuse(verdict, client, r.HTTP); err != nil {
		return statusOf(err)
	}
	return client.Code
}

func TestMisuseIsRefusedWithItsLine(t *testing.T) {
	for line, want := range map[string]string{
		"otherwise pass":          "write bypass or refuse",
		"otherwise":               "bypass|refuse",
		"otherwise bypass refuse": "bypass|refuse",
		"store_if a==1":           "is not a test",
		"store_if":                "PATH=V",
	} {
		_, err := tryCompile("check /me ; " + line)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), ":3") {
			t.Errorf("%s gives %v, want %q at line 3", line, err, want)
		}
	}
}

func TestARequestThatCannotBeChecked(t *testing.T) {
	for _, c := range []struct {
		lines   string
		target  string
		session *keys.Document
		want    int
	}{
		{"check /c/{session.class}", "/api/a", nil, http.StatusUnauthorized},
		{"check /c/{session.class}", "/api/a", keys.AmbiguousDocument(), http.StatusBadRequest},
		{"check /c/{session.class} ; optional", "/api/a", keys.UnknownDocument(), http.StatusServiceUnavailable},
		{"check /c/{query.id}", "/api/a?id=1&id=2", nil, http.StatusBadRequest},
		{"check /c/{query.id}", "/api/a?id=..", nil, http.StatusBadRequest},
		{"check /c/{name}", "/files//a", nil, http.StatusBadRequest},
		{"check /c/{gate.first.id} ; optional", "/api/a", nil, http.StatusUnauthorized},
		{"param id {gate.first.id} default=0 ; check /c/{id}", "/api/a", nil, http.StatusUnauthorized},
	} {
		checkOf := func(lines string) Check {
			g := compile(t, lines)
			r := newRequest(c.target, "")
			r.Session = c.session
			r.SetGate("first", keys.UnknownDocument())
			wantEqual(t, c.target+" is guarded", g.Guards(r), true)
			return g.CheckOf(r)
		}
		name := c.lines + " for " + c.target
		wantEqual(t, name, statusOf(checkOf(c.lines).Refusal), c.want)
		wantEqual(t, name+" under refuse", checkOf(c.lines+" ; otherwise refuse").Action, Refuse)
		wantEqual(t, name+" under bypass", checkOf(c.lines+" ; otherwise Bypass").Action, Bypass)
	}
}

func TestAnOptionalGateIsSkippedUnderBypassToo(t *testing.T) {
	g := compile(t, "check /c/{session.class} ; optional ; otherwise bypass")
	wantEqual(t, "the action", g.CheckOf(newRequest("/api/a", "")).Action, Skip)
}

func TestAYesLastsUntilItsTTLOrAPurge(t *testing.T) {
	s := newSite(t, "check /me ; key who ; ttl 1m", respond(http.StatusOK, `{"id":7}`))
	wantChecks := func(when, token string, want int) {
		t.Helper()
		before := s.checks
		verdict := s.ask(newRequest("/api/a", token), httptest.NewRecorder())
		wantEqual(t, "the answer "+when, string(verdict.Answer), `{"id":7}`)
		wantEqual(t, "checks "+when, s.checks-before, want)
	}
	wantChecks("at first", "ann", 1)
	wantChecks("again", "ann", 0)
	wantChecks("for another user", "bob", 1)
	s.now = s.now.Add(time.Minute)
	wantChecks("past the TTL", "ann", 1)
	wantEqual(t, "the purge", s.store.Purge(&invalidate.Purge{Keys: []string{"who"}}), nil)
	wantChecks("after a purge", "ann", 1)
}

func TestANoIsRelayedAndNotKept(t *testing.T) {
	for _, status := range []int{http.StatusFound, http.StatusUnauthorized, http.StatusServiceUnavailable} {
		s := newSite(t, "check /me ; ttl 1m ; store_if ok", respond(status, "no"))
		wantEqual(t, "the refusal", s.visit("ann"), status)
		wantEqual(t, "the second refusal", s.visit("ann"), status)
		wantEqual(t, "checks", s.checks, 2)
	}
}

const viewerKnown = `{"data":{"viewer":{"id":7}}}`

func TestASuccessThatFailsStoreIfIsANo(t *testing.T) {
	const gate = "check /me ; ttl 1m ; store_if data.viewer.id !errors"
	for name, answer := range map[string]http.HandlerFunc{
		"no viewer":  respond(http.StatusOK, `{"data":{"viewer":null}}`),
		"errors":     respond(http.StatusOK, `{"data":{"viewer":{"id":7}},"errors":[{}]}`),
		"a page":     respond(http.StatusOK, "<h1>Sign in</h1>"),
		"no content": respond(http.StatusNoContent, ""),
	} {
		s := newSite(t, gate, answer)
		wantEqual(t, name, s.visit("ann"), http.StatusForbidden)
		wantEqual(t, name+" again", s.visit("ann"), http.StatusForbidden)
		s.answer = respond(http.StatusOK, viewerKnown)
		wantEqual(t, "a yes after "+name, s.visit("ann"), passed)
		wantEqual(t, "the kept yes", s.visit("ann"), passed)
		wantEqual(t, "checks", s.checks, 3)
	}
}

func TestStoreIfJudgesAYesThatIsNotKept(t *testing.T) {
	s := newSite(t, "check /me ; store_if data.viewer.id", respond(http.StatusOK, viewerKnown))
	wantEqual(t, "a yes", s.visit("ann"), passed)
	s.answer = respond(http.StatusOK, `{}`)
	wantEqual(t, "a no", s.visit("ann"), http.StatusForbidden)
}

func TestAStaleYesStandsInForNothing(t *testing.T) {
	s := newSite(t, "check /me ; store_if data.viewer.id", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "max-age=60, stale-if-error=600, stale-while-revalidate=600")
		respond(http.StatusOK, viewerKnown)(w, r)
	})
	wantEqual(t, "a yes", s.visit("ann"), passed)
	s.now = s.now.Add(2 * time.Minute)
	s.answer = respond(http.StatusBadGateway, "")
	wantEqual(t, "a failure", s.visit("ann"), http.StatusBadGateway)
	s.answer = respond(http.StatusOK, `{}`)
	wantEqual(t, "a failed test", s.visit("ann"), http.StatusForbidden)
}

func TestAYesUnderOtherTestsIsNotReused(t *testing.T) {
	s := newSite(t, "check /me ; ttl 1m", respond(http.StatusOK, `{"role":"guest"}`))
	wantEqual(t, "with no test", s.visit("ann"), passed)
	s.gate = compile(t, "check /me ; ttl 1m ; store_if role=admin")
	wantEqual(t, "as an admin", s.visit("ann"), http.StatusForbidden)
	s.gate = compile(t, "check /me ; ttl 1m ; store_if role")
	wantEqual(t, "with any role", s.visit("ann"), passed)
	s.gate = compile(t, "check /me ; ttl 1m ; store_if role role!=guest")
	wantEqual(t, "with one more test", s.visit("ann"), http.StatusForbidden)
}

func TestAYesEndsWithItsToken(t *testing.T) {
	s := newSite(t, "check /me ; ttl 1h", respond(http.StatusOK, "{}"))
	encode := base64.RawURLEncoding.EncodeToString
	claims := fmt.Appendf(nil, `{"exp":%d}`, s.now.Add(time.Minute).Unix())
	token := encode([]byte(`{"alg":"HS256"}`)) + "." + encode(claims) + ".c2ln"
	wantEqual(t, "a yes", s.visit(token), passed)
	s.answer = respond(http.StatusUnauthorized, "expired")
	wantEqual(t, "the kept yes", s.visit(token), passed)
	s.now = s.now.Add(2 * time.Minute)
	wantEqual(t, "past exp", s.visit(token), http.StatusUnauthorized)
}

func TestOneKeyHoldsManyUsers(t *testing.T) {
	const users = 2 * route.DefaultMaxVariants
	s := newSite(t, "check /me ; key who ; ttl 1m", respond(http.StatusOK, "{}"))
	for i := range 2 * users {
		s.visit(fmt.Sprint("user", i%users))
	}
	wantEqual(t, "checks", s.checks, users)
}

func TestDiscardEndsARefusalThatStreams(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ended := false
		s := newSite(t, "check /me ; ttl 1m ; otherwise bypass", func(w http.ResponseWriter, r *http.Request) {
			respond(http.StatusForbidden, strings.Repeat("x", route.DefaultMaxBody+1))(w, r)
			<-r.Context().Done()
			ended = true
		})
		client := httptest.NewRecorder()
		verdict := s.ask(newRequest("/api/a", "ann"), client)
		wantEqual(t, "ended before Discard", ended, false)
		verdict.Discard()
		wantEqual(t, "ended", ended, true)
		wantEqual(t, "what the client got", client.Body.String(), "")

		s.answer = respond(http.StatusOK, "{}")
		wantEqual(t, "the next check", s.ask(newRequest("/api/a", "ann"), client).Result, cachestatus.ResultMiss)
	})
}

func TestAYesCoversTheIdentityHeadersThatItsCheckGot(t *testing.T) {
	config := Config{Name: "g", Check: "/me", Key: "me:{session.uid}"}
	shared := &route.CompileContext{Expand: conf.FromEnvironment, HasSession: true, Gates: map[string]bool{}}
	g, err := Compile(config, nil, shared)
	if err != nil {
		t.Fatal(err)
	}
	variantOf := func(header http.Header) keys.Variant {
		r := newRequest("/api/a", "")
		r.HTTP.Header = header
		r.Session = keys.JSONDocument([]byte(`{"uid":5}`))
		return g.CheckOf(r).Slot.Variant
	}
	plain := variantOf(http.Header{})
	for _, name := range []string{"X-Tenant-Id", "X-Tenant-Key", "X-Org-Key"} {
		wantEqual(t, "shared with another "+name, variantOf(http.Header{name: {"b"}}) == plain, false)
	}
	wantEqual(t, "shared with another X-Api-Key", variantOf(http.Header{"X-Api-Key": {"b"}}) == plain, true)
	wantEqual(t, "shared with another cookie", variantOf(http.Header{"Cookie": {"a=b"}}) == plain, true)
}
