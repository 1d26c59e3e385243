package prefetch

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// hungRoute answers no request, and takes a while for each claim.
type hungRoute struct {
	Route
	claimedUntil atomic.Pointer[time.Time]
	claiming     atomic.Bool
}

const claimTime = 100 * time.Millisecond

func (h *hungRoute) Claim(keep time.Duration) bool {
	h.claiming.Store(true)
	defer h.claiming.Store(false)
	time.Sleep(claimTime)
	h.claimedUntil.Store(new(time.Now().Add(keep)))
	return true
}

func (*hungRoute) Warm(r *http.Request, _ map[string]keys.Value, _ time.Duration, _ func(keys.Variant) bool) error {
	<-r.Context().Done()
	return r.Context().Err()
}

func TestALongRoundKeepsItsClaimUntilItEnds(t *testing.T) {
	config := Config{Request: "https://api.test/plan", Every: caddy.Duration(10 * time.Second)}
	plan, err := config.Compile(nil, false, conf.FromEnvironment)
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		route := new(hungRoute)
		ctx, cancel := context.WithCancel(t.Context())
		ended := make(chan struct{})
		go func() {
			defer close(ended)
			plan.Run(ctx, route, "plan", telemetry.New())
		}()
		for range 60 {
			time.Sleep(time.Second)
			if until := route.claimedUntil.Load(); until.Before(time.Now()) {
				t.Fatalf("the claim ran out %s ago", time.Since(*until))
			}
		}
		for synctest.Wait(); !route.claiming.Load(); synctest.Wait() {
			time.Sleep(claimTime / 2)
		}
		cancel()
		<-ended
		if route.claiming.Load() {
			t.Error("Run has returned while its claim is being renewed")
		}
	})
}
