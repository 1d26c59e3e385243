// Package gitea holds the black-box test of examples/gitea: the real Gitea, on Postgres, behind the cache.
// It has no code of its own.
package gitea
