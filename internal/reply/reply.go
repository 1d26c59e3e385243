// Package reply sends an entry to a client: whole, in part, compressed, or as a 304.
package reply

import (
	"bytes"
	"net/http"
	"strconv"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// autoLength is how much net/http buffers, and so counts for a Content-Length itself.
const autoLength = 2048

// Reply is an entry on its way to one client.
type Reply struct {
	Entry  *store.Entry
	Status cachestatus.Status

	// Cached is false for a response that is only passing through.
	Cached   bool
	Age      time.Duration
	Lifetime time.Duration
	// Own are the fields that only the client whose request fetched the entry gets.
	Own store.Fields
	// BrowserCache is "public" or "private" to replace the backend's Cache-Control.
	BrowserCache string
	// BrowserVary lists the request headers that the route tells apart, as caches further out then must too.
	BrowserVary string
}

// Send writes the response.
func (p *Reply) Send(w http.ResponseWriter, r *http.Request) {
	entry := p.Entry
	header := w.Header()
	ranged := policy.AsksForBytes(r.Header) && r.Method == http.MethodGet && entry.Status == http.StatusOK
	sent := plain(entry)
	if entry.Encodings != nil && !ranged {
		sent = negotiate(entry, r)
	}
	p.setHeader(header, sent)
	switch {
	case p.notModified(r, sent.etag):
		for _, name := range []string{"Content-Type", "Content-Encoding", "Content-Language", "Trailer"} {
			delete(header, name)
		}
		w.WriteHeader(http.StatusNotModified)
	case ranged:
		sendRange(w, r, sent.body)
	default:
		sendWhole(w, r, entry, sent.body)
	}
}

func sendRange(w http.ResponseWriter, r *http.Request, body []byte) {
	header := w.Header()
	for _, name := range []string{"Content-Digest", "Content-Md5", "Trailer"} { // these are about the whole
		delete(header, name)
	}
	modified, _ := http.ParseTime(header.Get("Last-Modified"))
	// ServeContent sees only the two fields that are left to it.
	part := &http.Request{
		Method: r.Method,
		Header: http.Header{"Range": r.Header["Range"], "If-Range": r.Header["If-Range"]},
	}
	http.ServeContent(w, part, "", modified, bytes.NewReader(body))
}

func sendWhole(w http.ResponseWriter, r *http.Request, entry *store.Entry, body []byte) {
	uncounted := len(body) > autoLength || r.Method == http.MethodHead
	if uncounted && entry.Trailer == nil && backend.HasBody(entry.Status) {
		w.Header()["Content-Length"] = []string{strconv.Itoa(len(body))}
	}
	w.WriteHeader(entry.Status)
	if r.Method != http.MethodHead {
		_, _ = w.Write(body) // a client that has left is no error of ours
		if entry.Trailer != nil {
			backend.SendTrailer(w, entry.Trailer.Map())
		}
	}
}

func (p *Reply) notModified(r *http.Request, etag string) bool {
	if r.Header["If-None-Match"] == nil && r.Header["If-Modified-Since"] == nil {
		return false
	}
	if p.Entry.Status >= http.StatusMultipleChoices || r.Method == http.MethodPost { // RFC 9110 section 13.2.1
		return false
	}
	modified := p.Entry.Header.Values("Last-Modified")
	if modified == nil && p.Cached {
		modified = p.Entry.Header.Values("Date")
	}
	// Caddy's encode, if it is in front, has taken its suffix off the client's tag.
	return policy.NotModified(r.Header, modified, etag, p.Entry.ETag)
}
