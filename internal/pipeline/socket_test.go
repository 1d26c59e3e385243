package pipeline

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestEachMessageGetsTwoPurgesAndNoSecondGetsMoreThanOne(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var sockets socketPurges
	var purges []time.Time
	now := time.Unix(1_800_000_000, 0)
	for range 2000 {
		now = now.Add(time.Duration(random.IntN(3)*random.IntN(1500)) * time.Millisecond)
		purges = append(purges, sockets.schedule(now)...)
		first, _ := slices.BinarySearchFunc(purges, now, time.Time.Compare)
		coming := purges[first:]
		if len(coming) != 2 || coming[0].Sub(now) >= time.Second || coming[1].Sub(coming[0]) != time.Second {
			t.Fatalf("a message at %v is followed by purges at %v", now, coming)
		}
	}
	for i := 1; i < len(purges); i++ {
		if gap := purges[i].Sub(purges[i-1]); gap < time.Second {
			t.Fatalf("two purges are only %v apart", gap)
		}
	}
}
