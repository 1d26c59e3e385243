// Package protocol holds the black-box tests of the cache as an HTTP cache:
// freshness, validation, ranges, encodings and streams. It has no code of its own.
package protocol
