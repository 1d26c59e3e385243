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
		"with any of @ / ? # % in the password percent-encoded")
	errForeignTLS = errors.New("the URL has another driver's option for TLS, which would be ignored: " +
		"add sslmode=verify-full, require or disable")
	errBadFile = errors.New("a certificate or key file that the URL names cannot be read")
)

// keptOptions are the options of a URL that are sent to the server, besides those that pgx reads itself. The server
// refuses an option that it does not know, and ORMs add many, such as schema, charset and serverVersion.
var keptOptions = []string{"application_name", "options", "role"}

// parseURL reads a connection string. It returns errors of its own, because those of pgx quote the URL, and may fail
// to hide the password in a broken one.
func parseURL(url string) (*pgx.ConnConfig, error) {
	config, err := pgx.ParseConfig(url)
	if _, isFile := errors.AsType[*fs.PathError](err); isFile {
		return nil, errBadFile
	}
	if err != nil || strings.TrimSpace(url) == "" || hasStrayPassword(config) {
		return nil, errBadURL
	}
	if losesTLSOption(config) {
		return nil, errForeignTLS
	}
	params := config.RuntimeParams
	maps.DeleteFunc(params, func(name, _ string) bool { return !slices.Contains(keptOptions, name) })
	params["application_name"] = cmp.Or(params["application_name"], "redis_cache")
	params["client_encoding"] = "UTF8"
	config.AfterConnect = acceptAnyBytes
	config.ConnectTimeout = cmp.Or(config.ConnectTimeout, connectTimeout)
	config.DefaultQueryExecMode = pgx.QueryExecModeExec // a pooler may not keep prepared statements
	return config, nil
}

// hasStrayPassword reports whether the password has a character that is not escaped, so that its end was read as the
// host, the database or an option. Errors quote those.
func hasStrayPassword(config *pgx.ConnConfig) bool {
	quoted := slices.AppendSeq([]string{config.Host, config.Database}, maps.Keys(config.RuntimeParams))
	return strings.Contains(strings.Join(quoted, ""), "@")
}

// losesTLSOption reports whether an option such as ssl=require would be dropped while pgx may still fall back to a
// connection without TLS, as it does under its default sslmode.
func losesTLSOption(config *pgx.ConnConfig) bool {
	asksForTLS := func(name string) bool {
		isOff := slices.Contains([]string{"false", "0", "disable"}, strings.ToLower(config.RuntimeParams[name]))
		return strings.HasPrefix(strings.ToLower(name), "ssl") && !isOff
	}
	isPlain := func(fallback *pgconn.FallbackConfig) bool { return fallback.TLSConfig == nil }
	mayFallBack := config.TLSConfig != nil && slices.ContainsFunc(config.Fallbacks, isPlain)
	return mayFallBack && slices.ContainsFunc(slices.Collect(maps.Keys(config.RuntimeParams)), asksForTLS)
}

// acceptAnyBytes has an SQL_ASCII database send its text as it is stored. Such a database may hold any bytes, and
// fails rather than send a UTF-8 client those that are not UTF-8.
func acceptAnyBytes(ctx context.Context, conn *pgconn.PgConn) error {
	if conn.ParameterStatus("server_encoding") != "SQL_ASCII" {
		return nil
	}
	return conn.Exec(ctx, "SET client_encoding = 'SQL_ASCII'").Close()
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
