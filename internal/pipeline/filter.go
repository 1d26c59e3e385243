package pipeline

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
)

// takeFilter takes the filter's names out of the query, so that neither the variant nor the backend sees them.
func (x *exchange) takeFilter() {
	query := x.r.URL.RawQuery
	if x.route.Filter == nil || query == "" {
		return
	}
	var rest string
	x.cut, rest = x.route.Filter.Take(query)
	if rest == query {
		return
	}
	target := *x.r.URL
	target.RawQuery = rest
	stripped := *x.r
	stripped.URL = &target
	stripped.RequestURI = target.RequestURI()
	x.query.Request = &stripped
	x.request.HTTP = &stripped
}

// applyFilter cuts a response down to what the request has asked for. On a route with a filter, each response gets an
// ETag made from the body that is sent, since the backend's would be the same for all cuts.
func (x *exchange) applyFilter(p *reply.Reply) {
	entry := p.Entry
	switch {
	case x.route.Filter == nil || entry.Status >= http.StatusMultipleChoices:
	case x.cut != nil:
		x.share.TakeEssential(2 * len(entry.Body)) // for the text that is parsed, and for what is cut from it
		coding := http.Header{"Content-Encoding": entry.Header.Values("Content-Encoding")}
		if body, ok := backend.Decoded(coding, entry.Body, x.route.Config.MaxBody); ok {
			p.Entry = reply.WithBody(entry, x.cut.Apply(body))
		}
	case !entry.MadeETag:
		whole := *entry
		whole.ETag = reply.ETag(whole.Body)
		p.Entry = &whole
	}
}
