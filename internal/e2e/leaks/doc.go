// Package leaks runs Caddy inside the test's process, to see which goroutines
// outlive a reload or a stop. Caddy is global, so these tests run one at a time.
package leaks
