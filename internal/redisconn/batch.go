package redisconn

import "runtime"

const (
	queues      = 3
	batchers    = 2 // for each queue: one reads its replies while the other gathers a batch
	maxBatch    = 256
	queueLength = 8192
)

// batched is a request that waits for a batch.
type batched struct {
	Request
	done chan error
}

// queue holds the requests of one kind until a batcher takes them.
type queue chan *batched

// sendBatched refuses a request if the queue is full, except a purge, which must not be lost.
func (c *Conn) sendBatched(waiting queue, r Request) error {
	b := &batched{Request: r, done: make(chan error, 1)}
	select {
	case waiting <- b:
	default:
		if r.Kind == Purge {
			return c.sendControl(r)
		}
		return ErrBusy
	}
	select {
	case err := <-b.done:
		return err
	case <-c.closed:
		return ErrDown
	}
}

// runBatcher sends what waits in a queue, until the connection is closed.
func (c *Conn) runBatcher(waiting queue) {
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
		calls = calls[:0]
		for _, b := range batch {
			calls = b.appendCalls(calls, made)
		}
		err := c.exchange(calls)
		if TimedOut(err) { // requests that queued meanwhile fail too, or they would wait for a second timeout
			batch = waiting.gather(batch)
		}
		for _, b := range batch {
			b.done <- b.failure(err)
		}
		clear(batch)
		clear(calls)
		clear(made)
	}
}

func (q queue) gather(batch []*batched) []*batched {
	runtime.Gosched() // lets the requests that are ready to run join this batch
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
