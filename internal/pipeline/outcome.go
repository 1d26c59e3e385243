package pipeline

import (
	"cmp"
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
)

// Outcome is what became of a write, as far as its response tells.
type Outcome uint8

// The outcomes.
const (
	// Committed is a 2xx.
	Committed Outcome = iota
	// Submitted is a 302 or 303, which is how a form says that it has succeeded. It purges as a 2xx does. It runs no
	// job, since it may also send the client to a login page.
	Submitted
	// Redirected is any other 3xx, or an answer that leaves it open whether the backend has acted.
	Redirected
	// Refused is a 4xx: the write has changed nothing.
	Refused
	// Unknown is a 5xx or no answer.
	Unknown
)

// succeeded reports whether the backend has said that it accepts the write.
func (o Outcome) succeeded() bool { return o == Committed || o == Submitted }

// outcomeOf judges a write by its status. If handle_response has replaced the backend's answer, there are two statuses.
// Where they disagree, the write may have happened, but is not known to have succeeded.
func outcomeOf(response *backend.Response) Outcome {
	shown := shownOutcome(response)
	hidden := response.HiddenStatus
	switch {
	case hidden >= http.StatusInternalServerError:
		return Unknown
	case shown == Refused && hidden != 0 && hidden < http.StatusBadRequest,
		shown == Submitted && hidden >= http.StatusBadRequest:
		return Redirected
	}
	return shown
}

func shownOutcome(response *backend.Response) Outcome {
	code := response.Status
	if code >= http.StatusOK && code < http.StatusMultipleChoices {
		return Committed
	}
	if code == 0 {
		code = response.EffectiveStatus()
	}
	switch {
	case isFormRedirect(code):
		return Submitted
	case code < http.StatusBadRequest:
		return Redirected
	case code < backend.StatusClientClosedRequest:
		return Refused
	}
	return Unknown
}

// isFormRedirect reports whether a status is one with which a backend sends a browser on after an action.
func isFormRedirect(status int) bool {
	return status == http.StatusFound || status == http.StatusSeeOther
}

// isConflict reports whether the backend has refused a write because the client's copy of the resource was old.
func isConflict(response *backend.Response) bool {
	status := cmp.Or(response.HiddenStatus, response.EffectiveStatus())
	return status == http.StatusConflict || status == http.StatusPreconditionFailed
}
