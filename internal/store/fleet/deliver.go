package fleet

import (
	"context"
	"encoding/json"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Purge returns once a purge is final, or with store.ErrOwed.
func (f *Fleet) Purge(purge *invalidate.Purge) error {
	confirmed, err := f.deliver(purge)
	if err == nil {
		confirmed()
		return nil
	}
	paid := f.outbox.AddPurge(purge)
	f.conn.Trip(err)
	// Other nodes may serve from memory until the leases given before the outage are over.
	ctx, cancel := context.WithDeadline(context.Background(), f.conn.DownSince().Add(memoryLease))
	defer cancel()
	select {
	case <-paid:
		return nil
	case <-ctx.Done():
		return store.ErrOwed
	}
}

// deliver changes Redis and then tells the nodes. The purge is final once confirmed returns.
func (f *Fleet) deliver(purge *invalidate.Purge) (confirmed func(), _ error) {
	notice := purge.Notice()
	sweep, err := f.cache.Erase(purge, notice.Marks)
	f.cache.ApplyNotice(notice)
	if err != nil {
		return nil, err
	}
	notice.Node = f.node
	notice.ID = f.NewID()
	message, _ := json.Marshal(notice)
	confirmed, err = f.announce(notice.ID, message)
	if err != nil {
		return nil, err
	}
	sweep()
	return confirmed, nil
}
