// Package headerhook lets a handler act just before a response's header is sent, without holding the response back.
package headerhook

import (
	"errors"
	"io"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Run has respond write a response to w, and calls hook once with its final status, before w gets that header.
// If respond writes nothing, the hook is called when it ends, with the status that Caddy then sends.
func Run(w http.ResponseWriter, respond func(http.ResponseWriter) error, hook func(status int)) error {
	hooked := &writer{hook: hook}
	hooked.ResponseWriter = w
	err := respond(hooked)
	hooked.fire(statusOf(err))
	return err
}

func statusOf(err error) int {
	if err == nil {
		return http.StatusOK
	}
	if known, ok := errors.AsType[caddyhttp.HandlerError](err); ok && known.StatusCode != 0 {
		return known.StatusCode
	}
	return http.StatusInternalServerError
}

type writer struct {
	caddyhttp.ResponseWriterWrapper
	hook func(status int) // nil once it has been called
}

func (w *writer) fire(status int) {
	if hook := w.hook; hook != nil {
		w.hook = nil
		hook(status)
	}
}

func (w *writer) WriteHeader(status int) {
	if status >= http.StatusOK || status == http.StatusSwitchingProtocols {
		w.fire(status)
	}
	w.ResponseWriter.WriteHeader(status)
}

func (w *writer) Write(data []byte) (int, error) {
	w.fire(http.StatusOK)
	return w.ResponseWriter.Write(data)
}

func (w *writer) ReadFrom(r io.Reader) (int64, error) {
	w.fire(http.StatusOK)
	return w.ResponseWriterWrapper.ReadFrom(r)
}

// FlushError is what http.ResponseController calls.
func (w *writer) FlushError() error {
	w.fire(http.StatusOK)
	return http.NewResponseController(w.ResponseWriter).Flush()
}
