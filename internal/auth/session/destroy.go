package session

import (
	"fmt"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/outbox"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const destroyStep = 200

// Destruction is the job of a matched destroy_on rule. It reports false unless the rule has each of its values.
func (s *Sessions) Destruction(rule invalidate.Firing, r *keys.Request) (outbox.Job, bool) {
	return s.destruction(func(name string) keys.Value {
		value, _ := rule.Value(name, r)
		return value
	})
}

func (s *Sessions) destruction(valueOf func(name string) keys.Value) (outbox.Job, bool) {
	var values []string
	for _, param := range s.params {
		value := valueOf(param.Name)
		if value.State != keys.Present {
			return outbox.Job{}, false
		}
		values = append(values, value.Text)
	}
	index := s.key(values)
	return outbox.Job{
		Description: "destroy the sessions of " + index,
		Run:         func() error { return s.destroy(index) },
	}, true
}

// DestructionFor is Destruction for a request whose session could not be read.
// It waits for Redis, and goes ahead only if the session then proves valid. A
// value from the session also needs it to be in the index where this node last
// saw it, or one that has moved meanwhile would take its new neighbours along.
func (s *Sessions) DestructionFor(
	id string, rule invalidate.Firing, r *keys.Request, drop func(outbox.Job, string),
) outbox.Job {
	last, _ := s.joined.GetIfPresent(id)
	late := &lateDestruction{
		sessions:  s,
		id:        id,
		rule:      rule,
		known:     map[string]keys.Value{},
		lastIndex: last.index,
		drop:      drop,
	}
	for _, param := range s.params {
		if source := rule.Sources()[param.Name]; source.Kind() != keys.FromSession {
			late.known[param.Name], _ = rule.Value(param.Name, r)
		}
	}
	return outbox.Job{
		Description: fmt.Sprintf("destroy the sessions of %s for %s, with %v and a session last in %q",
			s.index, rule.Rule, late.known, late.lastIndex),
		Run: late.run,
	}
}

// lateDestruction is a destroy_on rule that waits for its request's session.
type lateDestruction struct {
	sessions *Sessions
	id       string
	rule     invalidate.Firing
	// known are the values that are not the session's, taken while the request was still there.
	known     map[string]keys.Value
	lastIndex string
	drop      func(outbox.Job, string)

	// begun is kept from run to run, since an earlier one may have deleted the session.
	begun *outbox.Job
}

func (d *lateDestruction) run() error {
	if d.begun != nil {
		return d.begun.Run()
	}
	s := d.sessions
	record, err := s.read(d.id, nil)
	if err != nil || !record.IsObject() {
		return err
	}
	job, complete := s.destruction(func(name string) keys.Value { return d.value(name, record) })
	if !complete {
		s.conn.Report.Quiet().Warn("destroy_on lacks a value, so no session was destroyed",
			zap.Stringer("rule", d.rule.Rule))
		return nil
	}
	readsSession := len(d.known) < len(s.params)
	if readsSession && s.indexOf(record) != d.lastIndex {
		d.drop(job, "its session could not be read at the time, and may have moved since")
		return nil
	}
	d.begun = &job
	return job.Run()
}

func (d *lateDestruction) value(name string, record *keys.Document) keys.Value {
	value, known := d.known[name]
	if !known {
		value, _ = d.rule.Value(name, &keys.Request{Session: record})
	}
	return value
}

// destroy removes a member only after its session, so that it can be run again after a failure.
func (s *Sessions) destroy(index string) error {
	for {
		members, err := s.sample(index, destroyStep)
		if err != nil || len(members) == 0 {
			return err
		}
		if err := s.deleteThoseIn(index, members); err != nil {
			return err
		}
		if err := s.remove(index, members); err != nil {
			return err
		}
	}
}

// deleteThoseIn spares a session whose record names another index.
func (s *Sessions) deleteThoseIn(index string, members []string) error {
	var names []string
	for _, member := range members {
		names = append(names, s.keysOf(member)...)
	}
	reads := each("get", names)
	if err := s.conn.Send(redisconn.Control(reads...)); err != nil && !redis.HasErrorPrefix(err, "WRONGTYPE") {
		return err
	}
	var doomed []string
	for i, read := range reads {
		if read.Err() != nil { // gone, or no session
			continue
		}
		if now := s.indexOf(parseRecord(read)); now == index || now == "" {
			doomed = append(doomed, names[i])
		}
	}
	return s.conn.Send(redisconn.Control(each("del", doomed)...))
}
