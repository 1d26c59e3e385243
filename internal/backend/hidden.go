package backend

import (
	"net/http"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
)

// When handle_response answers in a backend's place, the backend's header is left only in placeholders.
const (
	headerPlaceholder = "http.reverse_proxy.header."
	statusPlaceholder = "http.reverse_proxy.status_code"
	// latencyPlaceholder changes with each round trip, and so tells a new answer from that of an earlier forward_auth.
	latencyPlaceholder = "http.reverse_proxy.upstream.latency"
)

// cacheFields are those by which a backend speaks to a cache.
var cacheFields = []string{
	"Cache-Control", "Cdn-Cache-Control", "Set-Cookie", "Vary",
	"Cache-Groups", "Surrogate-Key", "Cache-Group-Invalidation", "Location", "Content-Location",
}

// hiddenAnswers collects what backends said in the answers that did not become the response.
type hiddenAnswers struct {
	replacer *caddy.Replacer // nil outside Caddy
	latency  any             // of the last round trip that was seen
	further  []string        // fields to collect besides cacheFields

	header http.Header
	status int
}

func watchAnswers(r *http.Request, further []string) hiddenAnswers {
	h := hiddenAnswers{further: further}
	h.replacer, _ = r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	h.hasNew()
	return h
}

// hasNew reports whether a backend has answered since it was last asked.
func (h *hiddenAnswers) hasNew() bool {
	if h.replacer == nil {
		return false
	}
	latency, _ := h.replacer.Get(latencyPlaceholder)
	changed := latency != h.latency
	h.latency = latency
	return changed
}

// collect takes the latest answer, if there is a new one, as hidden.
func (h *hiddenAnswers) collect() {
	if !h.hasNew() {
		return
	}
	status, _ := h.replacer.Get(statusPlaceholder)
	h.status, _ = status.(int)
	for _, name := range slices.Concat(cacheFields, h.further) {
		value, found := h.replacer.GetString(headerPlaceholder + name)
		if !found {
			continue
		}
		if h.header == nil {
			h.header = http.Header{}
		}
		h.header.Add(name, value)
	}
}

// settle completes a response, whose own header has come or never will.
func (h *hiddenAnswers) settle(response *Response) {
	if !isProxied(response.Header) {
		h.collect()
		response.HiddenStatus = h.status
	}
	response.Hidden = h.header.Clone()
}

// WatchHiddenStatus is called before the next handler. Given the header of that handler's response, the
// function that it returns tells the status of a backend's answer that handle_response has replaced, or 0.
func WatchHiddenStatus(r *http.Request) func(http.Header) int {
	answers := watchAnswers(r, nil)
	return func(header http.Header) int {
		response := Response{Header: header}
		answers.settle(&response)
		return response.HiddenStatus
	}
}

// isProxied reports whether reverse_proxy has passed a backend's header on. It then adds
// a Via that header_down cannot reach, and what header_down has changed is meant for us too.
func isProxied(header http.Header) bool {
	return slices.ContainsFunc(header["Via"], func(hop string) bool { return strings.HasSuffix(hop, " Caddy") })
}

// Said is the response's header together with the hidden one: where to look for groups, purges and Vary.
// It must not be changed.
func (r *Response) Said() http.Header {
	if r.Hidden == nil {
		return r.Header
	}
	said := r.Hidden.Clone()
	for name, values := range r.Header {
		said[name] = slices.Concat(values, said[name])
	}
	return said
}
