package pipeline

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// feedDown reports whether a change to one of the tables of a route or gate could go unpurged.
func (x *exchange) feedDown(tables []string) bool {
	return tables != nil && !x.node.Feed.Serves(x.node.Now(), tables)
}

// awaitFeed is the barrier: it lets a client read what its write has committed.
func (x *exchange) awaitFeed(open *store.OpenWrite, effects *effects, outcome writeOutcome) {
	if !effects.changesTables || outcome == refused {
		return
	}
	early := open.TakePurgedEarly()
	early.Cause = "write " + open.Name()
	_ = x.node.Purger.Purge(early) // one that fails is owed
	x.node.AwaitFeed()
}

// awaitFeedIfWritten is the barrier for a GET that may have written, such as the link in a confirmation mail.
// While the feed is down there is nothing to wait for, since its routes bypass.
func (b *readBackend) awaitFeedIfWritten(r *http.Request, status int, header http.Header) {
	if !b.Rules.FollowsTables() || !isGet(r) || !mayHaveWritten(status, header) || b.isHarmlessGet(r) {
		return
	}
	if b.node.Feed.Serves(b.node.Now(), nil) {
		b.node.AwaitFeed()
	}
}

// mayHaveWritten reports whether the response to a GET looks like that of an action, and not like a plain read's.
func mayHaveWritten(status int, header http.Header) bool {
	return isFormRedirect(status) || header["Set-Cookie"] != nil || policy.SaysNoStore(header)
}
