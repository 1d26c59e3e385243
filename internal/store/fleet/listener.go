package fleet

import (
	"context"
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
	msgRenewed   = "renewed"   // then the permit's deadline
	msgConfirmed = "confirmed" // then a node and a message's id
	msgLeft      = "left"      // then a node, and leftAsWriter if it has passed writes or read events
	msgFence     = "fence"     // then a node, this message's id, a fence's id and the purge that it covers
	msgLift      = "lift"      // then a node, this message's id and a fence's id

	leftAsWriter = "wrote"

	maxWaitingReceipts = 4096
)

// listener hears purges, fences and renewals from the primary that orders them,
// and changed keys from every primary. When one link fails, it ends as a whole.
type listener struct {
	control  *redis.Client
	receipts chan receipt

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// receipt is a message that has been applied, and whose node waits to hear so.
type receipt struct{ node, id string }

func (l *listener) alive() bool { return l != nil && l.ctx.Err() == nil }

func (l *listener) stop() {
	if l != nil {
		l.cancel()
		l.running.Wait()
	}
}

// listen starts a listener, unless one is listening to the primaries of the survey.
func (f *Fleet) listen(survey *redisconn.Survey) {
	if f.listener.alive() && f.listener.control == survey.Control {
		return
	}
	f.listener.stop()
	l := &listener{control: survey.Control, receipts: make(chan receipt, maxWaitingReceipts)}
	l.ctx, l.cancel = context.WithCancel(context.Background())
	f.listener = l
	for _, primary := range survey.Primaries {
		if err := f.subscribe(l, primary); err != nil {
			f.conn.Report.Quiet().Warn("cannot subscribe to purges: the memory tier is off", zap.Error(err))
			l.stop()
			return
		}
	}
	l.running.Go(func() { f.sendReceipts(l) })
	f.cache.DropCopies() // any purge may have been missed while there was no subscription
}

func (f *Fleet) subscribe(l *listener, primary *redis.Client) error {
	channels := []string{trackingChannel}
	if primary == l.control {
		channels = append(channels, f.purgeChannel(), f.replacedChannel(), f.channelOf(f.node))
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
		f.permitUntil.Store(0)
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
	f.saidUntracked.Do(func() {
		f.conn.Report.Log().Warn(
			"Redis refuses CLIENT TRACKING: memory copies are kept for 1 s, so that a plain DEL is seen within that",
			zap.Error(err))
	})
	return nil
}

func (f *Fleet) receive(l *listener, message *redis.Message) {
	switch message.Channel {
	case trackingChannel:
		f.receiveChanges(message.PayloadSlice)
	case f.purgeChannel():
		f.receivePurge(l, message.Payload)
	case f.replacedChannel():
		f.cache.VariantsReplaced(message.Payload)
	default:
		f.receiveOwn(l, message.Payload)
	}
}

// receiveChanges passes on the entries' keys. The names that start with a brace are bookkeeping.
func (f *Fleet) receiveChanges(names []string) {
	var changed []string
	for _, name := range names {
		key := strings.TrimPrefix(name, f.conn.Prefix)
		if !strings.HasPrefix(key, "{") {
			changed = append(changed, key)
		}
	}
	f.cache.KeysChanged(changed)
}

func (f *Fleet) receivePurge(l *listener, message string) {
	// deliver applies this node's own purges, so they need no parsing. In a key's name, the quotes would be escaped.
	if strings.Contains(message, `"node":"`+f.node+`"`) {
		return
	}
	notice := invalidate.ParseNotice(message)
	f.cache.Apply(notice.Purge())
	if notice.Node != "" {
		l.confirm(notice.Node, notice.ID)
	}
}

func (f *Fleet) receiveOwn(l *listener, message string) {
	var words [5]string
	copy(words[:], strings.SplitN(message, " ", len(words)))
	switch words[0] {
	case msgRenewed:
		deadline, err := strconv.ParseInt(words[1], 10, 64)
		if err == nil && l.alive() && f.cache.KeepsCopies() {
			f.permitUntil.Store(deadline)
		}
	case msgConfirmed:
		f.confirmed(words[1], words[2])
	case msgLeft:
		f.departed(words[1])
		if words[2] == leftAsWriter {
			f.writerLeft.Store(true)
			f.beatNow()
		}
	case msgFence:
		f.fences.addHeard(fenceID(words[3]), invalidate.ParseNotice(words[4]).Purge())
		l.confirm(words[1], words[2])
	case msgLift:
		f.fences.removeLifted(fenceID(words[3]))
		l.confirm(words[1], words[2])
	}
}

// confirm queues a receipt, or drops it if the queue is full, so that the
// listener is never held up. Without its receipt, a writer waits for our permit to end.
func (l *listener) confirm(node, id string) {
	select {
	case l.receipts <- receipt{node: node, id: id}:
	default:
	}
}

func (f *Fleet) sendReceipts(l *listener) {
	for {
		select {
		case <-l.ctx.Done():
			return
		case first := <-l.receipts:
			batch := []receipt{first}
			for range len(l.receipts) {
				batch = append(batch, <-l.receipts)
			}
			if err := f.publishReceipts(l, batch); err != nil && l.alive() {
				f.conn.Report.Quiet().Warn("cannot confirm a purge: its writer waits for our permit to end",
					zap.Error(err))
			}
		}
	}
}

func (f *Fleet) publishReceipts(l *listener, batch []receipt) error {
	ctx, cancel := context.WithTimeout(l.ctx, memoryPermit)
	defer cancel()
	pipe := l.control.Pipeline()
	for _, r := range batch {
		pipe.Publish(ctx, f.channelOf(r.node), msgConfirmed+" "+f.node+" "+r.id)
	}
	_, err := pipe.Exec(ctx)
	return err
}
