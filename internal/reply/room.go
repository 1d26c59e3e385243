package reply

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
)

// Reserve reports whether the buffers have room for what the reply keeps alive while its client reads.
func (p *Reply) Reserve(share *backend.Share, r *http.Request) bool {
	return share.Reserve(p.Entry.Body, p.heldSize(r))
}

// BeginSending counts the reply in the buffers until the share is released, whether or not they have room.
func (p *Reply) BeginSending(share *backend.Share, w http.ResponseWriter, r *http.Request) {
	share.BeginSending(p.Entry.Body, p.heldSize(r), w)
}

// heldSize is the size of the entry in all its codings. It is 0 for a small one, which needs no room, and if the client
// gets no body and so cannot be slow.
func (p *Reply) heldSize(r *http.Request) int {
	size := cap(p.Entry.Body)
	for _, encoding := range p.Entry.Encodings {
		size += cap(encoding.Body)
	}
	if size < backend.SmallBody || r.Method == http.MethodHead || p.notModified(r, negotiate(p.Entry, r).etag) {
		return 0
	}
	return size
}
