package redisconn

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"
)

const (
	// connectSteps is how many answers a new connection waits for before Redis can be spoken to: TCP's and TLS's.
	connectSteps = 3
	// maxHangUps is how many connections one round trip may find closed.
	maxHangUps = 3
)

var errNotCluster = errors.New("the server is a node of a Redis Cluster: write `cluster` in place of `url`")

// Call is one command or script, and once sent its reply. It may run twice, so it must be idempotent.
type Call struct {
	*redis.Cmd
	script *redis.Script
	keys   []string
	args   []any
}

// Command makes a Call of a plain command.
func Command(args ...any) *Call { return &Call{args: args} }

// Script makes a Call of a script.
func Script(script *redis.Script, keys []string, args ...any) *Call {
	return &Call{script: script, keys: keys, args: args}
}

func firstError(calls []*Call) error {
	for _, call := range calls {
		if err := call.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return err
		}
	}
	return nil
}

// exchange is a round trip under the breaker. It fails if the epoch changes meanwhile: each new connection is
// checked before its first call, so a reply from a server that has lost writes always comes with such a change.
func (c *Conn) exchange(calls []*Call) error {
	epoch := c.Epoch()
	if epoch == 0 {
		return ErrDown
	}
	began := time.Now()
	if err := c.roundTrip(calls); err != nil {
		c.countFailure(began, err)
		return err
	}
	c.failures.Store(0)
	if c.Epoch() != epoch {
		return ErrDown
	}
	return nil
}

// roundTrip sends calls, and repeats those that met a closed connection or a script that Redis had not loaded.
// It fails only for the link or the server: a refusal of one call stays in that call.
func (c *Conn) roundTrip(calls []*Call) error {
	c.pipeline(calls, (*redis.Script).EvalSha)
	for range maxHangUps {
		c.pipeline(failedWith(calls, hungUp), (*redis.Script).EvalSha)
	}
	c.pipeline(failedWith(calls, lacksScript), (*redis.Script).Eval)
	for _, call := range calls {
		if err := call.Err(); err != nil && !Refused(err) {
			c.Report.RedisErrors.Inc()
			return c.explain(err)
		}
	}
	c.noteAnswer()
	return nil
}

func failedWith(calls []*Call, is func(error) bool) (failed []*Call) {
	for _, call := range calls {
		if err := call.Err(); err != nil && is(err) {
			failed = append(failed, call)
		}
	}
	return failed
}

type evaluate = func(*redis.Script, context.Context, redis.Scripter, []string, ...any) *redis.Cmd

func (c *Conn) pipeline(calls []*Call, eval evaluate) {
	if len(calls) == 0 {
		return
	}
	ctx, done := c.callContext(ourCallsContext)
	defer done()
	pipe := c.client.Pipeline()
	for _, call := range calls {
		if call.script == nil {
			call.Cmd = pipe.Do(ctx, call.args...)
		} else {
			call.Cmd = eval(call.script, ctx, pipe, call.keys, call.args...)
		}
	}
	_, _ = pipe.Exec(ctx) // each call holds its own error
}

// callContext limits how long a call waits for a new connection. The dial itself goes on, for a later call.
// The context has no deadline, because go-redis would put that on the socket, where the link times each answer.
func (c *Conn) callContext(parent context.Context) (_ context.Context, done func()) {
	ctx, cancel := context.WithCancel(parent)
	timer := time.AfterFunc(connectSteps*c.Timeout(), cancel)
	return ctx, func() {
		timer.Stop()
		cancel()
	}
}

// explain names the cause of errors that would not tell an operator what to do.
func (c *Conn) explain(err error) error {
	switch {
	case errors.Is(err, context.Canceled):
		return fmt.Errorf("no connection to Redis: %w", os.ErrDeadlineExceeded)
	case c.mode == Standalone && redis.HasErrorPrefix(err, "MOVED"):
		// Calls for this node's own slots succeed, so the breaker may never open and say so.
		c.Report.Quiet().Error(errNotCluster.Error(), zap.Error(err))
		return fmt.Errorf("%w: %w", errNotCluster, err)
	}
	return err
}

// hungUp reports whether the server had closed the connection, as it may any that is idle.
func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
}

func lacksScript(err error) bool { return redis.HasErrorPrefix(err, "NOSCRIPT") }

// TimedOut reports whether Redis was silent for one timeout. That may be a short stall, and not an outage.
func TimedOut(err error) bool {
	var netError net.Error
	return errors.As(err, &netError) && netError.Timeout()
}

// Refused reports whether a working Redis has rejected this one call. It is false for a
// fault of the link, and for a state of the server, such as LOADING, that fails all calls.
func Refused(err error) bool {
	var reply redis.Error
	if !errors.As(err, &reply) {
		return false
	}
	code, _, _ := strings.Cut(reply.Error(), " ")
	switch code {
	case "LOADING", "READONLY", "BUSY", "MASTERDOWN", "CLUSTERDOWN", "TRYAGAIN", "MOVED", "ASK",
		"NOAUTH", "WRONGPASS", "NOREPLICAS", "MISCONF":
		return false
	}
	return true
}
