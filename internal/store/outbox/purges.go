package outbox

import (
	"maps"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

const maxOwedNames = 10_000

// owedPurges are many purges, merged into three.
type owedPurges struct {
	hard invalidate.Purge
	soft invalidate.Purge
	// credentials has the keys of those that have ended. They stay apart, so that they never make a purge widen.
	credentials map[string]bool
	count       int64
	paid        []chan struct{} // closed once they are final
}

func (o *owedPurges) size() int { return o.hard.Size() + o.soft.Size() + len(o.credentials) }

func (o *owedPurges) list() (purges []*invalidate.Purge) {
	ended := &invalidate.Purge{Keys: slices.Collect(maps.Keys(o.credentials)), Credentials: true, Cause: "owed"}
	for _, purge := range []*invalidate.Purge{&o.hard, &o.soft, ended} {
		if purge.Size() > 0 {
			purges = append(purges, purge)
		}
	}
	return purges
}

func (o *owedPurges) merge(purge *invalidate.Purge) {
	if purge.Credentials {
		o.addCredentials(purge.Keys)
		return
	}
	kept := &o.hard
	if purge.Soft {
		kept = &o.soft
	}
	kept.Soft = purge.Soft
	kept.Cause = "owed"
	kept.Collect(purge, maxOwedNames)
}

func (o *owedPurges) addCredentials(keys []string) {
	if o.credentials == nil {
		o.credentials = map[string]bool{}
	}
	for _, key := range keys {
		o.credentials[key] = true
	}
}

// OwedCredentials counts the credentials whose end is owed. The caller keeps their number bounded.
func (o *Outbox) OwedCredentials() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	return len(o.owed.credentials)
}

// AddPurge keeps a purge until PayPurges delivers it. The channel is closed once all nodes have confirmed it.
func (o *Outbox) AddPurge(purge *invalidate.Purge) (paid <-chan struct{}) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending.Add(1)
	o.owed.count++
	o.owed.merge(purge)
	o.measure()
	if o.owed.paid == nil {
		o.owed.paid = append(o.owed.paid, make(chan struct{}))
	}
	return o.owed.paid[0]
}

// PayPurges delivers the kept purges. If it fails, they are kept again.
func (o *Outbox) PayPurges(deliver func(*invalidate.Purge) (confirmed func(), _ error)) error {
	owed := o.takePurges()
	if owed.count == 0 {
		return nil
	}
	var confirmations []func()
	for _, purge := range owed.list() {
		purge.Tidy()
		confirmed, err := deliver(purge)
		if err != nil {
			o.keepAgain(owed)
			o.confirm(confirmations, nil)
			return err
		}
		confirmations = append(confirmations, confirmed)
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	o.pending.Add(-owed.count)
	o.measure()
	o.confirm(confirmations, owed.paid)
	return nil
}

func (o *Outbox) takePurges() *owedPurges {
	o.mu.Lock()
	defer o.mu.Unlock()
	owed := o.owed
	o.owed = owedPurges{}
	return &owed
}

func (o *Outbox) keepAgain(owed *owedPurges) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.owed.count += owed.count
	o.owed.paid = append(o.owed.paid, owed.paid...)
	for _, purge := range owed.list() {
		o.owed.merge(purge)
	}
	o.measure()
}

// confirm wakes the writers once the nodes have confirmed their purges. It waits in the background, because the
// heartbeat that delivered them must go on.
func (o *Outbox) confirm(confirmations []func(), paid []chan struct{}) {
	o.confirming.Go(func() {
		for _, confirmed := range confirmations {
			confirmed()
		}
		for _, waiting := range paid {
			close(waiting)
		}
	})
}
