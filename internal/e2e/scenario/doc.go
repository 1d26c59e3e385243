// Package scenario tells short stories of reads, writes and purges to real Caddy and Redis processes.
package scenario
