package redisconn

// Run is Send(Control(calls...)).
func (c *Conn) Run(calls ...*Call) error { return c.Send(Control(calls...)) }

// Read is Send for a Read.
func (c *Conn) Read(call *Call, shared []Shared) error { return c.ReadBody(0, call, shared) }

// ReadBody is Send for a Read.
func (c *Conn) ReadBody(size int, call *Call, shared []Shared) error {
	return c.Send(Request{Kind: Read, Size: size, Calls: []*Call{call}, Shared: shared})
}

// Commit is Send for a Commit.
func (c *Conn) Commit(size int, call *Call, shared []Shared) error {
	return c.Send(Request{Kind: Commit, Size: size, Calls: []*Call{call}, Shared: shared})
}

// Batch is Send for a Purge.
func (c *Conn) Batch(calls ...*Call) error { return c.Send(Request{Kind: Purge, Calls: calls}) }

// List is Send for Joins.
func (c *Conn) List(calls ...*Call) error { return c.Send(Request{Kind: Joins, Calls: calls}) }
