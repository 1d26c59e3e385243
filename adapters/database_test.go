package adapters_test

import (
	"context"
	_ "embed"
	"encoding/json"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/caddyrediscache/caddy-redis-cache/adapters"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

//go:embed testdata/schema.sql
var schema string

// answer is what redis_cache_reads returns.
type answer struct {
	Everything string
	Reads      []read
}

type read struct {
	Table, Column, Type, Join string
	Constants                 []string
	Parameters, Arrays        []int
}

// A session is one connection. Its values are text, and nil is NULL.
type session struct{ conn *pgconn.PgConn }

func startDatabase(t *testing.T, function string) *rig.Postgres {
	db := rig.StartPostgres(t, "jit=off")
	db.SQL(t, schema)
	db.SQL(t, function)
	return db
}

func connect(t *testing.T, db *rig.Postgres, role string) session {
	conn, err := pgconn.Connect(context.Background(), db.SuperuserURL())
	rig.Must(t, err)
	t.Cleanup(func() { _ = conn.Close(context.Background()) })
	s := session{conn}
	s.must(t, "SET ROLE "+role)
	return s
}

func (s session) try(statement string, parameters ...[]byte) ([][][]byte, error) {
	result := s.conn.ExecParams(context.Background(), statement, parameters, nil, nil, nil).Read()
	return result.Rows, result.Err
}

func (s session) must(t *testing.T, statement string, parameters ...[]byte) [][][]byte {
	t.Helper()
	rows, err := s.try(statement, parameters...)
	if err != nil {
		t.Fatalf("%s: %v", statement, err)
	}
	return rows
}

func (s session) analyze(t *testing.T, statement string) (a answer) {
	t.Helper()
	rig.Must(t, json.Unmarshal(s.must(t, "SELECT redis_cache_reads($1)", []byte(statement))[0][0], &a))
	return a
}

func TestTheFunctionInstallsTwiceAndCanBeRemoved(t *testing.T) {
	t.Parallel()
	db := startDatabase(t, adapters.Function)
	db.SQL(t, adapters.Function)
	const removal = "DROP FUNCTION public.redis_cache_reads(text); DROP SCHEMA redis_cache_reads CASCADE;"
	rig.WantText(t, adapters.Function, removal)
	db.SQL(t, removal)
	left := db.SQL(t, "SELECT count(*) FROM pg_proc WHERE oid::regproc::text LIKE '%redis_cache_reads%'")
	rig.WantEqual(t, "functions left", left, "0")
}
