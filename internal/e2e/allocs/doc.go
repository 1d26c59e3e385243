// Package allocs calls the handler with no server around it, to count and time the work of a memory hit.
package allocs
