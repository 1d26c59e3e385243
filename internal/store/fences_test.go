package store

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestAFenceCoversWhatItsPurgeWould(t *testing.T) {
	scope := &invalidate.Purge{
		Keys:   []string{"a"},
		Groups: []string{"g"},
		Routes: []string{"users", "*class"},
		Spared: []string{"*class/news"},
	}
	var fences Fences
	defer fences.Fence(scope)()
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
		if got := Covers(scope.Notice(), c.key, nil, []string{c.mark}); got != c.want {
			t.Errorf("%+v: covered is %t", c, got)
		}
	}
}

func TestOverlappingFencesHoldUntilTheLastIsLifted(t *testing.T) {
	for _, scope := range []*invalidate.Purge{{Keys: []string{"a", "a"}}, {Routes: []string{"r"}}, {All: true}} {
		var fences Fences
		want := func(standing bool) {
			t.Helper()
			if fences.Fencing(time.Now()) != standing || fences.Fenced("a", []string{"route:r"}) != standing {
				t.Errorf("%+v: want standing to be %t", scope, standing)
			}
		}
		want(false)
		liftFirst := fences.Fence(scope)
		liftSecond := fences.Fence(scope)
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
		end := writes.ExpectPurge(&invalidate.Purge{Keys: []string{"own"}})
		other := waitFor("other")
		own := waitFor("own")
		end()
		if ended := waitFor("own"); other != ShortWrite || own != time.Minute || ended != 0 {
			t.Errorf("waited %s for another entry, %s for its own, and %s after its end", other, own, ended)
		}
	})
}
