package cachestatus

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/dunglas/httpsfv"
)

func TestForms(t *testing.T) {
	for _, c := range []struct {
		status Status
		text   string
		result string
	}{
		{Status{TTL: 27500 * time.Millisecond, Detail: Memory}, "hit; ttl=27; detail=memory", "hit"},
		{Status{TTL: time.Millisecond, Detail: Redis}, "hit; ttl=0; detail=redis", "hit"},
		{Status{Detail: Redis}, "hit; ttl=-1; detail=redis", "stale"},
		{Status{TTL: -2500 * time.Millisecond, Detail: Redis}, "hit; ttl=-3; detail=redis", "stale"},
		{Status{Forward: Miss, Stored: true}, "fwd=uri-miss; stored", "miss"},
		{Status{Forward: Stale, Collapsed: true}, "fwd=stale; collapsed", "miss"},
		{Status{Forward: Miss, Detail: TooLarge}, "fwd=uri-miss; detail=too-large", "miss"},
		{
			Status{Forward: Stale, BackendStatus: 503, Detail: ServedStale},
			"fwd=stale; fwd-status=503; detail=served-stale",
			"stale",
		},
		{Bypassed(RedisDown), "fwd=bypass; detail=redis-down", "bypass"},
		{Status{Forward: Miss, Stored: true, Key: "a\"\\é\n"}, `fwd=uri-miss; stored; key="a\"\\%C3%A9%0A"`, "miss"},
	} {
		text := string(c.status.Append(nil))
		result := c.status.Result().String()
		if text != "redis-cache; "+c.text || result != c.result {
			t.Errorf("got %s as a %s, want %s as a %s", text, result, c.text, c.result)
		}
		if _, err := httpsfv.UnmarshalList([]string{text}); err != nil {
			t.Errorf("%s is no structured list: %v", text, err)
		}
	}
}

func TestOursFollowsThatOfACacheFurtherIn(t *testing.T) { // RFC 9211 section 2
	header := http.Header{"Cache-Status": {"inner; hit"}}
	s := Bypassed(Write)
	s.AddTo(header)
	want := []string{"inner; hit", "redis-cache; fwd=bypass; detail=write"}
	if got := header["Cache-Status"]; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
}
