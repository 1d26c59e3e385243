package placement

import (
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// HasBackend reports whether some handler after the place can answer.
func (p *Place) HasBackend() bool {
	return anyHandler(p.after(), func(h handler) bool { return IsBackend(h.module) })
}

// MissesProxy reports whether the site has a reverse_proxy that answers before the place, and none after it.
func (p *Place) MissesProxy() bool {
	sameSite := slices.DeleteFunc(p.before(), func(b branch) bool { return b.terminal })
	return anyHandler(sameSite, handler.isProxy) && !anyHandler(p.after(), handler.isProxy)
}

// LaterAccessRules names the handlers after the place that turn some requests away.
func (p *Place) LaterAccessRules() (words []string) {
	for h := range handlersIn(p.after()) {
		if word := h.accessWord(); word != "" && !slices.Contains(words, word) {
			words = append(words, word)
		}
	}
	return words
}

// accessWord is empty for a handler that is no access rule, such as a last respond 404 for all other paths.
func (h guarded) accessWord() string {
	var word, status string
	switch module := h.module.(type) {
	case *caddyhttp.StaticResponse:
		status = string(module.StatusCode)
		word = "respond " + status
		if module.Abort {
			status = "403"
			word = "abort"
		}
	case *caddyhttp.StaticError:
		status = string(module.StatusCode)
		word = strings.TrimSpace("error " + status)
	default:
		return h.authWord()
	}
	isOfClient := func(read string) bool { return read != readsPath && read != readsHost && read != readsMethod }
	refuses := (status == "401" || status == "403") && h.guards != nil
	hides := strings.HasPrefix(status, "4") && slices.ContainsFunc(readsOf(h.guards...), isOfClient)
	if refuses || hides {
		return word
	}
	return ""
}
