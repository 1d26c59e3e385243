package suggest_test

import (
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice/suggest"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// wantOne checks for one suggestion with that line and those words, or without words for none.
func wantOne(t *testing.T, got []suggest.Suggestion, line, words string) {
	t.Helper()
	switch {
	case words == "" && len(got) == 0:
	case words == "" || len(got) != 1 || got[0].Line != line || !strings.Contains(got[0].Text, words):
		t.Errorf("got %q, want the line %q and the words %q", got, line, words)
	}
}

func inVain(name string) advice.Trigger {
	return advice.Trigger{Name: name, Count: 5, Refills: 5, FallBack: true, Current: true}
}

func forTrigger(trigger advice.Trigger) []suggest.Suggestion {
	return suggest.ForPurges(&invalidate.Target{Code: "news"}, advice.Purges{Triggers: []advice.Trigger{trigger}})
}

func TestHarmlessIsALineThatLoads(t *testing.T) {
	for name, line := range map[string]string{
		"POST /tracking/:id":                "harmless POST /tracking/:id",
		"PUT /a/:id/b/:id/":                 "harmless PUT /a/:id/b/:id2/",
		"POST /":                            "harmless POST /",
		"POST /:id":                         "", // would cover writes of all kinds
		"POST //tracking":                   "", // harmless matches canonical paths only
		"POST /a/../tracking":               "",
		"OTHER /tracking":                   "",
		"insert public.audit":               "harmless insert public.audit",
		"insert public.sessions":            "harmless insert public.sessions",
		"update public.users (last_active)": "harmless column public.users.last_active",
		"update app.tokens (seen, uses)":    "harmless column app.tokens.seen app.tokens.uses",
		"update public.users (a b)":         "",
		"insert public.a b":                 "",
	} {
		t.Run(name, func(t *testing.T) { wantOne(t, forTrigger(inVain(name)), line, line) })
	}
}

func TestNothingThatMayEndAccessIsSuggested(t *testing.T) {
	for _, name := range []string{
		"delete public.sessions",
		"truncate public.sessions",
		"DELETE /sessions/:id",
		"POST /auth/sign-out",
		"POST /oauth2/revoke",
		"insert public.token_blacklist_blacklistedtoken",
		"insert public.user_bans",
		"update public.users (active, last_login)",
		"update public.users (token_version)",
		"update public.sessions (expiresAt)",
		"update public.tokens (revoked_at)",
	} {
		t.Run(name, func(t *testing.T) { wantOne(t, forTrigger(inVain(name)), "", "") })
	}
}

func TestAnUpdateWithoutItsOldRowGetsTheCureAndNoLine(t *testing.T) {
	wantOne(t, forTrigger(inVain("update public.tokens")), "", "REPLICA IDENTITY FULL")
}

func TestAnUpdateThatChangesNothingGetsAdviceAndNoLine(t *testing.T) {
	wantOne(t, forTrigger(inVain("update public.reads ()")), "", "harmless column public.reads.COLUMN")
}

func TestScopePrivateIsSuggestedWhereMostReadsBypass(t *testing.T) {
	wantOne(t, suggest.ForCredentials(6, 10), "scope private", "6 of 10")
	wantOne(t, suggest.ForCredentials(5, 10), "", "")
	wantOne(t, suggest.ForCredentials(2, 2), "", "")
}

func TestHarmlessIsSuggestedOnlyWhereItWouldHelp(t *testing.T) {
	for name, change := range map[string]func(*advice.Trigger){
		"a rule":           func(trigger *advice.Trigger) { trigger.FallBack = false },
		"an older config":  func(trigger *advice.Trigger) { trigger.Current = false },
		"a logout":         func(trigger *advice.Trigger) { trigger.MayLogOut = true },
		"few purges":       func(trigger *advice.Trigger) { trigger.Count = 4 },
		"few refills":      func(trigger *advice.Trigger) { trigger.Refills = 4 },
		"changed the same": func(trigger *advice.Trigger) { trigger.Changes = []string{"news"} },
	} {
		trigger := inVain("POST /likes")
		change(&trigger)
		t.Run(name, func(t *testing.T) { wantOne(t, forTrigger(trigger), "", "") })
	}
}

func TestAWriteThatChangesAnotherRouteNeedsARuleFirst(t *testing.T) {
	trigger := inVain("POST /likes")
	trigger.Changes = []string{"items"}
	wantOne(t, forTrigger(trigger), "", "items changed after it")
}

func given(verdict advice.Verdict, writes ...advice.Count) advice.Differences {
	differences := advice.Differences{Count: 10, Writes: writes}
	differences.Current[verdict] = true
	return differences
}

func TestASuggestedRuleBindsNoParamOfTheRoute(t *testing.T) {
	differences := given(advice.Unexplained, advice.Count{Name: "POST /comments/:id", Count: 5})
	got := suggest.ForDifferences(suggest.Route{Params: []string{"id"}}, differences)
	wantOne(t, got, "purge_on POST /comments/:id2", "5 of 10")
}

func TestEachVerdictHasItsAdvice(t *testing.T) {
	var plain suggest.Route
	rare := advice.Count{Name: "POST /comments", Count: 4}
	wantOne(t, suggest.ForDifferences(plain, given(advice.Unexplained, rare)), "", "no write through this node")
	wantOne(t, suggest.ForDifferences(plain, given(advice.Refused)), "", "lost their access")
	wantOne(t, suggest.ForDifferences(suggest.Route{Shared: true}, given(advice.Refused)), "", "scope private")
	wantOne(t, suggest.ForDifferences(plain, given(advice.DuringWrite)), "fence", "a write was open")
	wantOne(t, suggest.ForDifferences(suggest.Route{Fenced: true}, given(advice.DuringWrite)), "", "")
	wantOne(t, suggest.ForDifferences(plain, advice.Differences{Count: 10}), "", "")
}
