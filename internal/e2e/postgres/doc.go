// Package postgres tests table rules from the outside, with real Caddy, Redis and PostgreSQL processes.
package postgres
