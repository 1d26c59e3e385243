package gate

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/bearer"
	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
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
	// BadToken says that the directive verifies tokens, and the visitor's is not valid.
	BadToken bool
	// FeedDown says that a purge could be missing, so no yes is used or kept.
	FeedDown bool
}

// Verdict is how a check ended.
type Verdict struct {
	Passed bool
	Result cachestatus.Result
	// Answer is the body of a yes.
	Answer []byte

	no *fetch.Result
	// failedTest says that the no is a 2xx which fails store_if.
	failedTest bool
}

// Discard ends a no that the client will not get, whose body may still be on its way.
func (v *Verdict) Discard() { v.no.Discard() }

// Ask gets the verdict from the cache or the backend. A no must be discarded, or passed to Refuse.
func (g *Gate) Ask(reader *fetch.Reader, check Check, visitor Visitor) Verdict {
	check.Slot.Variant = reader.UnderSchema(check.Slot.Variant)
	query := fetch.Query{
		Reader:  reader,
		Request: visitor.Request,
		Slots:   []store.Slot{check.Slot},
		// This rules out stale-while-revalidate, whatever the check's header says.
		Demands: policy.Demands{MinFresh: time.Nanosecond},
	}
	if visitor.FeedDown {
		return g.verdictOf(g.newRead(query, check, visitor).Direct(cachestatus.FeedDown))
	}
	// A token that has expired has outlived any yes that it got.
	if visitor.BadToken || bearer.Expired(&g.credentials, visitor.Request, reader.Now) {
		return g.verdictOf(g.newRead(query, check, visitor).Direct(cachestatus.Token))
	}
	if hit, found := query.Peek(); found && succeeds(hit.Entry.Status) {
		return Verdict{Passed: true, Result: cachestatus.ResultHit, Answer: hit.Entry.Body}
	}
	read := g.newRead(query, check, visitor)
	result := read.Run()
	if result.Kind == fetch.PassOn && result.Status.Forward == cachestatus.Bypass {
		result = read.Direct(result.Status.Detail)
	}
	return g.verdictOf(result)
}

// newRead gives the query what a hit from memory does without.
func (g *Gate) newRead(query fetch.Query, check Check, visitor Visitor) *fetch.Read {
	slot := check.Slot
	slot.Marks = g.Target.MarksOf(check.values)
	slot.Owner = string(slot.Variant[:]) // each yes is one user's, so a key holds any number of them
	query.Slots = []store.Slot{slot}
	query.Request = backend.Get(visitor.Request, check.URL, g.headerOf(visitor.Request))
	return &fetch.Read{
		Query:      query,
		Next:       g.check.Handler(visitor.Next),
		Client:     visitor.Client,
		Session:    visitor.Session,
		NeedsWhole: true,
	}
}

func (g *Gate) verdictOf(result fetch.Result) Verdict {
	verdict := Verdict{Result: result.Status.Result()}
	switch {
	case result.Status.Detail == cachestatus.ServedStale: // a gate has no stale-if-error
		verdict.Result = cachestatus.ResultBypass
		verdict.failedTest = succeeds(result.Status.BackendStatus)
		verdict.no = &fetch.Result{Kind: fetch.PassOn}
	case result.Kind != fetch.Entry || !succeeds(result.Entry.Status):
		verdict.no = &result
	case !result.Cached && g.failsTest(result.Entry): // what is cached has passed
		verdict.failedTest = true
		verdict.no = &result
	default:
		verdict.Passed = true
		verdict.Answer = result.Entry.Body
	}
	return verdict
}

// failsTest holds any 2xx to store_if, even a 204, which a route would let by.
func (g *Gate) failsTest(answer *store.Entry) bool {
	body, _ := backend.Decoded(answer.Header.Map(), answer.Body, g.Fetch.MaxBody)
	return g.Fetch.Rules.FailsCondition(http.StatusOK, body)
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
	if verdict.failedTest {
		refused.AddTo(w.Header())
		return g.refusal(http.StatusForbidden, "the check's answer fails store_if")
	}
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
