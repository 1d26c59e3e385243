package postgres

import "slices"

// mostWaiting is how many batches may wait for their commits to become visible before they widen to one.
const mostWaiting = 32

// backlog holds the purges of commits that are in the log, but that other sessions may not see yet, as while the commit
// waits for a synchronous standby. A purge sent that early would let a refill store the old row again.
type backlog []*changes

func (b *backlog) add(c *changes) {
	if c == nil {
		return
	}
	*b = append(*b, c)
	if len(*b) > mostWaiting {
		b.widen()
	}
}

// widen replaces the batches with one purge of all routes with table rules.
func (b *backlog) widen() {
	if len(*b) == 0 {
		return
	}
	all := new(changes)
	for _, c := range *b {
		all.xids = append(all.xids, c.xids...)
	}
	*b = backlog{all}
}

// purgeVisible purges each batch of which a commit has become visible. A batch that has further commits stays, and is
// purged again for them, so a commit that waits delays no other.
func (b *backlog) purgeVisible(visible snapshot, purge func(Batch) error) error {
	for _, c := range *b {
		waiting := len(c.xids)
		c.xids = slices.DeleteFunc(c.xids, visible.sees)
		if len(c.xids) == waiting {
			continue
		}
		if err := purge(c.batch); err != nil {
			return err
		}
	}
	*b = slices.DeleteFunc(*b, func(c *changes) bool { return len(c.xids) == 0 })
	return nil
}
