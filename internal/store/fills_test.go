package store

import (
	"testing"
	"testing/synctest"
	"time"
)

func TestNobodyWaitsForAFillThatHangs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var f Fills
		f.Lead("hangs", new(Slot), func() {})
		for _, want := range []time.Duration{longestWait, 0} {
			start := time.Now()
			followed, _ := f.Follow("hangs", nil)
			if followed.Wait(t.Context()); time.Since(start) != want {
				t.Errorf("waited %s, want %s", time.Since(start), want)
			}
		}
	})
}
