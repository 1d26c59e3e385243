package route

import (
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

func TestWhatARouteTakesForACredential(t *testing.T) {
	for _, c := range []struct {
		line, header string
		want         bool
	}{
		{"", "X-Badge", true},
		{"vary X-Badge", "X-Badge", true},
		{"", "X-Other", false},
		{"", "X-Tenant-Id", true},
		{"vary x-tenant-id", "X-Tenant-Id", false},
		{"param tenant {header.x-tenant-id}", "X-Tenant-Id", false},
		{"group t:{header.X-Tenant-Id}", "X-Tenant-Id", false},
		{"vary X-Tenant-Id", "X-User-Id", true},
		{"vary X-Tenant-Id ; credentials X-Tenant-*", "X-Tenant-Id", true},
		{"vary Authorization", "Authorization", true},
	} {
		r := compiled(t, "route /a { ; "+c.line+" ; }", "X-Badge")
		if got := r.Coverage.Credentials.In(requestOn(r, "GET /a ; "+c.header+": 1")); got != c.want {
			t.Errorf("%s under %q: got %t", c.header, c.line, got)
		}
	}
}

func TestAnIdentityHeaderIsReadableInAKey(t *testing.T) {
	r := compiled(t, "route /a { ; key a:{header.X-Tenant-Id} ; }")
	if key, _ := namesOf(r, "GET /a ; X-Tenant-Id: acme"); key != "a:acme" {
		t.Errorf("got %s", key)
	}
}

func TestAGatesCredentialsChangeOnlyWhatTheyKeepApart(t *testing.T) {
	for scope, changes := range map[string]bool{Anonymous: true, Private: true, Shared: false} {
		lines := "scope " + scope + " ; credentials X-A ; route /a"
		if got := compiled(t, lines).Identity() != compiled(t, lines, "X-Badge").Identity(); got != changes {
			t.Errorf("scope %s: a change is %t", scope, got)
		}
	}
}

func TestWhoIsUnidentified(t *testing.T) {
	for _, c := range []struct {
		lines, request string
		want           bool
	}{
		{"scope private", "GET /a ; X-Other: ann", true},
		{"scope private ; ignore cookie _ga", "GET /a ; Cookie: _ga=1", true},
		{"scope private", "GET /a ; Cookie: sid=1", false},
		{"scope private ; force private", "GET /a", false},
		{"scope shared", "GET /a", false},
	} {
		r := compiled(t, c.lines+" ; route /a")
		if got := r.Unidentified(requestOn(r, c.request)); got != c.want {
			t.Errorf("%s under %s: got %t", c.request, c.lines, got)
		}
	}
}

func TestWhenABodyIsRead(t *testing.T) {
	for line, want := range map[string]bool{
		"":                 false,
		"purge_on POST /b": false,
		"param q {body.q}": true,
		"ignore body ts":   true,
	} {
		r := compiled(t, "route GET|POST /a { ; "+line+" ; }")
		if r.ReadsBody("GET") != want || !r.ReadsBody("POST") {
			t.Errorf("%q: a GET's is read %t, a POST's %t", line, r.ReadsBody("GET"), r.ReadsBody("POST"))
		}
	}
}

func TestEachSetOfCredentialsOwnsItsSlots(t *testing.T) {
	owner := func(scope, request string) string {
		r := compiled(t, "scope "+scope+" ; route /a")
		slots := make([]store.Slot, 1)
		r.SetOwner(slots, requestOn(r, request))
		return slots[0].Owner
	}
	ann := owner(Private, "GET /a ; Authorization: ann")
	if ann != owner(Private, "GET /a?page=2 ; Authorization: ann") ||
		ann == owner(Private, "GET /a ; Authorization: bob") {
		t.Error("the owner does not follow the credentials")
	}
	if got := owner(Shared, "GET /a ; Authorization: ann"); got != "" {
		t.Errorf("a shared slot has the owner %q", got)
	}
}
