package cachestatus

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/headerhook"
)

// Follow has respond write a response, and adds the status as its final header goes
// out: after the members of caches nearer the backend (RFC 9211 section 2), and after
// any 1xx, for which reverse_proxy clears the header.
func (s Status) Follow(w http.ResponseWriter, respond func(http.ResponseWriter) error) error {
	return headerhook.Run(w, respond, func(int) { s.AddTo(w.Header()) })
}
