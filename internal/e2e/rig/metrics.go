package rig

import (
	"strconv"
	"strings"
	"testing"
)

// Metric reads one series, named without caddy_redis_cache_. One that is absent is 0.
func (n *Node) Metric(t testing.TB, series string) float64 {
	t.Helper()
	_, rest, found := strings.Cut(n.Admin.Get(t, "/metrics").Body, "\ncaddy_redis_cache_"+series+" ")
	if !found {
		return 0
	}
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	Must(t, err)
	return value
}

// AwaitMetric waits until a series has exactly that value.
func (n *Node) AwaitMetric(t testing.TB, series string, want float64) {
	t.Helper()
	Eventually(t, series, func() bool { return n.Metric(t, series) == want })
}
