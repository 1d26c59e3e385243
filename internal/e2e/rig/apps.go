package rig

import (
	"os"
	"testing"
)

// NeedApps skips a test of a real application, such as Gitea, unless `scripts/test --apps` runs it.
// Such a test installs its application, which takes minutes and more than Debian's packages.
func NeedApps(t testing.TB) {
	t.Helper()
	if os.Getenv("TEST_APPS") == "" {
		t.Skip("it needs a real application: run scripts/test --apps")
	}
}
