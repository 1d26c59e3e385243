package rig

import (
	"context"
	"regexp"
	"strconv"
	"testing"
)

// Stat is a number from INFO, such as "used_memory" or "evicted_keys".
func (r *Redis) Stat(t testing.TB, name string) int64 {
	t.Helper()
	info, err := r.Client.Info(context.Background()).Result()
	Must(t, err)
	match := regexp.MustCompile(`(?m)^` + name + `:(\d+)`).FindStringSubmatch(info)
	if match == nil {
		t.Fatalf("INFO has no %s", name)
	}
	value, err := strconv.ParseInt(match[1], 10, 64)
	Must(t, err)
	return value
}
