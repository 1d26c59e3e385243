package postgres

import (
	"context"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

// Check compares the database with what the rules need. It changes nothing. The findings' SQL is to be run in order.
func Check(ctx context.Context, settings Settings, needs catalog.Needs) ([]catalog.Finding, error) {
	ctx, cancel := context.WithTimeout(ctx, catalogTimeout)
	defer cancel()
	conn, err := settings.connect(ctx)
	if err != nil {
		return nil, err
	}
	defer hangUp(conn)

	server, err := catalog.ReadServer(ctx, conn, settings.Publication)
	if err != nil {
		return nil, err
	}
	findings := server.Findings()
	if server.IsTooOld() {
		return findings, nil
	}
	findings = append(findings, server.Capacity()...)
	if !slices.ContainsFunc(findings, func(f catalog.Finding) bool { return f.Fatal }) {
		findings = append(findings, checkReplication(ctx, settings)...)
	}

	tables, err := catalog.Read(ctx, conn, settings.Publication, nil)
	if err != nil {
		return nil, err
	}
	if err := tables.ReadColumns(ctx, conn); err != nil {
		return nil, err
	}
	function, err := catalog.CheckFunction(ctx, conn, needs)
	if err != nil {
		return nil, err
	}
	// The trigger comes last, since only a superuser can make it, and the tables' owner may run the script too.
	trigger, err := catalog.CheckTrigger(ctx, conn, settings.Publication)
	return slices.Concat(findings, tables.Findings(needs), function, trigger), err
}

// checkReplication opens a replication connection, since a pooler or a host may refuse one. It makes no slot.
func checkReplication(ctx context.Context, settings Settings) []catalog.Finding {
	conn, err := settings.connectForLog(ctx)
	if err == nil {
		defer hangUp(conn)
		err = conn.Exec(ctx, "IDENTIFY_SYSTEM").Close()
	}
	if err == nil {
		return nil
	}
	const text = "a replication connection fails, as it may through a pooler: "
	return []catalog.Finding{{Fatal: true, Text: text + err.Error()}}
}
