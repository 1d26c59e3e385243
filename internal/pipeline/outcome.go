package pipeline

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
)

// Outcome is what became of a write, as far as its response tells.
type Outcome uint8

// The outcomes.
const (
	// Committed is a 2xx.
	Committed Outcome = iota
	// Redirected is a 3xx, or anything else short of an error: a form's success, or a turn to the login.
	Redirected
	// Refused is a 4xx: nothing has changed.
	Refused
	// Unknown is a 5xx or no answer.
	Unknown
)

// outcomeOf believes the worse of two statuses where Caddy has answered in the backend's place.
func outcomeOf(response *backend.Response) Outcome {
	shown := shownOutcome(response)
	hidden := response.HiddenStatus
	switch {
	case hidden >= http.StatusInternalServerError:
		return Unknown
	case shown == Refused && hidden != 0 && hidden < http.StatusBadRequest:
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
	case code < http.StatusBadRequest:
		return Redirected
	case code < backend.StatusClientClosedRequest:
		return Refused
	}
	return Unknown
}
