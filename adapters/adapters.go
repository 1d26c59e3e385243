// Package adapters holds what a backend installs in order to say which tables and rows each response read.
package adapters

import _ "embed"

// Function is the SQL that makes redis_cache_reads, which each adapter calls.
//
//go:embed reads.sql
var Function string

var (
	//go:embed cache_reads.py
	django string
	//go:embed cache-reads.cjs
	node string
)

// Files are the adapters, by the names that the command line knows them by.
var Files = map[string]string{"django": django, "node": node}
