package redisconn

import "runtime"

const (
	queues      = 3
	batchers    = 2 // one reads its replies while the other's batch gathers
	maxBatch    = 256
	queueLength = 8192
	// fewCalls is the most that one purge adds to a batch.
	fewCalls = 8
	// smallCommit keeps a batch of commits to a megabyte.
	smallCommit = 4 << 10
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
	calls  []*Call
	shared []Shared
	done   chan error

	callSpace [1]*Call
}

// queue holds what waits for a batch.
type queue chan *batched

// Read is Run for a call on the path of a hit, whose answer is no larger than LargeBody.
// Those of concurrent requests travel together, which saves most of their system calls.
func (c *Conn) Read(call *Call, shared []Shared) error { return c.enqueue(c.reads, call, shared) }

// ReadBody is Read for an answer of some size.
func (c *Conn) ReadBody(size int, call *Call, shared []Shared) error {
	if size <= LargeBody {
		return c.Read(call, shared)
	}
	return c.Bulk(size, withShared(call, shared)...)
}

// Commit is Read for a call that carries a body of some size. No hit waits behind it.
func (c *Conn) Commit(size int, call *Call, shared []Shared) error {
	if size <= smallCommit {
		return c.enqueue(c.commits, call, shared)
	}
	return c.Bulk(size, withShared(call, shared)...)
}

func withShared(call *Call, shared []Shared) []*Call {
	calls := []*Call{call}
	for i := range shared {
		shared[i].Call = shared[i].Make(shared[i].Name)
		calls = append(calls, shared[i].Call)
	}
	return calls
}

func (c *Conn) enqueue(waiting queue, call *Call, shared []Shared) error {
	if c.Epoch() == 0 {
		return ErrDown
	}
	b := &batched{shared: shared, done: make(chan error, 1)}
	b.calls = append(b.callSpace[:0], call)
	select {
	case waiting <- b:
		return c.await(b)
	default:
		return ErrBusy
	}
}

// Batch is Run for the calls of a purge. Those of concurrent writes travel together, and never behind a read's.
func (c *Conn) Batch(calls ...*Call) error {
	if c.Epoch() == 0 || len(calls) > fewCalls {
		return c.Run(calls...)
	}
	b := &batched{calls: calls, done: make(chan error, 1)}
	select {
	case c.purges <- b:
		return c.await(b)
	default:
		return c.Run(calls...)
	}
}

func (c *Conn) await(b *batched) error {
	select {
	case err := <-b.done:
		return err
	case <-c.closed:
		return ErrDown
	}
}

func (c *Conn) sendBatches(waiting queue) {
	var batch []*batched
	var calls []*Call
	made := map[string]*Call{}
	for {
		select {
		case first := <-waiting:
			batch = waiting.gather(append(batch[:0], first))
		case <-c.closed:
			return
		}
		calls = callsOf(batch, calls[:0], made)
		err := c.exchange(calls)
		if TimedOut(err) { // those that queued meanwhile have waited for the same silence
			batch = waiting.gather(batch)
		}
		for _, b := range batch {
			b.done <- b.outcome(err)
		}
		clear(batch)
		clear(calls)
		clear(made)
	}
}

func (q queue) gather(batch []*batched) []*batched {
	runtime.Gosched() // requests that are ready to run join this batch
	for len(batch) < maxBatch {
		select {
		case next := <-q:
			batch = append(batch, next)
		default:
			return batch
		}
	}
	return batch
}

func callsOf(batch []*batched, calls []*Call, made map[string]*Call) []*Call {
	for _, b := range batch {
		calls = append(calls, b.calls...)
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
		err = firstError(b.calls)
	}
	for i := 0; err == nil && i < len(b.shared); i++ {
		err = b.shared[i].Call.Err()
	}
	return err
}
