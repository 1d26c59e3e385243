package pipeline

import (
	"cmp"
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
)

// writeOutcome is what became of a write, as far as its response tells.
type writeOutcome uint8

// The outcomes.
const (
	// committed is a 2xx.
	committed writeOutcome = iota
	// submitted is a 302 or 303, which is how a form says that it has succeeded. It purges as a 2xx does. It runs no
	// job, since it may also send the client to a login page.
	submitted
	// redirected is any other 3xx, or an answer that leaves it open whether the backend has acted.
	redirected
	// refused is a 4xx: the write has changed nothing.
	refused
	// unknown is a 5xx or no answer.
	unknown
)

// succeeded reports whether the backend has said that it accepts the write.
func (o writeOutcome) succeeded() bool { return o == committed || o == submitted }

// outcomeOf judges a write by its status. If handle_response has replaced the backend's answer, there are two statuses.
// Where they disagree, the write may have happened, but is not known to have succeeded.
func outcomeOf(response *backend.Response) writeOutcome {
	shown := shownOutcome(response)
	hidden := response.HiddenStatus
	switch {
	case hidden >= http.StatusInternalServerError:
		return unknown
	case shown == refused && hidden != 0 && hidden < http.StatusBadRequest,
		shown == submitted && hidden >= http.StatusBadRequest:
		return redirected
	}
	return shown
}

func shownOutcome(response *backend.Response) writeOutcome {
	code := response.Status
	if code >= http.StatusOK && code < http.StatusMultipleChoices {
		return committed
	}
	if code == 0 {
		code = response.EffectiveStatus()
	}
	switch {
	case isFormRedirect(code):
		return submitted
	case code < http.StatusBadRequest:
		return redirected
	case code < backend.StatusClientClosedRequest:
		return refused
	}
	return unknown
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
