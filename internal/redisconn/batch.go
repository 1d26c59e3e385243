package redisconn

import "runtime"

const (
	batchers    = 2 // one reads its replies while the other's batch gathers
	maxBatch    = 256
	queueLength = 8192
)

// Shared is a call that many reads need, such as for their route's mark. A
// batch makes it once for each name, so equal names must make equal calls.
type Shared struct {
	Name string
	Make func(name string) *Call
	// Call is set when the batch has been sent.
	Call *Call
}

type batched struct {
	call   *Call
	shared []Shared
	done   chan error
}

// Read is Run for a call on the path of a hit, whose answer is no larger than LargeBody.
// Those of concurrent requests travel together, which saves most of their system calls.
func (c *Conn) Read(call *Call, shared []Shared) error {
	if c.Epoch() == 0 {
		return ErrDown
	}
	b := &batched{call: call, shared: shared, done: make(chan error, 1)}
	select {
	case c.queue <- b:
	default:
		return ErrBusy
	}
	select {
	case err := <-b.done:
		return err
	case <-c.closed:
		return ErrDown
	}
}

func (c *Conn) sendBatches() {
	var batch []*batched
	var calls []*Call
	made := map[string]*Call{}
	for {
		select {
		case first := <-c.queue:
			batch = c.gather(append(batch[:0], first))
		case <-c.closed:
			return
		}
		calls = callsOf(batch, calls[:0], made)
		err := c.exchange(calls)
		if TimedOut(err) { // those that queued meanwhile have waited for the same silence
			batch = c.gather(batch)
		}
		for _, b := range batch {
			b.done <- b.outcome(err)
		}
		clear(batch)
		clear(calls)
		clear(made)
	}
}

func (c *Conn) gather(batch []*batched) []*batched {
	runtime.Gosched() // requests that are ready to run join this batch
	for len(batch) < maxBatch {
		select {
		case next := <-c.queue:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}

func callsOf(batch []*batched, calls []*Call, made map[string]*Call) []*Call {
	for _, b := range batch {
		calls = append(calls, b.call)
		for i := range b.shared {
			s := &b.shared[i]
			s.Call = made[s.Name]
			if s.Call == nil {
				s.Call = s.Make(s.Name)
				made[s.Name] = s.Call
				calls = append(calls, s.Call)
			}
		}
	}
	return calls
}

func (b *batched) outcome(err error) error {
	if err == nil {
		err = firstError([]*Call{b.call})
	}
	for i := 0; err == nil && i < len(b.shared); i++ {
		err = b.shared[i].Call.Err()
	}
	return err
}
