package rig

import (
	"path/filepath"
	"testing"
)

// Pages lists the Markdown files that match some patterns below the root. With none, it lists all pages.
func Pages(t testing.TB, patterns ...string) (pages []string) {
	t.Helper()
	if patterns == nil {
		patterns = []string{"*.md", "docs/*.md", "docs/internals/*.md", "examples/*/README.md"}
	}
	for _, pattern := range patterns {
		found, err := filepath.Glob(filepath.Join(Root(), pattern))
		Must(t, err)
		if len(found) == 0 {
			t.Fatalf("no page matches %s", pattern)
		}
		pages = append(pages, found...)
	}
	return pages
}
