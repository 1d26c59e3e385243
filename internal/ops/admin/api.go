// Package admin is the cache's part of Caddy's admin endpoint.
package admin

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
)

// Root starts the path of each call.
const Root = "/redis-cache/"

const maxBody = 1 << 20

// API serves the cache of the config that runs now.
type API struct{}

// CaddyModule implements caddy.Module.
func (API) CaddyModule() caddy.ModuleInfo {
	return caddy.ModuleInfo{ID: "admin.api.redis_cache", New: func() caddy.Module { return API{} }}
}

// Routes implements caddy.AdminRouter.
func (API) Routes() []caddy.AdminRoute {
	return []caddy.AdminRoute{{Pattern: Root, Handler: caddy.AdminHandlerFunc(serve)}}
}

var calls = map[string]struct {
	method string
	answer func(*node.Node, *http.Request) (any, error)
}{
	"status": {http.MethodGet, getStatus},
	"routes": {http.MethodGet, getRoutes},
	"entry":  {http.MethodGet, getEntry},
	"purge":  {http.MethodPost, postPurge},
	"events": {http.MethodPost, postEvent},
}

func serve(w http.ResponseWriter, r *http.Request) error {
	name := strings.TrimPrefix(r.URL.Path, Root)
	call, known := calls[name]
	n := node.Running()
	switch {
	case !known:
		return refuse(http.StatusNotFound,
			"%q is no call of the cache: use status, routes, entry, purge or events", name)
	case r.Method != call.method:
		w.Header().Set("Allow", call.method)
		return refuse(http.StatusMethodNotAllowed, "%s takes %s", name, call.method)
	case n == nil:
		return refuse(http.StatusNotFound, "the running config has no redis_cache")
	}
	answer, err := call.answer(n, r)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	return json.NewEncoder(w).Encode(answer)
}

func refuse(code int, format string, args ...any) error {
	return caddy.APIError{HTTPStatus: code, Err: fmt.Errorf(format, args...)}
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(http.MaxBytesReader(nil, r.Body, maxBody))
	if errors.As(err, new(*http.MaxBytesError)) {
		return nil, refuse(http.StatusBadRequest, "the body is too large: send up to 1 MiB in one call")
	}
	if err != nil {
		return nil, refuse(http.StatusBadRequest, "reading the body: %w", err)
	}
	return body, nil
}
