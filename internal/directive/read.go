package directive

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/personal"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// Read answers a request on a route.
func (x *Exchange) Read() error {
	if reason := x.Name(); reason != "" {
		return x.bypass(cachestatus.Bypassed(reason))
	}
	if x.Route.Config.Observe {
		return x.observe()
	}
	var result fetch.Result
	if !x.Job.Peek(&result.Reply) {
		x.prepareFetch()
		result = x.Job.Run(x.w)
	}
	if result.Status.Result() == cachestatus.ResultHit && result.Entry != nil {
		x.verifySometimes()
	}
	return x.finish(&result)
}

// Name works out the request's key and variant, or else why it must bypass the cache.
func (x *Exchange) Name() cachestatus.Detail {
	r, job := x.Route, &x.Job
	job.Reader, job.Next, job.Request = &r.Reader, x.next, x.r
	if x.r.Header["Upgrade"] != nil && !slices.Contains(x.r.Header["Upgrade"], "h2c") {
		return cachestatus.Upgrade
	}
	x.load(r.Needs|keys.FromBody, r.Config.MaxBody)
	if !x.bodyWhole || int64(len(x.body)) > r.Config.MaxBody {
		return cachestatus.TooLarge
	}
	job.Body = x.body
	x.takeFilter()
	if reason := x.admit(); reason != "" {
		return reason
	}
	var state keys.State
	if x.Values, state = r.Values(&x.Request, x.bound, x.valueSpace[:0]); state != keys.Present {
		return x.whyUnusable(state)
	}
	slots, err := r.Slots(x.identity(), x.Values, x.slotSpace[:0])
	switch {
	case errors.Is(err, keys.ErrTooLarge):
		return cachestatus.TooLarge
	case err != nil:
		return cachestatus.Ambiguous
	}
	if job.Slots = slots; r.Layout != nil {
		job.Parts = &personal.Viewer{Layout: r.Layout, Account: r.Account(x.Values)}
	}
	return ""
}

func (x *Exchange) whyUnusable(state keys.State) cachestatus.Detail {
	switch {
	case state == keys.Missing:
		return cachestatus.MissingParam
	case state == keys.Ambiguous:
		return cachestatus.Ambiguous
	case x.node != nil && x.node.Redis != nil && x.node.Redis.Conn().Epoch() == 0:
		return cachestatus.RedisDown
	}
	return cachestatus.SessionUnknown
}

// admit looks at all that is not the route's params.
func (x *Exchange) admit() cachestatus.Detail {
	r, job := x.Route, &x.Job
	if x.loose || keys.Misleading(x.r.Header) {
		return cachestatus.Ambiguous
	}
	if job.Demands = r.Reader.Rules.Demands(x.r.Header); job.Demands.Bypass != "" {
		return job.Demands.Bypass
	}
	job.Credentialed = r.Config.Scope == route.Anonymous && x.bound == nil && r.Coverage.Credentials.In(&x.Request)
	if job.Credentialed && r.Config.TTL != route.Origin {
		return policy.ReasonCredentials
	}
	return ""
}

// takeFilter keeps the filter's query names from the variant and the backend.
func (x *Exchange) takeFilter() {
	if x.Route.Filter == nil || x.r.URL.RawQuery == "" {
		return
	}
	var rest string
	if x.cut, rest = x.Route.Filter.Take(x.r.URL.RawQuery); rest != x.r.URL.RawQuery {
		stripped, target := *x.r, *x.r.URL
		target.RawQuery = rest
		stripped.URL, stripped.RequestURI = &target, target.RequestURI()
		x.Job.Request, x.Request.HTTP = &stripped, &stripped
	}
}

// prepareFetch gives the job what a hit from memory does without.
func (x *Exchange) prepareFetch() {
	job := &x.Job
	if job.Slots != nil {
		x.Route.Mark(job.Slots, x.Values)
		job.Unchanged = x.sessionUnchanged(x.Route.Target.Params)
	}
	job.Announce = func(s cachestatus.Status, header http.Header) { x.announce(&x.Route.meter, s, header) }
	if x.cut != nil {
		job.Whole = func(code int) bool { return code < http.StatusMultipleChoices }
	}
}

// bypass leaves the request to the backend. A filter still applies, since the backend may have none.
func (x *Exchange) bypass(s cachestatus.Status) error {
	if x.cut != nil && s.Forward == cachestatus.Bypass {
		x.prepareFetch()
		if result := x.Job.Direct(x.w, s.Detail); result.Entry != nil || result.Relay != nil {
			return x.finish(&result)
		}
	}
	x.count(&x.Route.meter, &s)
	if x.body != nil {
		backend.WithBody(x.Job.Request, x.body)
	}
	return s.Follow(x.w, func(w http.ResponseWriter) error { return x.next.ServeHTTP(w, x.Job.Request) })
}

func (x *Exchange) finish(result *fetch.Result) error {
	switch {
	case result.Streamed:
		return result.Relay(x.w)
	case result.Relay != nil:
		x.count(&x.Route.meter, &result.Status)
		return result.Status.Follow(x.w, result.Relay)
	case result.Entry == nil:
		return x.bypass(result.Status)
	}
	if x.Route.Filter != nil && result.Entry.Status < http.StatusMultipleChoices {
		x.applyFilter(&result.Reply)
	}
	if result.BrowserCache = x.Route.Config.BrowserCache; result.BrowserCache != "" {
		result.BrowserVary = x.Route.varyFor(x.r.Header)
	}
	x.count(&x.Route.meter, &result.Status)
	result.Send(x.w, x.r)
	return nil
}

func (x *Exchange) applyFilter(p *reply.Reply) {
	if x.cut == nil && !p.Entry.MadeETag {
		whole := *p.Entry
		whole.ETag, p.Entry = reply.ETag(whole.Body), &whole
	}
	if x.cut == nil {
		return
	}
	if body, ok := backend.Decoded(http.Header{"Content-Encoding": p.Entry.Header.Values("Content-Encoding")}, p.Entry.Body, x.Route.Config.MaxBody); ok {
		p.Entry = reply.WithBody(p.Entry, x.cut.Apply(body))
	}
}

func (x *Exchange) auditTerms() verify.Terms {
	terms := verify.Terms{Shared: x.Route.Config.Scope == route.Shared, Again: x.Route.Target.Again}
	if verify := x.Route.Config.Verify; verify != nil {
		terms.Ignore = verify.Ignore
	}
	return terms
}

func (x *Exchange) verifySometimes() {
	if verify := x.Route.Config.Verify; verify != nil && rand.Float64()*100 < verify.Percent {
		x.node.Auditor.Verify(func() *fetch.Job {
			x.prepareFetch()
			detached := x.Job.Detached()
			detached.Request.Method = map[bool]string{true: http.MethodPost, false: http.MethodGet}[x.r.Method == http.MethodPost]
			return detached
		}, x.auditTerms())
	}
}

// observe lets the backend answer, and counts what the cache would have done.
func (x *Exchange) observe() error {
	x.prepareFetch()
	observed := cachestatus.Bypassed(cachestatus.Observe)
	x.Job.Announce = func(_ cachestatus.Status, header http.Header) { observed.AddTo(header) }
	o := x.Job.Observe(x.w)
	x.Route.Requests[o.Result].Inc()
	x.Request.Replacer.Map(x.Route.placeholders[o.Result])
	if o.Result == cachestatus.ResultHit {
		x.node.Auditor.Compare(&x.Job, o.Seen, o.Response, x.auditTerms())
	}
	if o.Response.Streamed {
		return o.Response.Relay(x.w)
	}
	return observed.Follow(x.w, o.Response.Relay)
}
