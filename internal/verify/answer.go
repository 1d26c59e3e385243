package verify

import (
	"fmt"
	"net/http"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// answer is what is compared of a response.
type answer struct {
	status int
	body   []byte // decoded
}

// detached copies a read for use after its request has ended. The copy itself is never sent, since a
// request that Caddy has routed once would skip the handle blocks that it has taken.
func detached(read *fetch.Read) *fetch.Read {
	read = read.Detach(read.Background.Context())
	if read.Request.Method == http.MethodHead {
		read.Request.Method = http.MethodGet
	}
	return read
}

// ask sends a detached read to the backend.
func ask(read *fetch.Read) *backend.Response {
	ctx, cancel := backend.Detached(read.Background.Context())
	defer cancel()
	response := read.Detach(ctx).Ask()
	response.Abandon()
	return response
}

// askTwice compares two new answers. Two equal errors or redirects count as no answer: they may be for an id that does
// not exist, or for a client who is not signed in, and say nothing about what others get.
func askTwice(
	read *fetch.Read, pause time.Duration, ignore keys.Globs,
) (difference advice.Difference, differs, answered bool) {
	first, answered := answerOf(read, ask(read))
	if !answered || !background.Sleep(read.Background.Context(), pause) {
		return difference, false, false
	}
	second, answered := answerOf(read, ask(read))
	if !answered {
		return difference, false, false
	}
	difference, differs = first.compare(second, ignore)
	return difference, differs, differs || first.status < http.StatusMultipleChoices
}

// answerOf reports false for a response that is a failure, or not whole: it says nothing about the resource.
func answerOf(read *fetch.Read, response *backend.Response) (answer, bool) {
	if status := statusOf(response); refuses(status) { // the status says it all, whatever became of the body
		return answer{status: status}, true
	}
	plain, whole := read.Plain(response)
	if !whole || read.Failed(plain) {
		return answer{}, false
	}
	return answer{status: plain.Status, body: plain.Body}, true
}

// statusOf also knows the status of a handler's error.
func statusOf(response *backend.Response) int {
	if response.Status == 0 {
		return response.EffectiveStatus()
	}
	return response.Status
}

func refuses(status int) bool {
	return status == http.StatusUnauthorized || status == http.StatusForbidden
}

func redirects(status int) bool {
	return status >= http.StatusMultipleChoices && status < http.StatusBadRequest
}

func heldAnswer(read *fetch.Read, entry *store.Entry) answer {
	if refuses(entry.Status) {
		return answer{status: entry.Status}
	}
	body, _ := backend.Decoded(entry.Header.Map(), entry.Body, read.MaxBody)
	return answer{status: entry.Status, body: body}
}

// compare says whether a later answer differs from this one, and where.
func (a answer) compare(later answer, ignore keys.Globs) (difference advice.Difference, differs bool) {
	switch {
	case a.status != later.status:
		return advice.Difference{Status: fmt.Sprintf("%d to %d", a.status, later.status)}, true
	case !keys.SameBody(a.body, later.body, ignore):
		return advice.Difference{Paths: changedPaths(a.body, later.body, ignore)}, true
	}
	return advice.Difference{}, false
}
