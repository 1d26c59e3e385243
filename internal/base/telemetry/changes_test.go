package telemetry_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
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
	report := telemetry.New()
	one := keys.Variant{1}
	other := keys.Variant{2}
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
	changes := telemetry.New().Changes("r")
	now := minute(0)
	for i := range 1100 {
		step := time.Hour
		if i >= 1000 {
			step = time.Minute
		}
		now = now.Add(step)
		changes.Saw(keys.Variant{}, strconv.Itoa(i), now)
	}
	wantMedian(t, changes, time.Minute, 128)
}

func TestAnIdleVariantMakesRoomAfterADay(t *testing.T) {
	changes := telemetry.New().Changes("r")
	newcomer := keys.Variant{0, 1}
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

func TestSawReturnsTheSightingBefore(t *testing.T) {
	changes := telemetry.New().Changes("r")
	if _, known := changes.Saw(keys.Variant{}, "a", minute(0)); known {
		t.Error("the first sighting has one before it")
	}
	changes.Saw(keys.Variant{}, "a", minute(1))
	last, known := changes.Saw(keys.Variant{}, "b", minute(2))
	if !known || last.Digest != "a" || !last.At.Equal(minute(1)) {
		t.Errorf("got %+v, %t", last, known)
	}
}
