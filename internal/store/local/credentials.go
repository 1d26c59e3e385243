package local

import "sync/atomic"

// credentials is shared by all entries that are private to one set of credentials, so that one step ends them.
type credentials struct {
	key     string
	ended   atomic.Bool
	entries int // guarded by index.mu
}

func (c *credentials) hasEnded() bool { return c != nil && c.ended.Load() }

// joinCredentials counts one more entry of the credentials. The caller holds the lock.
func (x *index) joinCredentials(key string) *credentials {
	if key == "" {
		return nil
	}
	c := x.credentials[key]
	if c == nil {
		c = &credentials{key: key}
		x.credentials[key] = c
	}
	c.entries++
	return c
}

// leaveCredentials forgets credentials with their last entry. The caller holds the lock.
func (x *index) leaveCredentials(c *credentials) {
	if c == nil {
		return
	}
	c.entries--
	if c.entries == 0 && x.credentials[c.key] == c {
		c.ended.Store(true) // the cache may show that entry for a moment more, and no purge could find it
		delete(x.credentials, c.key)
	}
}

// endCredentials voids the entries of each set of credentials, and counts the sets that had any.
func (x *index) endCredentials(keys []string) (ended int) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for _, key := range keys {
		if c := x.credentials[key]; c != nil {
			c.ended.Store(true)
			delete(x.credentials, key)
			ended++
		}
	}
	return ended
}
