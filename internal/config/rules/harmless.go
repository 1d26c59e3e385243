package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Harmless names writes, or changes to tables, that fire no rule from outside the routes.
type Harmless struct {
	// The methods, or "ANY", and the path pattern.
	Methods []string `json:"methods,omitempty"`
	Path    string   `json:"path,omitempty"`
	// Or else tables, as name or schema.name.
	Tables []string `json:"tables,omitempty"`
	// Only those tables' updates are harmless.
	UpdatesOnly bool `json:"updates_only,omitempty"`
	// Only the inserts into those tables are harmless.
	InsertsOnly bool `json:"inserts_only,omitempty"`
	// Or else columns, as table.column or schema.table.column. An update that changes no other column is harmless.
	Columns []string `json:"columns,omitempty"`
}

// NamesTables reports whether the line is about the database, and not about writes.
func (h Harmless) NamesTables() bool { return h.Tables != nil || h.Columns != nil }

// HarmlessTables is all that a directive's harmless lines say of the database.
type HarmlessTables struct {
	// Whole are the tables of which each change is harmless.
	Whole   []string
	Updates []string
	Inserts []string
	Columns []Column
}

// Column is a column of the tables that have a name or schema.name.
type Column struct{ Table, Name string }

func (h *HarmlessTables) add(line Harmless) error {
	switch {
	case line.Columns != nil && (line.Tables != nil || line.UpdatesOnly || line.InsertsOnly):
		return errors.New("columns stand alone: give the tables an entry of their own")
	case line.UpdatesOnly && line.InsertsOnly:
		return errors.New("updates_only contradicts inserts_only: give each an entry of its own")
	}
	tables := line.Tables
	for _, written := range line.Columns {
		column, err := parseColumn(written)
		if err != nil {
			return err
		}
		h.Columns = append(h.Columns, column)
		tables = append(tables, column.Table)
	}
	if slices.Contains(tables, anyTable) {
		return errors.New("* would silence each table rule outside the routes: name tables, or take those rules out")
	}
	rule := invalidate.Rule{Tables: tables, Methods: line.Methods, Path: line.Path}
	if _, err := new(invalidate.Target).AddRule(rule); err != nil {
		return err
	}
	switch {
	case line.UpdatesOnly:
		h.Updates = append(h.Updates, line.Tables...)
	case line.InsertsOnly:
		h.Inserts = append(h.Inserts, line.Tables...)
	default:
		h.Whole = append(h.Whole, line.Tables...)
	}
	return nil
}

func parseColumn(written string) (Column, error) {
	dot := strings.LastIndex(written, ".")
	column := Column{Table: written[:max(dot, 0)], Name: written[dot+1:]}
	if column.Table == "" || column.Name == "" || strings.ContainsAny(column.Name, `*,"{}`) {
		return column, fmt.Errorf("%q is not a column: write TABLE.COLUMN for each, as in users.last_login", written)
	}
	return column, nil
}

func (h *HarmlessTables) cover(change Change) bool {
	names := func(tables []string) bool { return slices.ContainsFunc(tables, change.is) }
	return names(h.Whole) ||
		change.Insert && names(h.Inserts) ||
		change.Update && (names(h.Updates) || h.coverColumns(change))
}

// coverColumns reports whether an update's table has harmless columns, and the update has changed no other.
func (h *HarmlessTables) coverColumns(change Change) bool {
	var harmless []string
	for _, column := range h.Columns {
		if change.is(column.Table) {
			harmless = append(harmless, column.Name)
		}
	}
	matters := func(name string) bool { return !slices.Contains(harmless, name) }
	return harmless != nil && change.ColumnsKnown && !slices.ContainsFunc(change.Columns, matters)
}

// Lines spells what follows the word harmless, with one name to a line.
func (h *HarmlessTables) Lines() (lines []string) {
	add := func(kind string, tables []string) {
		for _, table := range tables {
			lines = append(lines, kind+" "+table)
		}
	}
	add("table", h.Whole)
	add("update", h.Updates)
	add("insert", h.Inserts)
	for _, column := range h.Columns {
		lines = append(lines, "column "+column.Table+"."+column.Name)
	}
	return lines
}
