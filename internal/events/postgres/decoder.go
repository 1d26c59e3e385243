package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pglogrepl"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

// decoder turns the messages of pgoutput into changes in the inbox.
type decoder struct {
	*reading
	relations map[uint32]*relation
	types     *types
	xid       uint32        // of the transaction that is being sent
	position  pglogrepl.LSN // see advance
	knownDDL  uint64        // see noticeDDL
}

func newDecoder(r *reading) *decoder {
	return &decoder{
		reading:   r,
		relations: map[uint32]*relation{},
		types:     newTypes(),
	}
}

func (d *decoder) decode(ctx context.Context, data []byte) error {
	parsed, err := pglogrepl.Parse(data)
	if err != nil {
		return err
	}
	switch m := parsed.(type) {
	case *pglogrepl.BeginMessage:
		d.xid = m.Xid
		d.noticeDDL()
	case *pglogrepl.CommitMessage:
		d.commit()
		d.advance(m.TransactionEndLSN)
	case *pglogrepl.LogicalDecodingMessage:
		d.addAnnounced(m)
	case *pglogrepl.RelationMessage:
		d.relations[m.RelationID] = newRelation(d.feed, m, d.types)
	case *pglogrepl.InsertMessage:
		return d.add(ctx, m.RelationID, Insert, func(r *relation) []Row { return r.inserted(m) })
	case *pglogrepl.UpdateMessage:
		return d.add(ctx, m.RelationID, Update, func(r *relation) []Row { return r.updated(m) })
	case *pglogrepl.DeleteMessage:
		return d.add(ctx, m.RelationID, Delete, func(r *relation) []Row { return r.deleted(m) })
	case *pglogrepl.TruncateMessage:
		for _, id := range m.RelationIDs {
			if err := d.add(ctx, id, Truncate, func(*relation) []Row { return []Row{anyRow{}} }); err != nil {
				return err
			}
		}
	}
	return nil
}

// commit ends a transaction. If DDL was found meanwhile, its changes may have been filed under old ancestors, and the
// purge for that DDL may come before this commit is visible. So it purges all routes with table rules.
func (d *decoder) commit() {
	d.inbox.commit()
	if d.noticeDDL() {
		d.inbox.addChange(d.xid, nil)
		d.inbox.commit()
	}
}

// advance notes that each commit before a position has been decoded.
func (d *decoder) advance(position pglogrepl.LSN) {
	if position > d.position {
		d.position = position
		d.inbox.advance(position)
	}
}

// add puts a change in the inbox. It first asks the catalog for what the stream does not say: the table's ancestors and
// column types. It asks again in later transactions until the catalog shows the table as the stream described it.
func (d *decoder) add(ctx context.Context, id uint32, operation Operation, rows func(*relation) []Row) error {
	r := d.relations[id]
	if r == nil {
		return fmt.Errorf("the server sent a change to the relation %d, which it has not described", id)
	}
	if !r.lineage.isFinal && r.lineage.xid != d.xid {
		var err error
		if r.lineage, err = d.control.lineageOf(ctx, id, d.xid); err != nil {
			return err
		}
		if err := d.types.learn(ctx, d.control, r.typeIDs()); err != nil {
			return err
		}
	}
	r.counts.add(operation)
	if r.lineage.isHidden {
		d.inbox.addChange(d.xid, nil)
		return nil
	}
	table := catalog.Name{Schema: r.lineage.schema, Name: r.table.Name}
	change := &Change{Table: table, Ancestors: r.lineage.ancestors, Operation: operation, Rows: rows(r)}
	d.inbox.addChange(d.xid, change)
	return nil
}
