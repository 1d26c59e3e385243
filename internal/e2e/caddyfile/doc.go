// Package caddyfile tests, with no server running, what Caddy makes of a config:
// the JSON of each Caddyfile in testdata, and the words of each refusal.
package caddyfile
