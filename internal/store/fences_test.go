package store

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestAFenceCoversWhatItsPurgeWould(t *testing.T) {
	fence := &invalidate.Purge{
		Keys:   []string{"a"},
		Marks:  append(invalidate.GroupMarks("g"), invalidate.RouteMarks("users", "*class")...),
		Spared: []string{"*class/news"},
	}
	var fences Fences
	defer fences.Raise(fence)()
	for _, c := range []struct {
		key, mark string
		want      bool
	}{
		{"a", "route:other", true},
		{"b", "route:other", false},
		{"b", "route:users", true},
		{"b", "group:g", true},
		{"b", "route:*class|*class/repos", true},
		{"b", "route:*class|*class/news", false},
		{"route:users", "a", false},
	} {
		if got := fences.Fenced(c.key, nil, []string{c.mark}); got != c.want {
			t.Errorf("%+v: fenced is %t", c, got)
		}
		if got := fence.Covers(c.key, nil, []string{c.mark}); got != c.want {
			t.Errorf("%+v: covered is %t", c, got)
		}
	}
}

func TestOverlappingFencesHoldUntilTheLastIsLifted(t *testing.T) {
	route := invalidate.RouteMarks("r")
	for _, fence := range []*invalidate.Purge{{Keys: []string{"a", "a"}}, {Marks: route}, {All: true}} {
		var fences Fences
		want := func(standing bool) {
			t.Helper()
			if fences.Fencing() != standing || fences.Fenced("a", []string{"route:r"}) != standing {
				t.Errorf("%+v: want standing to be %t", fence, standing)
			}
		}
		want(false)
		liftFirst := fences.Raise(fence)
		liftSecond := fences.Raise(fence)
		liftFirst()
		liftFirst()
		want(true)
		liftSecond()
		want(false)
		if len(fences.keys)+len(fences.marks) > 0 {
			t.Errorf("%v and %v are left", fences.keys, fences.marks)
		}
	}
}

func TestALongWriteHoldsUpOnlyWaitsForItsOwnEntries(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var writes Writes
		waitFor := func(key string) time.Duration {
			time.Sleep(time.Millisecond)
			began := time.Now()
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			_ = writes.AwaitWritesTo(ctx, key) // the time tells
			return time.Since(began)
		}
		write := writes.BeginWrite("")
		write.Expect(&invalidate.Purge{Keys: []string{"own"}})
		other := waitFor("other")
		own := waitFor("own")
		write.End()
		if ended := waitFor("own"); other != ShortWrite || own != time.Minute || ended != 0 {
			t.Errorf("waited %s for another entry, %s for its own, and %s after its end", other, own, ended)
		}
	})
}

func TestAWritesFenceIsPurgedBeforeItExpiresAndNotRaisedOnceLifted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var fences Fences
		writes := Writes{Fence: fences.Raise}
		var purgedWhileFenced atomic.Int64
		expire := func(expected *invalidate.Purge) {
			if fences.Fenced("k") && expected.Covers("k") {
				purgedWhileFenced.Add(1)
			}
		}
		slow := writes.BeginWrite("slow")
		slow.Expect(&invalidate.Purge{Keys: []string{"k"}})
		slow.Fence(expire)
		time.Sleep(LongestFence + time.Second)
		synctest.Wait()
		slow.Fence(expire)
		if purgedWhileFenced.Load() != 1 || fences.Fenced("k") {
			t.Errorf("%d purges under the fence; it still stands: %t", purgedWhileFenced.Load(), fences.Fenced("k"))
		}
		slow.End()
		if open := writes.OpenWrites(); open != nil {
			t.Errorf("%q are still open", open)
		}
	})
}
