package catalog

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/caddyrediscache/caddy-redis-cache/adapters"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Spellings lists what a rule may call some tables: name, and schema.name.
func Spellings(tables ...Name) (names []string) {
	for _, table := range tables {
		names = append(names, table.Name, table.String())
	}
	return names
}

func (t *Table) spellings() (names []string) {
	for _, member := range t.lineage {
		names = append(names, Spellings(member.Name)...)
	}
	return names
}

// checkListings warns of the names in purge_on reads that mean no table, and of listed tables that log no old rows.
func (c *Catalog) checkListings(needs Needs, found *findings) {
	for _, listing := range needs.Listings {
		for _, name := range slices.Concat(listing.Names, listing.Except) {
			isMeant := func(table *Table) bool { return slices.ContainsFunc(table.spellings(), keys.Globs{name}.Match) }
			if !slices.ContainsFunc(c.Tables, isMeant) {
				found.warn("purge_on reads names " + name + ", but there is no such table" + c.hint(name))
			}
		}
	}
	lacking := c.where(func(table *Table) bool {
		return table.Kind == kindTable && table.Identity != identityFull && c.obstacleToFullIdentity(table) == "" &&
			readset.Lists(needs.Listings, table.spellings()) && !table.isPartOf(needs.Exempt...)
	})
	var sql []string
	for _, table := range lacking {
		sql = append(sql, c.logOldValues(table)...)
	}
	if sql != nil {
		found.warn("these tables log no old rows, so an update or a delete purges each read set that names a column "+
			"outside the key. A full replica identity mends that. It costs the old row in the WAL for each update "+
			"and delete, and each statement below locks its table for a moment", sql...)
	}
}

const (
	functionName = "public.redis_cache_reads(text)"
	commentQuery = "SELECT coalesce(obj_description(to_regprocedure('" + functionName + "'), 'pg_proc'), '')"
)

// CheckFunction finds whether the database has this build's SQL function for read sets. The function's comment holds
// a digest of its source.
func CheckFunction(ctx context.Context, conn *pgx.Conn, needs Needs) ([]Finding, error) {
	if needs.Listings == nil {
		return nil, nil
	}
	var installed string
	if err := conn.QueryRow(ctx, commentQuery).Scan(&installed); err != nil {
		return nil, fmt.Errorf("looking for the function %s: %w", functionName, err)
	}
	comment := fmt.Sprintf("For the read sets of redis_cache; version %.4x", sha256.Sum256([]byte(adapters.Function)))
	if installed == comment {
		return nil, nil
	}
	var found findings
	found.warn("the function redis_cache_reads is missing, or is that of another version. "+
		"Without it an adapter says that each response read everything",
		strings.TrimSpace(adapters.Function), "COMMENT ON FUNCTION "+functionName+" IS '"+comment+"';")
	return found, nil
}
