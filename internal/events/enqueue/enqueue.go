// Package enqueue pushes a job onto a Redis list after a successful write.
package enqueue

import (
	"crypto/rand"
	_ "embed"
	"encoding/json"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store/outbox"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Usage is the form of the line's arguments.
const Usage = "LIST METHODS PATH NAME=VALUE..."

const receiptLife = 10 * time.Minute

//go:embed push.lua
var pushSource string

var pushScript = redis.NewScript(pushSource)

// Config is one enqueue line. The rule's bindings are the members of the job.
type Config struct {
	// The key of the list, outside the cache's prefix.
	List string `json:"list"`
	invalidate.Rule
}

// Parse reads the line.
func Parse(line conf.Line) (c Config, err error) {
	c.List = line.Args[0]
	c.Rule, err = invalidate.ParseRule(line.Args[1:])
	return c, err
}

// Queue is a compiled Config.
type Queue struct {
	List    string
	Trigger *invalidate.Trigger
}

// Compile checks the config.
func (c *Config) Compile(expand conf.Expander) (*Queue, error) {
	if c.Events != nil || c.List == "" {
		return nil, fmt.Errorf("enqueue follows a write: write enqueue %s", Usage)
	}
	list, err := conf.KeyName(c.List, expand)
	if err != nil {
		return nil, fmt.Errorf("enqueue: %w", err)
	}
	trigger, err := invalidate.NewTrigger(c.Rule, nil)
	if err != nil {
		return nil, fmt.Errorf("enqueue: %w", err)
	}
	return &Queue{List: list, Trigger: trigger}, nil
}

// Job is the push for a matched write. If a member has no value, it names that member instead.
func (q *Queue) Job(conn *redisconn.Conn, write invalidate.Firing, r *keys.Request) (job outbox.Job, lacking string) {
	payload, lacking := q.payload(write, r)
	receipt := conn.Beside(q.List, "job:"+rand.Text())
	push := func() error {
		push := redisconn.Script(pushScript, []string{q.List, receipt}, payload, receiptLife.Milliseconds())
		return conn.Send(redisconn.Control(push))
	}
	return outbox.Job{Description: fmt.Sprintf("LPUSH %s %s", q.List, payload), Run: push}, lacking
}

func (q *Queue) payload(write invalidate.Firing, r *keys.Request) (payload []byte, lacking string) {
	members := map[string]any{}
	for name := range q.Trigger.Sources() {
		value, _ := write.Value(name, r)
		switch {
		case value.State != keys.Present && value.State != keys.Composite:
			members[name] = nil
			lacking = name
		case value.JSON != "":
			members[name] = json.RawMessage(value.JSON)
		default:
			members[name] = value.Text
		}
	}
	payload, _ = json.Marshal(members) // each raw member is from a valid document
	return payload, lacking
}
