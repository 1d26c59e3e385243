package compat

import (
	"flag"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const listPath = "testdata/exported.txt"

var update = flag.Bool("update", false, "write "+listPath+" anew")

func TestExportedNames(t *testing.T) {
	exported := exportedNames(t, rig.Root())
	if *update {
		rig.Must(t, os.WriteFile(listPath, []byte(strings.Join(exported, "\n")+"\n"), 0o644))
	}
	listed := listedNames(t)
	for _, line := range missingFrom(exported, listed) {
		t.Errorf("removed or changed, which breaks programs that use it:\n\t%s", line)
	}
	for _, line := range missingFrom(listed, exported) {
		t.Errorf("not in %s; move it under internal/, or list it for good with -update:\n\t%s", listPath, line)
	}
	if !slices.IsSorted(listed) {
		t.Errorf("%s is not sorted: run this test with -update", listPath)
	}
}

func listedNames(t *testing.T) []string {
	t.Helper()
	list, err := os.ReadFile(listPath)
	rig.Must(t, err)
	var names []string
	for line := range strings.Lines(string(list)) {
		names = append(names, strings.TrimSpace(line))
	}
	return names
}

// missingFrom returns the wanted lines that a list lacks.
func missingFrom(list, wanted []string) []string {
	return slices.DeleteFunc(slices.Clone(wanted), func(line string) bool { return slices.Contains(list, line) })
}
