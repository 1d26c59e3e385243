package catalog

import (
	"context"
	"fmt"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5"
)

// Standby is a physical replica that streams from the server.
type Standby struct {
	// PID is that of the process that feeds it, so it changes when the standby connects again.
	PID int
	// Replayed is how much of the log its queries see. It is 0 if the server does not say.
	Replayed pglogrepl.LSN
	// IsHidden says that the role lacks the right to see Replayed.
	IsHidden bool
}

// ReadStandbys lists the standbys that are connected. Each role may see that they exist.
func ReadStandbys(ctx context.Context, conn *pgx.Conn) ([]Standby, error) {
	// A logical reader is connected to a database. The two programs copy the log, but answer no queries.
	const query = `SELECT pid, coalesce(replay_lsn, '0/0')::text, r.state IS NULL
		FROM pg_stat_replication r JOIN pg_stat_activity a USING (pid)
		WHERE a.datid IS NULL AND r.application_name NOT IN ('pg_basebackup', 'pg_receivewal')`
	rows, _ := conn.Query(ctx, query) // CollectRows returns the error
	standbys, err := pgx.CollectRows(rows, pgx.RowToStructByPos[Standby])
	if err != nil {
		return nil, fmt.Errorf("listing the standbys: %w", err)
	}
	return standbys, nil
}
