// Package backend calls the backend and holds its response back, within limits
// of size and time, so that the cache can act before the client sees it.
package backend

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
)

const (
	// patience is how long after its header a response is held back.
	patience = time.Second
	// afterlife is how long a call goes on once its client has left.
	afterlife = 2 * time.Minute
)

var errCutShort = errors.New("the backend's response was cut short")

// Call is one request to the backend.
type Call struct {
	Next    caddyhttp.Handler
	Request *http.Request
	// Client gets 1xx responses at once, and a response that spills. It may be nil.
	Client http.ResponseWriter

	// Limit is the most bytes to hold back. At 0 the response spills with its header.
	Limit int64
	// Patient calls hold a response back however slowly it arrives.
	Patient bool
	// Persistent calls run to their end even if the client leaves after a spill.
	Persistent bool
	// Spill is called once if the response cannot be held back whole. It then
	// streams on to the client, unless Spill returns false, which ends the call.
	Spill func(response *Response, why cachestatus.Detail) (stream bool)
	// Collect, if set, is asked before Spill whether to go on collecting a body that is only slow.
	Collect func(response *Response) bool
}

// Response is what the backend answered. It holds no header of an outer handler.
type Response struct {
	// Status is 0 if the backend wrote nothing.
	Status  int
	Header  http.Header
	Trailer http.Header
	Body    []byte
	// Arrived is when the header came.
	Arrived time.Time

	// Spilled says why the response was not held back; Streamed, that the client has had it.
	Spilled  cachestatus.Detail
	Streamed bool
	// Collected says that Body is whole although it has streamed. Otherwise a spill leaves none.
	Collected bool
	// Err is the next handler's, or says that the body was cut short.
	Err error

	unsent []byte // the end of a collected body, which Relay sends
}

// Run makes the call. It outlives the client, unless the response is streaming.
func (c *Call) Run() *Response {
	client := c.Request.Context()
	ctx, cancel := context.WithCancel(context.WithoutCancel(client))
	defer cancel()
	w := &writer{call: c, header: http.Header{}, cancel: cancel, client: client}
	defer context.AfterFunc(client, w.clientLeft)()

	err := w.serve(c.Request.WithContext(ctx))
	response := &w.response
	if response.Spilled != "" && !response.Streamed {
		return response // we ended it ourselves
	}
	if err == nil && w.short() {
		err = caddyhttp.Error(http.StatusBadGateway, errCutShort)
	}
	response.Err, response.Trailer = err, w.trailer()
	response.Collected = response.Collected && err == nil && ctx.Err() == nil
	if response.Streamed {
		SendTrailer(c.Client, response.Trailer)
	}
	return response
}

// serve turns reverse_proxy's way of reporting a broken body into an error.
func (w *writer) serve(r *http.Request) (err error) {
	defer func() {
		w.finish()
		if cause := recover(); cause == http.ErrAbortHandler { //nolint:errorlint // net/http compares it so
			err = caddyhttp.Error(http.StatusBadGateway, errCutShort)
		} else if cause != nil {
			panic(cause)
		}
	}()
	return w.call.Next.ServeHTTP(w, r)
}

func (w *writer) short() bool {
	return w.promised > 0 && w.promised != w.written && (w.response.Spilled == "" || w.response.Collected)
}

// HasBody reports whether a response of a status may have content.
func HasBody(code int) bool {
	return code >= http.StatusOK && code != http.StatusNoContent && code != http.StatusNotModified
}

func (w *writer) trailer() (trailer http.Header) {
	announced := strings.Split(strings.ReplaceAll(strings.Join(w.response.Header["Trailer"], ","), " ", ""), ",")
	for name, values := range w.header {
		name, marked := strings.CutPrefix(name, http.TrailerPrefix)
		for i := 0; !marked && i < len(announced); i++ {
			marked = strings.EqualFold(announced[i], name)
		}
		if marked {
			if trailer == nil {
				trailer = http.Header{}
			}
			trailer[name] = values
		}
	}
	return trailer
}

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
	case r.Streamed && r.Err != nil:
		panic(http.ErrAbortHandler) // so that what was sent does not pass for the whole
	case r.unsent != nil:
		_, _ = w.Write(r.unsent)
		return nil
	case r.Streamed || r.Status == 0 || r.Err != nil:
		return r.Err
	}
	MergeHeader(w.Header(), r.Header)
	w.WriteHeader(r.Status)
	_, _ = w.Write(r.Body) // a client that has left is no error of ours
	SendTrailer(w, r.Trailer)
	return nil
}

// MergeHeader adds a backend's header to what outer handlers have set, as reverse_proxy does.
func MergeHeader(into, from http.Header) {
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
		w.Header()[http.TrailerPrefix+name] = append([]string(nil), values...)
	}
}
