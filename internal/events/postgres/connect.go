package postgres

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	connectTimeout = 5 * time.Second
	closeTimeout   = 250 * time.Millisecond
	// longestSilence is how long a reader waits for the server before it lets another node try.
	longestSilence = 3 * time.Second
)

var (
	errBadURL = errors.New("the URL cannot be read: write postgres://USER:PASSWORD@HOST:PORT/DATABASE, " +
		"with any of @ / ? # % in the password percent-encoded, and only options that pgx knows")
	errBadFile = errors.New("a certificate or key file that the URL names cannot be read")
)

// parseURL returns errors of its own, since those of pgx quote the URL and may miss the password in a broken one.
func parseURL(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if _, isFile := errors.AsType[*fs.PathError](err); isFile {
		return nil, errBadFile
	}
	if err != nil || strings.TrimSpace(url) == "" || hasStrayPassword(config) {
		return nil, errBadURL
	}
	params := config.RuntimeParams
	maps.DeleteFunc(params, func(name, _ string) bool { return strings.HasPrefix(name, "pool_") }) // pgxpool's
	delete(params, "replication")
	params["application_name"] = cmp.Or(params["application_name"], "redis_cache")
	params["client_encoding"] = "UTF8"
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // a pooler may not keep prepared statements
	return config, nil
}

// hasStrayPassword reports whether an unescaped character has moved the end of the password into a part of the URL
// that errors quote.
func hasStrayPassword(config *pgx.ConnConfig) bool {
	quoted := slices.AppendSeq([]string{config.Host, config.Database}, maps.Keys(config.RuntimeParams))
	return strings.Contains(strings.Join(quoted, ""), "@")
}

// connect opens a connection for SQL. It reads the URL's files anew, as they may have been rotated.
func (s Settings) connect(ctx context.Context) (*pgx.Conn, error) {
	config, err := parseURL(s.url)
	if err != nil {
		return nil, err
	}
	return pgx.ConnectConfig(ctx, config)
}

// connectForLog opens a replication connection.
func (s Settings) connectForLog(ctx context.Context) (*pgconn.PgConn, error) {
	config, err := parseURL(s.url)
	if err != nil {
		return nil, err
	}
	config.RuntimeParams["replication"] = "database"
	return pgconn.ConnectConfig(ctx, &config.Config)
}

func hangUp(conn interface{ Close(context.Context) error }) {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	_ = conn.Close(ctx) // the socket is closed either way
}
