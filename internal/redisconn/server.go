package redisconn

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/redis/go-redis/v9"
)

// server is what one Redis process says of itself. Managed services leave out any part of it.
type server struct {
	address       string
	role          string
	replicationID string
	runID         string
	// neverPromoted says that it has never been a replica that was made a primary.
	neverPromoted bool
	isSentinel    bool
	// witness is set in a survey, for a primary that hides its history.
	witness *witness
}

func describe(ctx context.Context, pipe redis.Pipeliner) (server, error) {
	replication := pipe.InfoMap(ctx, "replication")
	process := pipe.InfoMap(ctx, "server")
	_, _ = pipe.Exec(ctx) // each command holds its own error
	if err := replication.Err(); err != nil {
		return server{}, fmt.Errorf("INFO replication: %w", err)
	}
	if err := process.Err(); err != nil && !Refused(err) {
		return server{}, fmt.Errorf("INFO server: %w", err)
	}
	previousID := replication.Item("Replication", "master_replid2")
	return server{
		role:          replication.Item("Replication", "role"),
		replicationID: replication.Item("Replication", "master_replid"),
		runID:         process.Item("Server", "run_id"),
		neverPromoted: previousID != "" && strings.Trim(previousID, "0") == "",
		isSentinel:    process.Item("Server", "redis_mode") == "sentinel",
	}, nil
}

func (s server) isReplica() bool { return s.role != "" && s.role != "master" }

func (s server) hidesHistory() bool { return s.replicationID == "" || s.role == "" }

// sameData reports whether the server is a primary that holds all that an earlier one held, as far as INFO tells.
// Redis also takes a new replication id when its first replica comes, as `redis-cli --rdb` is, and an hour after
// its last has gone. It is then the same process, and was not promoted.
func (s server) sameData(earlier server) bool {
	if s.isReplica() {
		return false
	}
	return s.replicationID == earlier.replicationID || s.runID != "" && s.runID == earlier.runID && s.neverPromoted
}

func (s server) continues(earlier server) bool {
	return s.sameData(earlier) && s.witness == earlier.witness
}

// onConnect opens the breaker if a new connection may lead to other data than the epoch stands for.
func (c *Conn) onConnect(ctx context.Context, conn *redis.Conn) error {
	s, err := describe(ctx, conn.Pipeline())
	if Refused(err) { // a sentinel's ACL may forbid INFO; if a primary's does, the survey fails
		return nil
	}
	if err != nil {
		return err
	}
	if s.hidesHistory() {
		c.callWitnesses()
	}
	// go-redis also connects to sentinels, which have no role, and to a Cluster's replicas, for the slot map.
	holdsNoEntries := c.mode == Sentinel && s.role == "" || c.mode == Cluster && s.isReplica()
	if !holdsNoEntries {
		c.meet(s)
	}
	return nil
}

// nodeWatch notices a Cluster replica's promotion. go-redis asks replicas for
// the slot map, so it may reach the new primary on a connection that is not new.
type nodeWatch struct {
	conn    *Conn
	address string
}

// ourCalls marks the context of a pipeline of Calls, so that nodeWatch can tell it from a survey's.
type ourCalls struct{}

var ourCallsContext = context.WithValue(context.Background(), ourCalls{}, true)

// handshakes are the commands with which a new connection begins, under the context of the call that needs it.
var handshakes = []string{"client", "hello", "auth", "info"}

func (nodeWatch) DialHook(next redis.DialHook) redis.DialHook { return next }

func (nodeWatch) ProcessHook(next redis.ProcessHook) redis.ProcessHook { return next }

func (w nodeWatch) ProcessPipelineHook(next redis.ProcessPipelineHook) redis.ProcessPipelineHook {
	return func(ctx context.Context, commands []redis.Cmder) error {
		if ctx.Value(ourCalls{}) != nil && !slices.Contains(handshakes, commands[0].Name()) {
			w.conn.meet(server{address: w.address})
		}
		return next(ctx, commands)
	}
}
