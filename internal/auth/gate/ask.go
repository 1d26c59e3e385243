package gate

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

var refused = cachestatus.Bypassed(cachestatus.Gate)

// Visitor is the client's request that a check is about.
type Visitor struct {
	Request *http.Request
	Client  http.ResponseWriter
	Next    caddyhttp.Handler
	// Session, if set, must be unchanged after the check for a yes to be kept.
	Session fetch.Session
}

// Verdict is how a check ended.
type Verdict struct {
	Passed bool
	Result cachestatus.Result
	// Answer is the body of a yes.
	Answer []byte

	no *fetch.Result
}

// Ask gets the verdict from the cache or the backend. A no must be passed to Refuse.
func (g *Gate) Ask(reader *fetch.Reader, check Check, visitor Visitor) Verdict {
	query := fetch.Query{
		Reader:  reader,
		Request: visitor.Request,
		Slots:   []store.Slot{check.Slot},
		// This rules out stale-while-revalidate, whatever the check's header says.
		Demands: policy.Demands{MinFresh: time.Nanosecond},
	}
	if hit, found := query.Peek(); found && succeeds(hit.Entry.Status) {
		return Verdict{Passed: true, Result: cachestatus.ResultHit, Answer: hit.Entry.Body}
	}
	return verdictOf(g.fetch(query, check, visitor))
}

func (g *Gate) fetch(query fetch.Query, check Check, visitor Visitor) fetch.Result {
	query.Request = backend.Get(visitor.Request, check.URL, g.headerOf(visitor.Request))
	query.Slots[0].Marks = g.Target.MarksOf(check.values)
	read := fetch.Read{
		Query:      query,
		Next:       g.check.Handler(visitor.Next),
		Client:     visitor.Client,
		Session:    visitor.Session,
		NeedsWhole: true,
	}
	result := read.Run()
	if result.Status.Forward == cachestatus.Bypass {
		return read.Direct(result.Status.Detail)
	}
	if result.Status.Detail == cachestatus.ServedStale { // a gate has no stale-if-error
		return fetch.Result{Kind: fetch.PassOn, Reply: reply.Reply{Status: refused}}
	}
	return result
}

func verdictOf(result fetch.Result) Verdict {
	if result.Kind == fetch.Entry && succeeds(result.Entry.Status) {
		return Verdict{Passed: true, Result: result.Status.Result(), Answer: result.Entry.Body}
	}
	no := result
	return Verdict{Result: no.Status.Result(), no: &no}
}

func (g *Gate) headerOf(r *http.Request) http.Header {
	header := http.Header{"Accept": {"application/json, */*"}}
	for name, values := range r.Header {
		if g.credentials.IsHeader(name) || slices.Contains(g.forwarded, name) {
			header[name] = values
		}
	}
	return header
}

// Refuse sends the check's own refusal, and fails closed if it made none.
func (g *Gate) Refuse(verdict Verdict, w http.ResponseWriter, r *http.Request) error {
	no := verdict.no
	if no.Kind == fetch.Entry || no.Kind == fetch.Stream {
		no.Status = refused
		return no.Send(w, r)
	}
	refused.AddTo(w.Header())
	if err := no.Err(); errors.As(err, new(caddyhttp.HandlerError)) {
		return err
	}
	return g.refusal(http.StatusBadGateway, "the check gave no whole answer of up to 4 MiB")
}
