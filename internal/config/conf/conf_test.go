package conf

import (
	"fmt"
	"strings"
	"testing"
	"time"
)

func TestDurations(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"0":     0,
		"250ms": 250 * time.Millisecond,
		"250MS": 250 * time.Millisecond,
		"1.5h":  90 * time.Minute,
		"1H30m": 90 * time.Minute,
		"7d":    168 * time.Hour,
	} {
		if got, err := Duration(text); err != nil || time.Duration(got) != want {
			t.Errorf("%s: got %d, %v; want %s", text, got, err, want)
		}
	}
	for _, text := range []string{"", "60", "-1s", "1M", "1w", "10min", "1,5h", "999999d", "{env.TTL}"} {
		if _, err := Duration(text); err == nil {
			t.Errorf("%q passes", text)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{
		"512":    512,
		"1kb":    1000,
		"1KiB":   1024,
		"1.5MiB": 3 << 19,
		"64mib":  64 << 20,
		"2G":     2e9,
	} {
		if got, err := Size(text); err != nil || got != want {
			t.Errorf("%s: got %d, %v; want %d", text, got, err, want)
		}
	}
	for _, text := range []string{"", "0", "-1MB", "1,5MB", "MB", "4 apples", "9EB"} {
		if _, err := Size(text); err == nil {
			t.Errorf("%q passes", text)
		}
	}
}

func TestMethodsAndPath(t *testing.T) {
	for line, want := range map[string]string{
		"/a":               "[] /a []",
		"*":                "[] * []",
		"get Post /a x=/b": "[GET POST] /a [x=/b]",
		"PUT|DELETE /a":    "[PUT DELETE] /a []",
		"PUT, DELETE /a":   "[PUT DELETE] /a []",
	} {
		methods, path, rest, err := MethodsAndPath(strings.Fields(line))
		if err != nil || fmt.Sprintf("%v %s %v", methods, path, rest) != want {
			t.Errorf("%s: got %v %s %v, %v; want %s", line, methods, path, rest, err, want)
		}
	}
}

func TestEnvironmentIsExpandedOnce(t *testing.T) {
	t.Setenv("CONF_A", "{env.CONF_B}")
	t.Setenv("CONF_B", "b")
	if got, err := FromEnvironment("{env.CONF_A}/{env.CONF_B}/{id}"); err != nil || got != "{env.CONF_B}/b/{id}" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestKeyNames(t *testing.T) {
	t.Setenv("CONF_A", "a")
	for text, want := range map[string]string{
		"jobs":              "jobs",
		"{env.CONF_A}:jobs": "a:jobs",
		"{tag}:jobs":        "{tag}:jobs",
		"":                  "",
		"jobs:{body.id}":    "",
		"{a}{b}":            "",
		"{env.CONF_UNSET}":  "",
	} {
		if got, err := KeyName(text, FromEnvironment); (err == nil) != (want != "") || err == nil && got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}
