package fleet

import (
	"encoding/json"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/redisconn"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const (
	// longestDelivery is how long a write waits for Redis in all, if Redis was in use when its purge began.
	longestDelivery = 1500 * time.Millisecond
	redeliveryPause = 10 * time.Millisecond
)

// Purge returns once no node can serve what the purge names. If Redis does not take it, the purge goes to the outbox,
// and the error is store.ErrOwed.
func (f *Fleet) Purge(purge *invalidate.Purge) error {
	began := time.Now()
	wasUp := f.conn.Epoch() != 0
	var confirmed func()
	failedAt, err := f.retry(func() (err error) {
		confirmed, err = f.deliver(purge)
		return err
	})
	if err == nil {
		confirmed()
		return nil
	}

	paid := f.outbox.AddPurge(purge)
	f.conn.Trip(err)
	// Other nodes may serve from memory until the permits given before the outage are over, so the client waits that
	// long.
	wait := min(time.Until(failedAt), time.Until(f.conn.DownSince())) + memoryPermit
	if wasUp {
		wait = max(wait, longestDelivery-time.Since(began))
	}
	select {
	case <-paid:
		return nil
	case <-time.After(wait):
		return store.ErrOwed
	}
}

// retry repeats a failed attempt while Redis is in use and there is time for another within longestDelivery. An attempt
// counts for one timeout at most: any more is this node's own slowness.
func (f *Fleet) retry(attempt func() error) (firstFailure time.Time, _ error) {
	left := longestDelivery
	for {
		began := time.Now()
		err := attempt()
		if err == nil {
			return firstFailure, nil
		}
		if firstFailure.IsZero() {
			firstFailure = time.Now()
		}
		patience := f.conn.Patience()
		left -= min(time.Since(began), patience) + redeliveryPause
		if redisconn.Refused(err) || f.conn.Epoch() == 0 || left < patience {
			return firstFailure, err
		}
		time.Sleep(redeliveryPause)
	}
}

// deliver changes Redis and then tells the nodes. The purge is final once confirmed returns.
func (f *Fleet) deliver(purge *invalidate.Purge) (confirmed func(), _ error) {
	if purge.Credentials {
		return f.deliverEndOfCredentials(purge)
	}
	var sweep func()
	c, err := f.publish(purge, func(announce *redisconn.Call) (err error) {
		sweep, err = f.cache.Erase(purge, announce)
		return err
	})
	f.cache.Apply(purge) // after Redis has changed, or a read could copy the old entry again
	if err != nil {
		return nil, err
	}
	sweep()
	return c.wait, nil
}

// deliverEndOfCredentials tells the nodes only of the credentials that had entries, since anybody can make up others.
func (f *Fleet) deliverEndOfCredentials(purge *invalidate.Purge) (confirmed func(), _ error) {
	filled, told, err := f.cache.EndCredentials(purge.Keys)
	if err != nil || filled == nil {
		return func() {}, err
	}
	ended := &invalidate.Purge{Keys: filled, Cause: purge.Cause}
	f.cache.Apply(ended)
	c, err := f.publish(ended, f.sendAlone)
	if err != nil {
		return nil, err
	}
	return func() {
		c.wait()
		told()
	}, nil
}

// publish sends a purge's notice to all nodes. The caller must wait for the confirmation.
func (f *Fleet) publish(purge *invalidate.Purge, send sender) (*confirmation, error) {
	notice := purge.Notice()
	notice.Node = f.node
	notice.ID = f.NewID()
	message, _ := json.Marshal(notice)
	return f.announce(notice.ID, f.call(announceScript, nil, f.purgeChannel(), message), send, servesCopies)
}
