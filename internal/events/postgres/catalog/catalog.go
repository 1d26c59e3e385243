// Package catalog reads how a PostgreSQL database is set up, and compares that with what the table rules need.
// It only reads: the SQL in its findings is for the user to run.
package catalog

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

var (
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
	// Harmless and HarmlessUpdates are the tables whose changes, or updates, do not fire that rule.
	Harmless        []string
	HarmlessUpdates []string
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

// Catalog is a publication, and the tables of its database.
type Catalog struct {
	Publication Publication
	Tables      []*Table

	byID map[uint32]*Table
}

// Publication is the list of tables whose changes the server sends to the feed.
type Publication struct {
	Name   string
	Exists bool
	// Version changes with each ALTER PUBLICATION.
	Version   string
	AllTables bool
	// Omits are the operations that it does not publish.
	Omits []string
	// ViaRoot says that a partition's changes carry the name of its root.
	ViaRoot bool
}

// Table is anything that a query can read rows from.
type Table struct {
	Name
	ID       uint32
	Kind     string // pg_class.relkind
	Parents  []uint32
	Unlogged bool
	// Listed says that the publication sends changes under this table's name.
	Listed bool
	// Filtered and ColumnList say that it sends only some rows, or some columns.
	Filtered   bool
	ColumnList bool
	// ColumnListElsewhere says that another publication has a column list for it. MustPublishGenerated says that
	// it has a generated column, on a server that refuses those in a replica identity unless they are published.
	ColumnListElsewhere  bool
	MustPublishGenerated bool
	// Identity is pg_class.relreplident, and HasKey says that the index which it stands for exists.
	Identity string
	HasKey   bool

	columns []Column // after ReadColumns
}

// The kinds of Table.
const (
	kindTable       = "r"
	kindPartitioned = "p"
	kindForeign     = "f"
)

const identityFull = "f"

// Column is a column of a Table.
type Column struct {
	Name string
	// IsKey says that it is in the index of the replica identity.
	IsKey     bool
	Generated bool
	// Omitted says that the publication's column list lacks it.
	Omitted bool
}

// IsLocked reports whether Read failed because a table is locked, as in a migration. Newer servers open each
// published table to list it.
func IsLocked(err error) bool {
	const lockNotAvailable = "55P03"
	refusal, isRefusal := errors.AsType[*pgconn.PgError](err)
	return isRefusal && refusal.Code == lockNotAvailable
}

// Read reads a publication and the tables, without their columns.
func Read(ctx context.Context, conn *pgx.Conn, publication string) (*Catalog, error) {
	c := new(Catalog)
	err := pgx.BeginFunc(ctx, conn, func(tx pgx.Tx) error {
		if _, err := tx.Exec(ctx, "SET LOCAL lock_timeout = '100ms'"); err != nil {
			return err
		}
		return tx.QueryRow(ctx, tablesQuery, publication).Scan(c)
	})
	if err != nil {
		return nil, fmt.Errorf("reading the publication and its tables: %w", err)
	}
	c.Publication.Name = publication
	c.byID = map[uint32]*Table{}
	for _, table := range c.Tables {
		c.byID[table.ID] = table
	}
	return c, nil
}

// ReadColumns adds each table's columns to the catalog. Only Findings needs them.
func (c *Catalog) ReadColumns(ctx context.Context, conn *pgx.Conn) error {
	var columns map[uint32][]Column
	if err := conn.QueryRow(ctx, columnsQuery, c.Publication.Name).Scan(&columns); err != nil {
		return fmt.Errorf("reading the columns: %w", err)
	}
	for _, table := range c.Tables {
		table.columns = columns[table.ID]
	}
	return nil
}

// Lineage says which tables one table inherits from, or is a partition of.
type Lineage struct {
	Exists bool
	// Ancestors are the tables that it is a partition or a child of, the nearest first.
	Ancestors []Name
	// Snapshot says which transactions were visible to the query, as the text of a pg_snapshot.
	Snapshot string
}

// ReadLineage looks up a table by its oid.
func ReadLineage(ctx context.Context, conn *pgx.Conn, id uint32) (lineage Lineage, _ error) {
	if err := conn.QueryRow(ctx, lineageQuery, id).Scan(&lineage); err != nil {
		return lineage, fmt.Errorf("reading what a table is a partition of: %w", err)
	}
	return lineage, nil
}

// lineage lists a table and then its ancestors.
func (c *Catalog) lineage(table *Table) []*Table {
	tables := []*Table{table}
	for _, id := range table.Parents {
		if parent := c.byID[id]; parent != nil {
			tables = append(tables, c.lineage(parent)...)
		}
	}
	return tables
}

// isPartOf reports whether one of the names means the table or an ancestor.
func (c *Catalog) isPartOf(table *Table, names ...string) bool {
	return slices.ContainsFunc(c.lineage(table), func(t *Table) bool { return slices.ContainsFunc(names, t.Is) })
}

// named lists the tables that a rule's name means, with their partitions and children.
func (c *Catalog) named(name string) []*Table {
	return c.where(func(table *Table) bool { return c.isPartOf(table, name) })
}

func (c *Catalog) where(keep func(*Table) bool) (tables []*Table) {
	for _, table := range c.Tables {
		if keep(table) {
			tables = append(tables, table)
		}
	}
	return tables
}

// publisher is the table under whose name a table's changes are sent, or nil.
func (c *Catalog) publisher(table *Table) *Table {
	if table.Listed {
		return table
	}
	for _, ancestor := range c.lineage(table) {
		if ancestor.Listed && ancestor.Kind == kindPartitioned {
			return ancestor
		}
	}
	return nil
}

// lacksIdentity reports whether UPDATE and DELETE fail on the table once those are published.
func (t *Table) lacksIdentity() bool {
	return t.Kind == kindTable && t.Identity != identityFull && !t.HasKey
}
