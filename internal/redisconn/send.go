package redisconn

// Kind says what a request is for, and so which queue it waits in. No kind waits behind another.
type Kind uint8

// The kinds of Request.
const (
	// control is the kind of a request that names none: see Control.
	control Kind = iota
	// Read is on the path of a hit. Concurrent reads share a round trip, which saves most of their system calls.
	Read
	// Commit carries a body to Redis.
	Commit
	// Purge is part of a purge. Concurrent purges share a round trip.
	Purge
	// List is short calls that may be very many, such as those that add a fill to each of its groups.
	List
)

const (
	// fewCalls is the most calls that count as a short list.
	fewCalls = 8
	// smallCommit is the largest body that is batched. It keeps a batch of commits to a megabyte.
	smallCommit = 4 << 10
	// bytesPerScript is the size of a body that takes Redis as long as a short script does.
	bytesPerScript = 1 << 10
)

// Request is the calls that go to Redis in one round trip. On a Cluster, only those of one slot keep their order.
type Request struct {
	Kind Kind
	// Size is the bytes of the body that a Commit carries, or that a Read expects.
	Size   int
	Calls  []*Call
	Shared []Shared
}

// Shared is a call that many requests need, such as the one for their route's mark.
// A batch makes it once for each name, so equal names must make equal calls.
type Shared struct {
	Name string
	Make func(name string) *Call
	// Call is set when the request has been sent.
	Call *Call
}

// Control is a request for bookkeeping calls, which carry no body.
func Control(calls ...*Call) Request { return Request{Kind: control, Calls: calls} }

// Send sends a request and waits for the replies, which it leaves in the calls. It returns the first error.
// A nil reply is no error.
func (c *Conn) Send(r Request) error {
	if c.Epoch() == 0 {
		return ErrDown
	}
	switch {
	case r.Kind == Read && r.Size <= LargeBody:
		return c.sendBatched(c.reads, r)
	case r.Kind == Commit && r.Size <= smallCommit:
		return c.sendBatched(c.commits, r)
	case r.Kind == Read, r.Kind == Commit:
		return c.sendInLane(c.lanes.of(r.Size), r.Size, r)
	case r.Kind == Purge && len(r.Calls) <= fewCalls:
		return c.sendBatched(c.purges, r)
	case r.Kind == List && len(r.Calls) > fewCalls:
		return c.sendInLane(c.lanes.lists, len(r.Calls)*bytesPerScript, r)
	}
	return c.sendControl(r)
}

// Probe sends the calls of a heartbeat. It waits in no queue, and works while the breaker is open.
func (c *Conn) Probe(calls ...*Call) error {
	if err := c.roundTrip(calls); err != nil {
		return err
	}
	return firstError(calls)
}

// sendAlone gives a request a round trip of its own.
func (c *Conn) sendAlone(r Request) error {
	return r.failure(c.exchange(r.appendCalls(nil, map[string]*Call{})))
}

// appendCalls adds the request's calls to a list. It makes only those shared calls that are not in made yet.
func (r *Request) appendCalls(calls []*Call, made map[string]*Call) []*Call {
	calls = append(calls, r.Calls...)
	for i := range r.Shared {
		s := &r.Shared[i]
		s.Call = made[s.Name]
		if s.Call == nil {
			s.Call = s.Make(s.Name)
			made[s.Name] = s.Call
			calls = append(calls, s.Call)
		}
	}
	return calls
}

// failure is the error of the round trip, or else the first of the request's own calls.
func (r *Request) failure(err error) error {
	if err == nil {
		err = firstError(r.Calls)
	}
	for i := 0; err == nil && i < len(r.Shared); i++ {
		err = r.Shared[i].Call.Err()
	}
	return err
}
