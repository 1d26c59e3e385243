package placement

import (
	"iter"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/fileserver"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy/fastcgi"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// authModules are Caddy's own authentication, and well-known plugins that turn requests away.
var authModules = []string{"authentication", "rate_limit", "waf", "crowdsec"}

// IsBackend reports whether a handler answers requests, rather than passing them all on.
func IsBackend(module any) bool {
	switch module := module.(type) {
	case *reverseproxy.Handler:
		return !isForwardAuth(module)
	case *caddyhttp.StaticResponse:
		return string(module.StatusCode) != strconv.Itoa(http.StatusEarlyHints)
	case *fileserver.FileServer, *caddyhttp.StaticError:
		return true
	}
	return false
}

// isForwardAuth knows the proxy that the forward_auth directive expands to.
func isForwardAuth(proxy *reverseproxy.Handler) bool {
	return proxy.Rewrite != nil && proxy.Rewrite.Method == http.MethodGet && proxy.HandleResponse != nil
}

// authWord names a handler that checks who may pass. It is empty for any other.
func (h handler) authWord() string {
	if proxy, ok := h.module.(*reverseproxy.Handler); ok && isForwardAuth(proxy) {
		return "forward_auth"
	}
	if name := caddy.GetModuleName(h.module); slices.Contains(authModules, name) {
		return name
	}
	return ""
}

// turnsAway reports whether the handler checks who may pass, or refuses each request that it gets.
func (h handler) turnsAway() bool {
	switch module := h.module.(type) {
	case *caddyhttp.StaticResponse:
		status := string(module.StatusCode)
		return module.Abort || strings.IndexAny(status, "45{") == 0
	case *caddyhttp.StaticError:
		return true
	}
	return h.authWord() != ""
}

func (h handler) isProxy() bool {
	_, ok := h.module.(*reverseproxy.Handler)
	return ok && IsBackend(h.module)
}

func (h handler) fastCGI() *fastcgi.Transport {
	proxy, ok := h.module.(*reverseproxy.Handler)
	if !ok {
		return nil
	}
	transport, _ := proxy.Transport.(*fastcgi.Transport)
	return transport
}

func (h handler) rewritesPath() bool {
	r, ok := h.module.(*rewrite.Rewrite)
	return ok && (pathOfURI(r.URI) != "" || r.StripPathPrefix != "" || r.StripPathSuffix != "" ||
		r.URISubstring != nil || r.PathRegexp != nil)
}

// answers reports whether the handler itself answers each request that it gets.
func (h handler) answers() bool {
	files, ok := h.module.(*fileserver.FileServer)
	return IsBackend(h.module) && (!ok || !files.PassThru)
}

// answersAll reports whether no request goes on from the handler.
func (h handler) answersAll() bool {
	for _, list := range h.onResponse {
		if !listAnswersAll(list) { // a handle_response that does not answer goes on to the next handler
			return false
		}
	}
	return h.answers() || listAnswersAll(h.inner)
}

func (b branch) answersAll() bool { return slices.ContainsFunc(b.handlers, handler.answersAll) }

func listAnswersAll(list []branch) bool {
	return slices.ContainsFunc(list, func(b branch) bool { return b.matchers == nil && b.answersAll() })
}

// A guarded handler is one with the matchers of the branches around it.
type guarded struct {
	handler
	guards []any
}

// handlersIn yields each handler of a list, at any depth.
func handlersIn(list []branch) iter.Seq[guarded] {
	return func(yield func(guarded) bool) { yieldHandlers(list, nil, yield) }
}

func yieldHandlers(list []branch, outer []any, yield func(guarded) bool) bool {
	for _, b := range list {
		guards := slices.Concat(outer, slices.Concat(b.matchers...))
		for _, h := range b.handlers {
			if !yield(guarded{h, guards}) || !yieldHandlers(h.inner, guards, yield) {
				return false
			}
		}
	}
	return true
}

func anyHandler(list []branch, test func(handler) bool) bool {
	for h := range handlersIn(list) {
		if test(h.handler) {
			return true
		}
	}
	return false
}

// passed keeps the branches that a request may have gone through and still come out of.
func passed(list []branch) (kept []branch) {
	for _, b := range list {
		if b.terminal || b.answersAll() {
			continue
		}
		b.handlers = slices.Clone(b.handlers)
		for i := range b.handlers {
			b.handlers[i].inner = passed(b.handlers[i].inner)
		}
		kept = append(kept, b)
	}
	return kept
}
