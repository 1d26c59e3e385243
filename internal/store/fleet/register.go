package fleet

import (
	_ "embed"
	"fmt"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
)

// registerLife is how long a silent node stays in the register.
const registerLife = 10 * time.Second

//go:embed register.lua
var registerSource string

var registerScript = redis.NewScript(registerSource)

// register is the fleet as Redis knew it at one moment. Times are Redis's, in milliseconds.
type register struct {
	now, born int64
	members   map[string]member
}

type member struct {
	seen  int64
	lease int64 // how long after that it may serve from memory
	clean int64 // it has reached Redis and owed nothing since then; 0 if not
	quiet int64 // each write that it began before then has ended
}

func (f *Fleet) registerKey() string { return f.conn.Own("nodes") }

func (f *Fleet) channelOf(node string) string { return f.conn.Own("node:" + node) }

func (f *Fleet) purgeChannel() string { return f.conn.Prefix + "purges" }

func (f *Fleet) registerCall(epoch uint64, channel string, message any, renewal ...any) *redisconn.Call {
	return redisconn.Script(registerScript, []string{f.registerKey()}, append([]any{epoch, registerLife.Milliseconds(), channel, message}, renewal...)...)
}

func (m member) String() string { return fmt.Sprintf("%d %d %d", m.lease, m.clean, m.quiet) }

func readRegister(call *redisconn.Call) *register {
	reply, _ := call.StringSlice()
	r := &register{members: map[string]member{}}
	if len(reply) > 0 {
		r.now, _ = strconv.ParseInt(reply[0], 10, 64)
	}
	r.born = r.now
	for i := 1; i+1 < len(reply); i += 2 {
		var m member
		if reply[i] == "born" {
			r.born, _ = strconv.ParseInt(reply[i+1], 10, 64)
		} else if _, err := fmt.Sscan(reply[i+1], &m.seen, &m.lease, &m.clean, &m.quiet); err == nil {
			r.members[reply[i]] = m
		}
	}
	return r
}

// left is what remains of a span that began at a time. A clock that was set back does not stretch it.
func (r *register) left(began int64, span time.Duration) time.Duration {
	return span - time.Duration(max(r.now-began, 0))*time.Millisecond
}

// live are the nodes that have been heard from within one lease.
func (r *register) live() map[string]member {
	live := map[string]member{}
	for node, m := range r.members {
		if r.left(m.seen, memoryLease) > 0 {
			live[node] = m
		}
	}
	return live
}

// quietSince reports whether each live node has said that the writes it began before a time have ended.
func (r *register) quietSince(asked int64) bool {
	for _, m := range r.live() {
		if m.quiet < asked {
			return false
		}
	}
	return r.now > asked
}
