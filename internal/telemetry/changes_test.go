package telemetry_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func minute(n int) time.Time { return time.Unix(int64(n)*60, 0) }

func wantMedian(t *testing.T, changes *telemetry.Changes, want time.Duration, wantCount int) {
	t.Helper()
	if median, count := changes.Median(); median != want || count != wantCount {
		t.Errorf("the median is %s of %d, want %s of %d", median, count, want, wantCount)
	}
}

func TestChangesAreTimedFromTheFirstSightOfABody(t *testing.T) {
	report, one, other := telemetry.New(), keys.Variant{1}, keys.Variant{2}
	changes := report.Changes("r")
	changes.Saw(one, "a", minute(0))
	changes.Saw(other, "b", minute(1))
	changes.Saw(one, "a", minute(4))
	wantMedian(t, changes, 0, 0)
	changes.Saw(one, "b", minute(5))
	changes.Saw(one, "c", minute(6))
	changes.Saw(other, "c", minute(61))
	wantMedian(t, report.Changes("r"), 5*time.Minute, 3)
	wantMedian(t, report.Changes("another"), 0, 0)
}

func TestOnlyTheLatestChangesCount(t *testing.T) {
	changes, now := telemetry.New().Changes("r"), minute(0)
	for i := range 1100 {
		now = now.Add(map[bool]time.Duration{true: time.Hour, false: time.Minute}[i < 1000])
		changes.Saw(keys.Variant{}, strconv.Itoa(i), now)
	}
	wantMedian(t, changes, time.Minute, 128)
}

func TestAnIdleVariantMakesRoomAfterADay(t *testing.T) {
	changes, newcomer := telemetry.New().Changes("r"), keys.Variant{0, 1}
	for i := range 256 {
		changes.Saw(keys.Variant{byte(i)}, "a", minute(0))
	}
	changes.Saw(newcomer, "a", minute(1))
	changes.Saw(newcomer, "b", minute(2))
	wantMedian(t, changes, 0, 0)
	changes.Saw(newcomer, "a", minute(1500))
	changes.Saw(newcomer, "b", minute(1502))
	wantMedian(t, changes, 2*time.Minute, 1)
}
