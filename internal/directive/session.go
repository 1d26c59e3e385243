package directive

import (
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func (x *Exchange) readSession() {
	switch id := x.Sessions.ID(x.r.Header); {
	case x.bound != nil:
	case id.State == keys.Ambiguous:
		x.Request.Session = keys.AmbiguousDocument()
	case id.State == keys.Present:
		x.sessionID, x.Request.Session = id.Text, x.Sessions.See(id.Text)
	}
}

// sessionUnchanged makes a test of whether the params that come from the session still have their values.
func (x *Exchange) sessionUnchanged(params keys.Params) func() bool {
	if x.sessionID == "" {
		return nil
	}
	if params.Kinds()&keys.FromGate != 0 { // its answer is about the session as it was
		for _, g := range x.Gates {
			params = slices.Concat(params, g.Target.Params)
		}
	}
	if params.Kinds()&keys.FromSession == 0 {
		return nil
	}
	return func() bool {
		before, now := keys.Request{Session: x.Request.Session}, keys.Request{Session: x.Sessions.Read(x.sessionID)}
		for i := range params {
			if p := &params[i]; p.Source.Kind() == keys.FromSession && p.Read(&before) != p.Read(&now) {
				return false
			}
		}
		return true
	}
}

// IndexSession adds to its index the session that the request showed, changed
// or was given. It runs last, since express-session saves only as its response ends.
func (x *Exchange) IndexSession() {
	sessions := x.Sessions
	if sessions == nil || !sessions.Indexed() {
		return
	}
	id := sessions.Issued(x.w.Header())
	if id == "" {
		onRoute := x.Route != nil // such a read changes no session, and a hit must stay cheap
		unreadable := x.Request.Session != nil && !x.Request.Session.IsObject()
		if onRoute && x.loaded&keys.FromSession != 0 || unreadable {
			return
		}
		if id = sessions.ID(x.r.Header).Text; id == "" || onRoute && sessions.Seen(id) {
			return
		}
	}
	sessions.See(id)
}
