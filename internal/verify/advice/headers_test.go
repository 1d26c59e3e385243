package advice

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func needlessAfter(fills int, next func(n int) (http.Header, string)) (r *Recorder, names []string) {
	r = NewRecorder()
	for n := range fills {
		header, body := next(n)
		r.Filled("route", keys.Variant{}, maps.All(header), []byte(body))
	}
	for _, header := range r.NeedlessHeaders("route", func(name string) bool { return name != "X-Ignored" }) {
		names = append(names, header.Name)
	}
	return r, names
}

func TestOnlyAHeaderThatChangesNothingIsNeedless(t *testing.T) {
	_, names := needlessAfter(60, func(n int) (http.Header, string) {
		org := strconv.Itoa(n / 3)
		stamp := []string{strconv.Itoa(n)}
		return http.Header{"X-Stamp": stamp, "X-Ignored": stamp, "X-Org": {org}, "X-Same": {"1"}}, org
	})
	if !slices.Equal(names, []string{"X-Stamp"}) {
		t.Errorf("got %v", names)
	}
	_, names = needlessAfter(60, func(n int) (http.Header, string) {
		return http.Header{"X-Org": {strconv.Itoa(n)}}, fmt.Sprint(n == 20)
	})
	if names != nil {
		t.Errorf("a header that changed one answer is needless: %v", names)
	}
}

func TestAStrangersHeadersStayBounded(t *testing.T) {
	r, names := needlessAfter(2000, func(n int) (http.Header, string) {
		if n%10 == 0 {
			return http.Header{"*": {strconv.Itoa(n)}}, ""
		}
		return http.Header{fmt.Sprint("X-", n): {"1"}, "X-Stamp": {strconv.Itoa(n)}}, ""
	})
	for n := range 2000 {
		r.Filled("route", keys.Variant{}.With(strconv.Itoa(n)), maps.All(http.Header{"X-A": {"1"}}), nil)
	}
	s := r.splits["route"]
	if len(s.latest) != maxFills || len(s.headers.rows) != maxHeaderNames || !slices.Equal(names, []string{"X-Stamp"}) {
		t.Errorf("%d fills and %d names are kept, and %v are needless", len(s.latest), len(s.headers.rows), names)
	}
}
