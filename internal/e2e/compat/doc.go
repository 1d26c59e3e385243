// Package compat tests the promises made to users of version 1: its exported
// names stay, its entries are hits, and its nodes and today's hear each other's purges.
//
// Version 1 is built from the git history. CADDY_V1_BINARY names a ready one to use instead.
package compat
