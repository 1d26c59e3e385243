package invalidate_test

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/override"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func wantPurge(t *testing.T, r route, rule string, w write, want string) {
	t.Helper()
	if got := names(w.purge(r.target(t, rule))); got != want {
		t.Errorf("%s %s under %q: purged %q, want %q", w.line, w.body, rule, got, want)
	}
}

func TestOnlyTheRoutesOwnPatternReplacesTheImpliedPurge(t *testing.T) {
	for rule, want := range map[string]string{
		"PUT /users/:id id=me":     "user:me",
		"PUT /users/:who/ id=me":   "user:me",
		"PUT /* id=me":             "user:7 user:me",
		"PUT /users/* id=me":       "user:7 user:me",
		"PUT /users/:id/* id=me":   "user:7 user:me",
		"PUT /:kind/:id id=me":     "user:7 user:me",
		"PUT /users/7 id=me":       "user:7 user:me",
		"PUT /* id={session.user}": "user:7",
		"POST /users/:id id=me":    "user:7",
	} {
		wantPurge(t, user, rule, write{line: "PUT /users/7"}, want)
	}
}

func TestAMethodInTheQueryFiresItsRules(t *testing.T) {
	wantPurge(t, user, "DELETE /avatars/:id", write{line: "POST /avatars/7?_method=delete"}, "user:7")
	wantPurge(t, user, "DELETE /avatars/:id", write{line: "POST /avatars/7?_method=put"}, "")
	wantPurge(t, user, "POST /users/:id id=me", write{line: "POST /users/7?_method=put"}, "user:7 user:me")
}

func TestAnUnknownMethodFiresEachRuleOfThePath(t *testing.T) {
	target := user.target(t, "PUT /users/:id id=put", "DELETE /users/:id id=delete", "PUT /other id=other", "event A")
	request := &keys.Request{HTTP: httptest.NewRequest(http.MethodPost, "/users/7", nil)}
	plan := invalidate.Plan{}
	for _, match := range target.OnWrite(request.HTTP, override.Methods{Any: true}, nil) {
		plan.Add(match, request, false)
	}
	if got := names(plan.Whole("", false)); got != "user:7 user:delete user:put" {
		t.Errorf("purged %q", got)
	}
}

func TestAnExactMatchAllowsNoOtherReading(t *testing.T) {
	trigger, err := invalidate.NewTrigger(invalidate.Rule{Methods: []string{"POST"}, Path: "/users/:id"}, nil)
	must(t, err)
	for target, want := range map[string]bool{
		"/users/7":                true,
		"/users/7?_method=post":   true,
		"/users/7?_method=DELETE": false,
		"/users/a%2Fb":            false,
	} {
		if _, got := trigger.Exact(httptest.NewRequest(http.MethodPost, target, nil)); got != want {
			t.Errorf("%s: got %t", target, got)
		}
	}
}

func TestAnEncodedSlashPurgesByEachReading(t *testing.T) {
	files := route{path: "/repos/:id/*", key: "repo:{id}"}
	wantPurge(t, files, byBody, write{line: "PUT /repos/a%2fb/readme"}, "repo:a repo:a%2Fb")
	wantPurge(t, user, "POST /of/:id/*", write{line: "POST /of/a%2Fb"}, "user:a user:a%2Fb")
}

func TestARuleBindsEachElement(t *testing.T) {
	const rule = "POST /save id={body.members.*.id}"
	for body, want := range map[string]string{
		`{"members":[{"id":7},{"id":"8"}]}`: "user:7 user:8",
		`{"members":[]}`:                    "",
		`{"members":[{"id":7},{}]}`:         wholeRoute,
		`{}`:                                wholeRoute,
	} {
		wantPurge(t, user, rule, save(body), want)
	}
}

func TestOnlyAPurgeRuleTakesAStarInAPath(t *testing.T) {
	rule, err := invalidate.ParseRule([]string{"POST", "/save", "id={body.members.*.id}"})
	must(t, err)
	if _, err := invalidate.NewTrigger(rule, nil); err == nil || !strings.Contains(err.Error(), "one value") {
		t.Errorf("got %v", err)
	}
}
