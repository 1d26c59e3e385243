package postgres

import (
	"context"
	"encoding/json"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

const resubscribeAfter = 100 * time.Millisecond

// message is what the nodes tell each other about the feed. A node asks the reader whether all commits so far have been
// purged, and the reader answers once they have. A lost message only costs time, since a later answer covers each
// earlier question.
type message struct {
	Kind    kind   `json:"kind"`
	From    string `json:"from"`
	RuleSet string `json:"group,omitempty"`
	// Asked holds the sender's question, or all the questions that an answer covers.
	Asked questions `json:"asked,omitempty"`
	// Urgent marks a question for which a write waits.
	Urgent bool `json:"urgent,omitempty"`
	// CatalogLag is how long before an answer's questions the catalog was last checked. Later DDL may be unpurged.
	CatalogLag time.Duration `json:"catalog_lag,omitempty"`
	coverage
}

type kind string

const (
	kindQuestion kind = "question"
	kindAnswer   kind = "answer"
	kindStarted  kind = "started"
	kindStopped  kind = "stopped"
)

// questions maps a node to the time of its latest question, on that node's own clock.
type questions map[string]stamp

func (q questions) merge(other questions) {
	for node, asked := range other {
		q[node] = max(q[node], asked)
	}
}

// keepAsking sends this node's questions to the reader: at regular times, and at once when a write waits.
func (f *Feed) keepAsking(ctx context.Context) {
	for f.askSoon.wait(ctx, f.rules.Load().askGap()) {
		rules := f.rules.Load()
		if rules.needs.None() {
			continue
		}
		urgent := f.hasWaiters.Swap(false) // before the clock is read, so that the question covers those writes
		question := message{
			Kind:    kindQuestion,
			From:    f.node,
			RuleSet: rules.ruleSet,
			Asked:   questions{f.node: f.stamp(time.Now())},
			Urgent:  urgent,
		}
		if reading := f.reading.Load(); reading != nil {
			reading.inbox.addQuestion(question)
		} else {
			f.publish(question)
		}
	}
}

// tell delivers a reader's message to this node, and through Redis to the others unless it is for this node alone.
func (f *Feed) tell(m message) {
	m.From = f.node
	f.receive(m)
	if _, isOwn := m.Asked[f.node]; !isOwn || len(m.Asked) > 1 {
		f.publish(m)
	}
}

func (f *Feed) receive(m message) {
	switch m.Kind {
	case kindQuestion:
		if reading := f.reading.Load(); reading != nil {
			reading.inbox.addQuestion(m)
		}
	case kindAnswer:
		answer := proof{asked: m.Asked[f.node], reader: m.From, catalogLag: m.CatalogLag, coverage: m.coverage}
		f.accept(m.RuleSet, answer)
	case kindStarted:
		f.askSoon.raise()
	case kindStopped:
		f.forget(m.From)
		if m.From != f.node {
			f.electSoon.raise()
		}
	}
}

func (f *Feed) channel() string { return f.redis.Own("postgres") }

func (f *Feed) publish(m message) {
	if f.redis == nil {
		return
	}
	encoded, _ := json.Marshal(m) // it holds only text and numbers
	publish := redisconn.Command("publish", f.channel(), encoded)
	_ = f.redis.Send(redisconn.Control(publish)) // if it is lost, routes bypass
}

// listen receives the other nodes' messages until the context ends.
func (f *Feed) listen(ctx context.Context) {
	for {
		if !f.redisIsDown() {
			if err := f.listenOnce(ctx); redisconn.Refused(err) {
				f.report.Quiet().Error("Redis refuses the channel of the Postgres feed", zap.Error(err))
			}
		}
		if !background.Sleep(ctx, resubscribeAfter) {
			return
		}
	}
}

func (f *Feed) listenOnce(ctx context.Context) error {
	subscription, err := f.redis.Subscribe(ctx, f.redis.Client(), f.channel())
	if err != nil {
		return err
	}
	f.askSoon.raise()
	return subscription.Listen(ctx, func(received *redis.Message) {
		var m message
		if json.Unmarshal([]byte(received.Payload), &m) == nil && m.From != f.node {
			f.receive(m)
		}
	})
}
