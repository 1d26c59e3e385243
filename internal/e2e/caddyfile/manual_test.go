package caddyfile

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var (
	snippet = regexp.MustCompile("(?s)```(caddyfile|json)\n(.*?)```")
	// wholeCaddyfile begins with the global options, or with a site.
	wholeCaddyfile = regexp.MustCompile(`^\s*(\{|\S*[.:]\S* \{)\n`)
	linesOfASite   = regexp.MustCompile(`^\s*(redis_cache|route \{|log_append)`)
)

func TestEachConfigInTheManualLoads(t *testing.T) {
	t.Setenv("REDIS_URL", "redis://127.0.0.1:6379")
	t.Setenv("DATABASE_URL", "postgres://cache@127.0.0.1/shop")
	t.Setenv("SESSION_SECRET", "secret")
	loaded := 0
	for _, page := range rig.Pages(t) {
		for _, found := range snippet.FindAllStringSubmatch(readFile(t, page), -1) {
			config, err := []byte(found[2]), error(nil)
			if found[1] == "caddyfile" {
				config, err = adapt(completed(found[2]))
			} else if !strings.Contains(found[2], `"apps"`) {
				continue
			}
			if err == nil {
				err = validate(config)
			}
			if err != nil {
				t.Errorf("%s: %v\n%s", page, err, found[2])
			}
			loaded++
		}
	}
	if loaded < 30 {
		t.Errorf("found only %d configs", loaded)
	}
}

// completed puts around a page's lines what a reader would have there already.
func completed(lines string) string {
	const options = "{\nredis_cache {\nurl {env.REDIS_URL}\npostgres {env.DATABASE_URL}\nevents stream events\n}\n}\n"
	if wholeCaddyfile.MatchString(lines) {
		return lines
	}
	if linesOfASite.MatchString(lines) {
		return options + ":8080 {\n" + lines + "\n}"
	}
	if strings.Contains(lines, "{session.") {
		lines = "session {\nsecret {env.SESSION_SECRET}\n}\n" + lines
	}
	return options + ":8080 {\nredis_cache {\nttl 1h\n" + lines + "\n}\n}"
}

func TestTheReferenceHasEachSetting(t *testing.T) {
	reference := readFile(t, filepath.Join(rig.Root(), "docs", "caddyfile.md"))
	for word := range new(route.Settings).Options() {
		if !strings.Contains(reference, "| `"+word) {
			t.Errorf("docs/caddyfile.md has no row for %s", word)
		}
	}
}
