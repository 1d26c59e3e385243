// Package backends tests the cache with programs that others wrote: an issuer of tokens, and a sender of purges.
package backends
