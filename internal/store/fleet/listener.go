package fleet

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"

	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	trackingChannel = "__redis__:invalidate"

	// The messages on a node's own channel.
	msgBeat      = "beat"
	msgRenewed   = "renewed"   // then the lease's deadline
	msgConfirmed = "confirmed" // then a node and a purge id
	msgLeft      = "left"      // then a node
)

// listener hears purges and renewals from the primary that orders them, and
// changed keys from every primary. When one link fails, it ends as a whole.
type listener struct {
	survey  *redisconn.Survey
	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

func (l *listener) alive() bool { return l != nil && l.ctx.Err() == nil }

func (l *listener) stop() {
	if l != nil {
		l.cancel()
		l.running.Wait()
	}
}

// listen starts a listener, unless one is listening to the primaries of the survey.
func (f *Fleet) listen(survey *redisconn.Survey) {
	if l := f.listener; l.alive() && l.survey.Epoch == survey.Epoch && l.survey.Control == survey.Control {
		return
	}
	f.listener.stop()
	l := &listener{survey: survey}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	f.listener = l
	for _, primary := range survey.Primaries {
		if err := f.subscribe(l, primary); err != nil {
			f.conn.Report.Quiet().Warn("cannot subscribe to purges: the memory tier is off", zap.Error(err))
			l.stop()
			return
		}
	}
	f.cache.DropCopies() // it may have missed anything
}

func (f *Fleet) subscribe(l *listener, primary *redis.Client) error {
	channels := []string{trackingChannel}
	if primary == l.survey.Control {
		channels = append(channels, f.purgeChannel(), f.channelOf(f.node))
	}
	client := redisconn.Dedicated(primary, f.track)
	subscription, err := f.conn.Subscribe(l.ctx, client, channels...)
	if err != nil {
		_ = client.Close()
		return err
	}
	l.running.Go(func() {
		// A FLUSHDB arrives as a message that go-redis cannot read, and so ends up here too.
		_ = subscription.Listen(l.ctx, func(message *redis.Message) { f.receive(l, message) })
		l.cancel()
		f.leaseUntil.Store(0)
		f.cache.DropCopies()
		_ = client.Close()
	})
	return nil
}

// track has Redis report each change under the prefix to this very connection.
func (f *Fleet) track(ctx context.Context, conn *redis.Conn) error {
	id, err := conn.ClientID(ctx).Result()
	if err == nil {
		err = conn.Do(ctx, "client", "tracking", "on", "redirect", id, "bcast", "prefix", f.conn.Prefix).Err()
	}
	if !redisconn.Refused(err) {
		return err
	}
	f.cache.TrackingRefused()
	f.untracked.Do(func() {
		f.conn.Report.Log().Warn(
			"Redis refuses CLIENT TRACKING: memory copies are kept for 1 s, so that a plain DEL is seen within that",
			zap.Error(err))
	})
	return nil
}

func (f *Fleet) receive(l *listener, message *redis.Message) {
	switch message.Channel {
	case trackingChannel:
		var changed []string
		for _, name := range message.PayloadSlice {
			if key := strings.TrimPrefix(name, f.conn.Prefix); !strings.HasPrefix(key, "{") {
				changed = append(changed, key)
			}
		}
		f.cache.KeysChanged(changed)
	case f.purgeChannel():
		f.receivePurge(l, invalidate.ParseNotice(message.Payload))
	default:
		kind, rest, _ := strings.Cut(message.Payload, " ")
		node, id, _ := strings.Cut(rest, " ")
		if kind == msgConfirmed || kind == msgLeft {
			f.confirm(id, node)
		} else if deadline, err := strconv.ParseInt(rest, 10, 64); kind == msgRenewed && err == nil && l.alive() && f.cache.KeepsCopies() {
			f.leaseUntil.Store(deadline)
		}
	}
}

func (f *Fleet) receivePurge(l *listener, notice *invalidate.Notice) {
	if notice.Node == f.node {
		return // applied before it was published
	}
	f.cache.ApplyNotice(notice)
	if notice.Node == "" {
		return
	}
	go func() {
		ctx, cancel := context.WithTimeout(l.ctx, memoryLease)
		defer cancel()
		err := l.survey.Control.Publish(ctx, f.channelOf(notice.Node), msgConfirmed+" "+f.node+" "+notice.ID).Err()
		if err != nil && !errors.Is(err, context.Canceled) {
			f.conn.Report.Quiet().Warn("cannot confirm a purge: its writer waits for our lease to end", zap.Error(err))
		}
	}()
}
