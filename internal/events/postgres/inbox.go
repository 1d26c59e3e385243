package postgres

import (
	"slices"
	"sync"

	"github.com/jackc/pglogrepl"
)

// inbox collects work while the prover is busy. A slow purge then only makes the next batch larger, and never holds up
// the stream.
type inbox struct {
	arrived signal

	mu      sync.Mutex
	rules   *rules
	pending work
	// midway says that a transaction is being received: some of its changes have come, but not its commit.
	midway bool
}

// work is what has come since the prover last looked.
type work struct {
	changes *changes // nil if there are none
	// announced are the transactions in which the event trigger has seen DDL.
	announced []uint32
	// position is how far the log has been received. Each commit before it is in this work or an earlier one.
	position pglogrepl.LSN
	asked    questions
	urgent   bool
	catalog  checkedCatalog // the latest
}

// changes are the purges for some transactions.
type changes struct {
	batch Batch // nil for all routes with table rules
	xids  []uint32
}

func newInbox(rules *rules) *inbox { return &inbox{arrived: newSignal(), rules: rules} }

// addChange notes a change of a transaction. A nil change stands for one that could be to any table.
func (in *inbox) addChange(xid uint32, change *Change) {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.pending.changes == nil {
		in.pending.changes = &changes{batch: in.rules.sink.NewBatch()}
	}
	in.midway = true
	c := in.pending.changes
	if len(c.xids) == 0 || c.xids[len(c.xids)-1] != xid {
		c.xids = append(c.xids, xid)
	}
	if change == nil {
		c.batch = nil
	} else if c.batch != nil {
		c.batch.Add(change)
	}
}

// addDDL notes a transaction's DDL, which could change any table.
func (in *inbox) addDDL(xid uint32) {
	in.addChange(xid, nil)
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pending.announced = slices.Compact(append(in.pending.announced, xid))
}

// commit notes the end of the transaction that is being received.
func (in *inbox) commit() {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.midway = false
}

func (in *inbox) advance(position pglogrepl.LSN) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pending.position = max(in.pending.position, position)
	in.arrived.raise()
}

func (in *inbox) addQuestion(question message) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.arrived.raise() // also for another rule set, so that the prover notices a reload which has moved this node there
	if question.RuleSet != in.rules.ruleSet {
		return
	}
	if in.pending.asked == nil {
		in.pending.asked = questions{}
	}
	in.pending.asked.merge(question.Asked)
	in.pending.urgent = in.pending.urgent || question.Urgent
}

func (in *inbox) setCatalog(latest checkedCatalog) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.pending.catalog = latest
	in.arrived.raise()
}

// take empties the inbox, and has later changes matched against the given rules. It leaves a batch that holds only the
// start of one transaction, so that a large transaction widens once and is not purged row by row.
func (in *inbox) take(rules *rules) work {
	in.mu.Lock()
	defer in.mu.Unlock()
	taken := in.pending
	in.pending = work{position: taken.position, catalog: taken.catalog}
	if rules.ruleSet != in.rules.ruleSet {
		taken.asked = nil
	} else if in.midway && taken.changes != nil && len(taken.changes.xids) == 1 {
		in.pending.changes = taken.changes
		taken.changes = nil
	}
	in.rules = rules
	return taken
}
