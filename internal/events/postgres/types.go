package postgres

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// longestList is the size in bytes past which an array or a JSON value is not parsed, and stands for any value.
const longestList = 256 << 10

//go:embed types.sql
var typesQuery string

// valueType says how to read the text that the log has for a column.
type valueType struct {
	// Base is the OID of the type, with all domains and arrays taken off. It is 0 if the catalog does not show it.
	Base uint32
	// Arrays is how many arrays were taken off. It is above 1 for an array of a domain over an array.
	Arrays int
}

// types are the column types that a reading has met, by OID.
type types struct {
	known  map[uint32]valueType
	parser *pgtype.Map
}

func newTypes() *types { return &types{known: map[uint32]valueType{}, parser: pgtype.NewMap()} }

// learn looks up those of the types that are new. One that the catalog does not show stays unknown.
func (t *types) learn(ctx context.Context, control *control, ids []uint32) error {
	if !slices.ContainsFunc(ids, func(id uint32) bool { return t.known[id].Base == 0 }) {
		return nil
	}
	var found map[uint32]valueType
	err := control.use(ctx, func(ctx context.Context, conn *pgx.Conn) error {
		return catalog.QueryJSON(ctx, conn, typesQuery, &found, ids)
	})
	if err != nil {
		return fmt.Errorf("looking up column types: %w", err)
	}
	maps.Copy(t.known, found)
	return nil
}

// value reads the log's text for a column of a type. An array or a JSON value becomes a JSON array, by each element of
// which a rule then purges. Text that is not UTF-8 stands for any value, since nobody knows how a URL spells it.
func (t *types) value(id uint32, logged []byte) keys.Value {
	of := t.known[id]
	isList := of.Arrays > 0 || of.isJSON()
	switch {
	case of.Base == 0 || !utf8.Valid(logged) || isList && len(logged) > longestList:
		return unknown
	case !isList:
		return keys.Text(of.asText(string(logged)))
	}
	elements, err := t.elements(of, string(logged))
	if err != nil {
		return unknown
	}
	return keys.Value{State: keys.Composite, JSON: "[" + strings.Join(elements, ",") + "]"}
}

// elements lists, each as JSON, the values in an array or a JSON array. Any other value is its own one element.
func (t *types) elements(of valueType, text string) (elements []string, err error) {
	switch {
	case of.Arrays > 0:
		return t.arrayElements(of, text)
	case !of.isJSON():
		quoted, err := json.Marshal(of.asText(text))
		return []string{string(quoted)}, err
	case !strings.HasPrefix(strings.TrimSpace(text), "["):
		return []string{text}, nil
	}
	var values []json.RawMessage
	err = json.Unmarshal([]byte(text), &values)
	for _, value := range values {
		elements = append(elements, string(value))
	}
	return elements, err
}

// arrayElements takes all dimensions of an array as one list. It leaves out NULLs, which equal no value.
func (t *types) arrayElements(of valueType, text string) (elements []string, err error) {
	var texts []pgtype.Text
	if err := t.parser.Scan(pgtype.TextArrayOID, pgtype.TextFormatCode, []byte(text), &texts); err != nil {
		return nil, err
	}
	of.Arrays--
	for _, element := range texts {
		if !element.Valid {
			continue
		}
		inner, err := t.elements(of, element.String)
		if err != nil {
			return nil, err
		}
		elements = append(elements, inner...)
	}
	return elements, nil
}

func (t valueType) isJSON() bool { return t.Base == pgtype.JSONOID || t.Base == pgtype.JSONBOID }

// asText spells a value as a cast to text does. For two types the log spells it differently.
func (t valueType) asText(logged string) string {
	switch {
	case t.Base == pgtype.BoolOID && logged == "t":
		return "true"
	case t.Base == pgtype.BoolOID:
		return "false"
	case t.Base == pgtype.BPCharOID:
		return strings.TrimRight(logged, " ")
	}
	return logged
}
