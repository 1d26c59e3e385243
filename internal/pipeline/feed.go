package pipeline

// feedDown reports whether a change to one of the tables of a route or gate could go unpurged.
func (x *exchange) feedDown(tables []string) bool {
	return tables != nil && !x.node.Feed.Serves(x.node.Now(), tables)
}

// awaitFeed is the barrier: it lets a client read what its write has committed.
func (x *exchange) awaitFeed(effects *effects, outcome Outcome) {
	if effects.changesTables && outcome != Refused {
		x.node.AwaitFeed()
	}
}
