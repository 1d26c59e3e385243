package tutorial

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)\)`)
	heading     = regexp.MustCompile(`(?m)^#+ (.+)$`)
	punctuation = regexp.MustCompile(`[^\w -]`)
)

func TestLinksLeadToFilesAndHeadings(t *testing.T) {
	for _, page := range rig.Pages(t) {
		for _, found := range link.FindAllStringSubmatch(prose(t, page), -1) {
			checkLink(t, page, found[1])
		}
	}
}

func TestTheReadmeListsEveryPage(t *testing.T) {
	readme := prose(t, filepath.Join(rig.Root(), "README.md"))
	for _, page := range rig.Pages(t, "docs/*.md") {
		if name := filepath.Base(page); !strings.Contains(readme, "(docs/"+name+")") {
			t.Errorf("the README has no link to %s", name)
		}
	}
}

func checkLink(t *testing.T, page, target string) {
	if strings.Contains(target, "://") {
		return
	}
	file, anchor, _ := strings.Cut(target, "#")
	path := page
	if file != "" {
		path = filepath.Join(filepath.Dir(page), file)
	}
	if _, err := os.Stat(path); err != nil {
		t.Errorf("%s links to %s: no such file", page, target)
		return
	}
	if anchor != "" && !slices.Contains(anchors(t, path), anchor) {
		t.Errorf("%s links to %s: no such heading", page, target)
	}
}

// anchors spells a page's headings as GitHub does.
func anchors(t *testing.T, page string) []string {
	var all []string
	for _, found := range heading.FindAllStringSubmatch(prose(t, page), -1) {
		words := punctuation.ReplaceAllString(strings.ToLower(found[1]), "")
		all = append(all, strings.ReplaceAll(words, " ", "-"))
	}
	return all
}

// prose is a page without its code blocks.
func prose(t *testing.T, page string) string {
	return codeBlock.ReplaceAllString(readFile(t, page), "")
}
