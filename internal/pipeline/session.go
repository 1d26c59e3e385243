package pipeline

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func (x *exchange) readSession() {
	id := x.Sessions.ID(x.r.Header)
	switch {
	case x.bound != nil: // a prefetch has no session
	case id.State == keys.Ambiguous:
		x.request.Session = keys.AmbiguousDocument()
	case id.State == keys.Present:
		x.sessionID = id.Text
		x.request.Session = x.Sessions.See(id.Text)
	}
}

// readSessionAfter reads the session that a write's response has issued, or else the request's own once more.
func (x *exchange) readSessionAfter(response http.Header) *keys.Document {
	id := cmp.Or(x.Sessions.Issued(response), x.sessionID)
	if id == "" {
		return nil
	}
	return x.Sessions.Read(id)
}

// sessionOf lets a fill check that the session has not changed while it fetched. It returns nil if no param depends
// on the session.
func (x *exchange) sessionOf(params keys.Params) fetch.Session {
	if x.sessionID == "" {
		return nil
	}
	if params.Kinds()&keys.FromGate != 0 { // a gate's answer depends on the gate's own params
		for _, g := range x.Gates {
			params = slices.Concat(params, g.Target.Params)
		}
	}
	if params.Kinds()&keys.FromSession == 0 {
		return nil
	}
	return &sessionParams{x, params}
}

// sessionParams implements fetch.Session.
type sessionParams struct {
	x      *exchange
	params keys.Params
}

func (s *sessionParams) Unchanged() bool {
	before := keys.Request{Session: s.x.request.Session}
	now := keys.Request{Session: s.x.Sessions.Read(s.x.sessionID)}
	return !slices.ContainsFunc(s.params, func(p keys.Param) bool {
		return p.Source.Kind() == keys.FromSession && p.Read(&before) != p.Read(&now)
	})
}

// indexSession adds the session that the request sent, or that its response issued, to the index that destroy_on
// uses. It runs last, since express-session saves a session only as the response ends.
func (x *exchange) indexSession() {
	if x.Sessions == nil || !x.Sessions.Indexed() {
		return
	}
	id := x.Sessions.Issued(x.w.Header())
	if id == "" {
		id = x.shownSessionToIndex()
	}
	if id != "" {
		x.Sessions.See(id)
	}
}

// shownSessionToIndex returns the id of the request's session, or "" if it need not be indexed now. A read on a route
// changes no session and must stay cheap, so it skips one that was seen before.
func (x *exchange) shownSessionToIndex() (id string) {
	onRoute := x.route != nil
	unreadable := x.request.Session != nil && !x.request.Session.IsObject()
	if unreadable || onRoute && x.loaded&keys.FromSession != 0 {
		return ""
	}
	id = x.Sessions.ID(x.r.Header).Text
	if onRoute && x.Sessions.Seen(id) {
		return ""
	}
	return id
}
