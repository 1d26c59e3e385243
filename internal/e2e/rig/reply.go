package rig

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidwall/gjson"
)

// Reply is a whole response. Its Want methods fail the test and go on, and return the reply.
type Reply struct {
	Request string // As in "GET /items/1".
	Status  int
	Header  http.Header
	Body    string
}

func (r *Reply) String() string {
	cacheStatus := strings.Join(r.Header.Values("Cache-Status"), ", ")
	return fmt.Sprintf("%.200s: %d [%s] %.300s", r.Request, r.Status, cacheStatus, r.Body)
}

// CacheStatus is our member of Cache-Status: "hit; ttl=3" gives {"hit": "", "ttl": "3"}.
// It is nil if there is none.
func (r *Reply) CacheStatus() map[string]string {
	var params map[string]string
	for member := range strings.SplitSeq(strings.Join(r.Header.Values("Cache-Status"), ","), ",") {
		parts := strings.Split(member, ";")
		if strings.TrimSpace(parts[0]) != "redis-cache" {
			continue
		}
		params = map[string]string{}
		for _, part := range parts[1:] {
			name, value, _ := strings.Cut(strings.TrimSpace(part), "=")
			params[name] = strings.Trim(value, `"`)
		}
	}
	return params
}

// Has reports whether Cache-Status has all the parts, such as "hit" or
// "detail=memory", and none of those written as "!hit".
func (r *Reply) Has(parts ...string) bool {
	params := r.CacheStatus()
	for _, part := range parts {
		part, negated := strings.CutPrefix(part, "!")
		name, want, hasValue := strings.Cut(part, "=")
		got, present := params[name]
		if matches := present && (!hasValue || got == want); matches == negated {
			return false
		}
	}
	return true
}

// JSON is the body's value at a gjson path.
func (r *Reply) JSON(path string) gjson.Result { return gjson.Get(r.Body, path) }

// Version is the Backend.Version that Echo put in the body.
func (r *Reply) Version() int64 { return r.JSON("v").Int() }

// Want checks Cache-Status, as Has does.
func (r *Reply) Want(t testing.TB, parts ...string) *Reply {
	t.Helper()
	return r.check(t, r.Has(parts...), "Cache-Status with %v", parts)
}

// WantStatus checks the status code.
func (r *Reply) WantStatus(t testing.TB, want int) *Reply {
	t.Helper()
	return r.check(t, r.Status == want, "status %d", want)
}

// WantVersion checks Version.
func (r *Reply) WantVersion(t testing.TB, want int64) *Reply {
	t.Helper()
	return r.check(t, r.Version() == want, "version %d", want)
}

// WantBody checks the whole body.
func (r *Reply) WantBody(t testing.TB, want string) *Reply {
	t.Helper()
	return r.check(t, r.Body == want, "body %.300q", want)
}

// WantJSON checks the text of the body's value at a gjson path.
func (r *Reply) WantJSON(t testing.TB, path, want string) *Reply {
	t.Helper()
	return r.check(t, r.JSON(path).String() == want, "%s = %.300q", path, want)
}

// WantHeader checks a header's values, joined by ", ". An empty want means no such header.
func (r *Reply) WantHeader(t testing.TB, name, want string) *Reply {
	t.Helper()
	got := strings.Join(r.Header.Values(name), ", ")
	return r.check(t, got == want, "%s: %q, not %q", name, want, got)
}

func (r *Reply) check(t testing.TB, ok bool, format string, args ...any) *Reply {
	t.Helper()
	if !ok {
		t.Errorf("%s\n\twant %s", r, fmt.Sprintf(format, args...))
	}
	return r
}
