// Package catalog reads how a PostgreSQL database is set up, and compares that with what the table rules need.
// It only reads: the SQL in its findings is for the user to run.
package catalog

import (
	"context"
	_ "embed"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
)

var (
	//go:embed version.sql
	versionQuery string
	//go:embed tables.sql
	tablesQuery string
	//go:embed columns.sql
	columnsQuery string
	//go:embed lineage.sql
	lineageQuery string
)

// Needs is what the table rules ask of the database. Each name is name or schema.name, as a rule has it.
type Needs struct {
	// Tables holds each table that a rule names, with the columns that rules read from it.
	Tables map[string][]string
	// All says that there is a rule for table *.
	All bool
	// Exempt and ExemptUpdates are the tables whose changes, or updates, are harmless in each directive with that rule.
	Exempt        []string
	ExemptUpdates []string
	// Harmless lists each table that a harmless line names.
	Harmless []string
	// HarmlessColumns holds the columns of the harmless column lines, by table.
	HarmlessColumns map[string][]string
	// Listings are the purge_on reads lines.
	Listings []readset.Listing
}

// AnyTable is the name in the rule table *.
const AnyTable = "*"

// AddFallBack notes a directive with the rule table *, and the tables whose changes, or updates, it calls harmless.
func (n *Needs) AddFallBack(harmless, harmlessUpdates []string) {
	exempt, exemptUpdates := slices.Clone(harmless), slices.Concat(harmless, harmlessUpdates)
	if n.All {
		exempt = common(exempt, n.Exempt)
		exemptUpdates = common(exemptUpdates, n.ExemptUpdates)
	}
	n.All, n.Exempt, n.ExemptUpdates = true, exempt, exemptUpdates
}

func common(names, others []string) []string {
	return slices.DeleteFunc(names, func(name string) bool { return !slices.Contains(others, name) })
}

// None reports whether there is no table rule.
func (n Needs) None() bool { return len(n.Tables) == 0 && !n.All }

// Name is a table's schema and name.
type Name struct {
	Schema string
	Name   string
}

// String is schema.name, without quotes.
func (n Name) String() string { return n.Schema + "." + n.Name }

// Is reports whether a rule's name or schema.name means this table.
func (n Name) Is(written string) bool {
	rest, hasSchema := strings.CutPrefix(written, n.Schema)
	return written == n.Name || hasSchema && strings.HasPrefix(rest, ".") && rest[1:] == n.Name
}

// Catalog is the tables of a database, and the publication that the feed reads.
type Catalog struct {
	Publication *Publication `json:"-"`
	// Publications lists them all, since another program's can limit what may be done to a table.
	Publications []*Publication
	Tables       []*Table
	// ChecksGenerated says that the server refuses UPDATE and DELETE where a table's replica identity holds a generated
	// column that is not published. It does from version 18 on.
	ChecksGenerated bool
	// RelationDigest changes with the names, owners, grants and options of tables, views and sequences.
	RelationDigest int64

	version version
	byID    map[uint32]*Table
}

// Table is anything that a query can read rows from.
type Table struct {
	Name
	ID       uint32
	Kind     string // pg_class.relkind
	Parents  []uint32
	Unlogged bool

	// Writer is the transaction that last wrote the table's row in pg_class.
	Writer uint32
	// File is replaced by TRUNCATE, VACUUM FULL and whatever else rewrites the table.
	File        uint32
	HasChildren bool

	// HasStored and HasVirtual say which kinds of generated column it has. They are set only with ChecksGenerated.
	HasStored  bool
	HasVirtual bool

	Identity         string // pg_class.relreplident
	HasPrimaryKey    bool
	HasIdentityIndex bool

	lineage []*Table // the table itself, and then its ancestors
	columns []Column // after ReadColumns
}

// The kinds of Table.
const (
	kindTable        = "r"
	kindPartitioned  = "p"
	kindForeign      = "f"
	kindMaterialized = "m"
)

// The replica identities of a Table.
const (
	identityDefault = "d"
	identityIndex   = "i"
	identityFull    = "f"
)

// Column is a column of a Table.
type Column struct {
	Name   string
	Number int
	// IsKey says that it is in the index of the replica identity.
	IsKey     bool
	Generated string // pg_attribute.attgenerated
}

const generatedStored = "s"

