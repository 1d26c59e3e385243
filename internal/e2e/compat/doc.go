// Package compat tests the promises that an upgrade rests on: what each release stored still hits, and nodes of
// the last release share purges, fences and claims with today's.
//
// The releases are built from the git history.
package compat
