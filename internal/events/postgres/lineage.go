package postgres

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

// lineageTries is how often a table is looked for while the commit that made it is not visible.
const lineageTries = 5

// lineage lists the tables that a table is a partition or a child of. The log does not say, so the decoder asks the
// catalog, which may be older or newer than the transaction that it is decoding.
type lineage struct {
	ancestors []catalog.Name
	schema    string   // which may have been renamed since the log named it
	columns   []string // all that the table has
	// isPartitioned says that the log has its partitions' changes under its name.
	isPartitioned bool
	// xid is the transaction that was being decoded.
	xid uint32
	// isFinal says that the transaction was visible, so that there is no need to ask again.
	isFinal bool
	// isHidden says that the catalog did not have the table yet, or any more, so that it may be a partition of any.
	isHidden bool
}

// lineageOf looks up one table. It uses the control connection, where it does not wait behind a reading of the whole
// catalog.
func (c *control) lineageOf(ctx context.Context, table, xid uint32) (lineage, error) {
	for try := 1; ; try++ {
		found, err := c.readLineage(ctx, table, xid)
		if err != nil || !found.isHidden || found.isFinal || try == lineageTries {
			return found, err
		}
		if !background.Sleep(ctx, firstVisibilityPoll<<try) {
			return found, ctx.Err()
		}
	}
}

func (c *control) readLineage(ctx context.Context, table, xid uint32) (lineage, error) {
	var found catalog.Lineage
	err := c.use(ctx, func(ctx context.Context, conn *pgx.Conn) (err error) {
		found, err = catalog.ReadLineage(ctx, conn, table)
		return err
	})
	if err != nil {
		return lineage{}, err
	}
	visible, err := parseSnapshot(found.Snapshot)
	return lineage{
		ancestors:     found.Ancestors,
		schema:        found.Schema,
		columns:       found.Columns,
		isPartitioned: found.IsPartitioned,
		xid:           xid,
		isFinal:       visible.sees(xid),
		isHidden:      found.Schema == "",
	}, err
}