// Read reads the publications and the tables, without their columns. It waits for no lock on a table.
// If an earlier reading is given and the catalog has not changed, Read returns that one, which costs the server less.
func Read(ctx context.Context, conn *pgx.Conn, publication string, earlier *Catalog) (*Catalog, error) {
	// The version comes first. DDL between the two queries then makes the next reading differ from this one.
	var current version
	if err := QueryJSON(ctx, conn, versionQuery, &current); err != nil {
		return nil, fmt.Errorf("looking for changes to the catalog: %w", err)
	}
	if earlier != nil && earlier.version == current {
		return earlier, nil
	}
	c := new(Catalog)
	if err := QueryJSON(ctx, conn, tablesQuery, c); err != nil {
		return nil, fmt.Errorf("reading the publication and its tables: %w", err)
	}
	c.version = current
	c.link(publication)
	return c, nil
}

// QueryJSON runs a query that returns one JSON value, under settings that last for that query alone, as a pooler needs.
// The search path keeps other roles' functions and operators from being picked in place of the server's own. On a large
// catalog the server would also compile the query and start workers for it, which costs more than the scan.
func QueryJSON(ctx context.Context, conn *pgx.Conn, query string, into any, args ...any) error {
	batch := new(pgx.Batch)
	batch.Queue(`SELECT set_config('search_path', 'pg_catalog', true), set_config('jit', 'off', true),
		set_config('max_parallel_workers_per_gather', '0', true)`)
	batch.Queue(query, args...).QueryRow(func(row pgx.Row) error { return row.Scan(into) })
	return conn.SendBatch(ctx, batch).Close()
}

// link picks the feed's publication, and connects each table to its ancestors.
func (c *Catalog) link(publication string) {
	c.Publication = &Publication{Name: publication}
	if i := slices.IndexFunc(c.Publications, func(p *Publication) bool { return p.Name == publication }); i >= 0 {
		c.Publication = c.Publications[i]
	}
	c.byID = map[uint32]*Table{}
	for _, table := range c.Tables {
		c.byID[table.ID] = table
	}
	for _, table := range c.Tables {
		table.lineage = c.lineageOf(table)
	}
}

func (c *Catalog) lineageOf(table *Table) []*Table {
	tables := []*Table{table}
	for _, id := range table.Parents {
		if parent := c.byID[id]; parent != nil {
			tables = append(tables, c.lineageOf(parent)...)
		}
	}
	return tables
}

// ReadColumns adds each table's columns to the catalog. Only Findings needs them.
func (c *Catalog) ReadColumns(ctx context.Context, conn *pgx.Conn) error {
	var columns map[uint32][]Column
	if err := QueryJSON(ctx, conn, columnsQuery, &columns); err != nil {
		return fmt.Errorf("reading the columns: %w", err)
	}
	for _, table := range c.Tables {
		table.columns = columns[table.ID]
	}
	return nil
}

// Lineage says which tables one table inherits from, or is a partition of.
type Lineage struct {
	// Schema is the table's schema, or empty if there is no such table.
	Schema string
	// Ancestors are the tables that it is a partition or a child of, the nearest first.
	Ancestors []Name
	// IsPartitioned says that its partitions hold its rows.
	IsPartitioned bool
	// Columns are all of its columns, also those that the log does not carry.
	Columns []string
	// Snapshot says which transactions were visible to the query, as the text of a pg_snapshot.
	Snapshot string
}

// ReadLineage looks up a table by its oid.
func ReadLineage(ctx context.Context, conn *pgx.Conn, id uint32) (lineage Lineage, _ error) {
	if err := QueryJSON(ctx, conn, lineageQuery, &lineage, id); err != nil {
		return lineage, fmt.Errorf("reading what a table is a partition of: %w", err)
	}
	return lineage, nil
}

// named lists the tables that a rule's name means, with their partitions and children.
func (c *Catalog) named(name string) []*Table {
	return c.where(func(table *Table) bool { return table.isPartOf(name) })
}

func (c *Catalog) where(keep func(*Table) bool) (tables []*Table) {
	for _, table := range c.Tables {
		if keep(table) {
			tables = append(tables, table)
		}
	}
	return tables
}

// isPartOf reports whether one of the names means the table or an ancestor.
func (t *Table) isPartOf(names ...string) bool {
	return slices.ContainsFunc(t.lineage, func(member *Table) bool { return slices.ContainsFunc(names, member.Is) })
}

// lacksIdentity reports whether UPDATE and DELETE fail on the table once those are published.
func (t *Table) lacksIdentity() bool {
	if t.Kind != kindTable {
		return false
	}
	switch t.Identity {
	case identityDefault:
		return !t.HasPrimaryKey
	case identityIndex:
		return !t.HasIdentityIndex
	case identityFull:
		return t.HasVirtual // which no publication can send
	}
	return true
}
