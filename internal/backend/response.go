package backend

import (
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
)

// Response is what the backend answered. It holds no header of an outer handler.
type Response struct {
	// Status is 0 if the backend wrote nothing.
	Status  int
	Header  http.Header
	Trailer http.Header
	Body    []byte
	// Arrived is when the header came.
	Arrived time.Time

	// ReadSet is the lines of Cache-Reads, which no client gets. It is nil if more than one backend has answered.
	ReadSet []string

	// Hidden holds what a backend said to caches in a header that handle_response has dropped. No client gets it.
	Hidden http.Header
	// HiddenStatus is the backend's own, if Caddy has answered in its place.
	HiddenStatus int

	// Spilled says why the response was not held back whole.
	Spilled cachestatus.Detail
	// Slow says that it spilled only for the time that its body took.
	Slow bool
	// Streamed says that the client has had its header.
	Streamed bool
	// Collected says that Body is whole although it has streamed.
	Collected bool
	// Err is the next handler's, or says that the body was cut short.
	Err error

	writer *writer
	unsent []byte // the end of a streamed body, which Relay sends
}

// Whole reports whether the response was held back to its end.
func (r *Response) Whole() bool { return r.Spilled == "" && r.Err == nil }

// CutShort reports whether the response began and did not end.
func (r *Response) CutShort() bool { return r.Err != nil && r.Status != 0 }

// EffectiveStatus is the status that the client gets: for an error, the one that Caddy makes of it.
func (r *Response) EffectiveStatus() int {
	var known caddyhttp.HandlerError
	switch {
	case r.Err == nil && r.Status == 0:
		return http.StatusOK
	case r.Err == nil:
		return r.Status
	case errors.As(r.Err, &known) && known.StatusCode != 0 && !r.CutShort():
		return known.StatusCode
	}
	return http.StatusBadGateway
}

// Relay ends the client's response as the backend ended it.
func (r *Response) Relay(w http.ResponseWriter) error {
	switch {
	case r.Streamed && r.Err != nil, errors.Is(r.Err, errPanicked):
		panic(http.ErrAbortHandler) // so that what was sent does not pass for the whole
	case r.Streamed:
		if r.unsent != nil {
			_, _ = w.Write(r.unsent) // a client that has left is no error of ours
		}
	case r.Status == 0 || r.Err != nil:
		return r.Err
	default:
		mergeHeader(w.Header(), r.Header)
		w.WriteHeader(r.Status)
		_, _ = w.Write(r.Body)
	}
	SendTrailer(w, r.Trailer)
	return nil
}

// HasBody reports whether a response of a status may have content.
func HasBody(code int) bool {
	return code >= http.StatusOK && code != http.StatusNoContent && code != http.StatusNotModified
}

// mergeHeader adds a backend's header to what outer handlers have set, as reverse_proxy does.
func mergeHeader(into, from http.Header) {
	if from["Server"] != nil || from["Via"] != nil {
		delete(into, "Server")
	}
	for name, values := range from {
		into[name] = append(into[name], values...)
	}
}

// SendTrailer follows a body.
func SendTrailer(w http.ResponseWriter, trailer http.Header) {
	if len(trailer) == 0 {
		return
	}
	_ = http.NewResponseController(w).Flush() // or a short body gets a Content-Length, and no trailer
	for name, values := range trailer {
		w.Header()[http.TrailerPrefix+name] = slices.Clone(values)
	}
}
