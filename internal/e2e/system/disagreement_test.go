package system

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var disagreeingViews = map[string]string{
	"7": `[{"id":1,"by":null,"doneByMe":"a-secret"}]`,
	"8": `[{"id":1,"by":null,"doneByMe":false}]`,
	"":  `[{"id":1,"by":null}]`,
}

func TestViewersWhoDisagreeOnASharedRow(t *testing.T) {
	t.Parallel()
	site := rig.Site{Directive: personalSite.Directive + `
		route /cured/:list {
			key cured:{list}
			param viewer {header.X-Account} default=guest
			scope shared
		}`}
	onFleets(t, site, func(t *testing.T, s *system) {
		s.run(t, "each gets their own", (*system).eachViewerGetsTheirOwn)
		s.run(t, "also when they fill side by side", (*system).viewersFillSideBySide)
		s.run(t, "a viewer param cures it", (*system).viewerParamCures)
		s.run(t, "a guest's hit has the security headers", (*system).guestKeepsSecurityHeaders)
	})
}

func (s *system) wantOwnViews(t *testing.T, path string, accounts ...string) {
	t.Helper()
	for _, account := range accounts {
		s.a.Get(t, path, viewer(account)...).WantBody(t, disagreeingViews[account])
		s.b.Get(t, path, viewer(account)...).WantBody(t, disagreeingViews[account])
	}
}

func (s *system) eachViewerGetsTheirOwn(t *testing.T) {
	const path = "/lists/disagree"
	s.serveViews(path, disagreeingViews)
	s.wantOwnViews(t, path, "7", "8", "8", "7", "", "7", "8")
	s.a.Send(t, http.MethodPost, path+"/rows", `{"by":null}`)
	s.wantOwnViews(t, path, "7", "", "8", "7")

	log := s.a.Log()
	rig.WantText(t, log, "disagree on a shared row", "doneByMe", "viewer param")
	if strings.Contains(log, "a-secret") {
		t.Errorf("the log has a row's value: %s", log)
	}
}

func (s *system) viewersFillSideBySide(t *testing.T) {
	const path = "/lists/side-by-side"
	s.serveViews(path, disagreeingViews)
	hold := s.backend.Hold("GET " + path)
	slow := s.a.Begin(http.MethodGet, path, nil, viewer("7")...)
	hold.AwaitReached(t)
	s.b.Get(t, path, viewer("8")...).WantBody(t, disagreeingViews["8"])
	hold.Release()
	slow.Reply(t).WantBody(t, disagreeingViews["7"])
	s.wantOwnViews(t, path, "8", "7")
}

func (s *system) viewerParamCures(t *testing.T) {
	const path = "/cured/1"
	s.serveViews(path, disagreeingViews)
	s.wantOwnViews(t, path, "7", "8", "", "7", "8", "")
	s.backend.WantCalls(t, "GET "+path, 3)
	s.a.Send(t, http.MethodPut, path, nil)
	s.wantOwnViews(t, path, "7", "8", "")
	s.backend.WantCalls(t, "GET "+path, 6)
}

func (s *system) guestKeepsSecurityHeaders(t *testing.T) {
	const path = "/lists/secured"
	s.backend.Handle("GET "+path, rig.Respond(http.StatusOK, array(shared1),
		"Content-Security-Policy", "default-src 'none'", "X-Content-Type-Options", "nosniff", "X-Unread", "3"))
	s.a.Get(t, path, viewer("7")...).Want(t, "stored")
	s.b.Get(t, path).Want(t, "hit").
		WantHeader(t, "Content-Security-Policy", "default-src 'none'").
		WantHeader(t, "X-Content-Type-Options", "nosniff").
		WantHeader(t, "X-Unread", "")
}
