package fetch

import (
	"net/http"

	"golang.org/x/net/http/httpguts"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// decode decompresses a response that the backend compressed although it was asked not to. It adds Vary:
// Accept-Encoding, so that clients which accept compression still get it.
func (r *Read) decode(response *backend.Response) {
	if !response.Whole() || response.Header["Content-Encoding"] == nil {
		return
	}
	header := response.Header.Clone()
	delete(header, "Content-Encoding")
	if !policy.Transformable(header) {
		return
	}
	body, decoded := backend.Decoded(response.Header, response.Body, r.MaxBody)
	if !decoded {
		return
	}
	delete(header, "Content-Length")
	if !compresses(header) {
		header.Add("Vary", "Accept-Encoding")
	}
	response.Header = header
	response.Body = body
}

// isUnreadable reports whether a response is in a coding that its client has not accepted.
func (r *Read) isUnreadable(response *backend.Response) bool {
	forClient := r.Client != nil && !r.NeedsWhole && !r.Prefetch
	return forClient && !reply.Accepts(r.Request.Header, response.Header["Content-Encoding"])
}

// plainBody returns the body without its Content-Encoding, or nil if it cannot be decoded.
func (r *Read) plainBody(response *backend.Response) []byte {
	body, decoded := backend.Decoded(response.Header, response.Body, r.MaxBody)
	if !decoded {
		return nil
	}
	return body
}

// compresses reports whether the backend compresses this response for clients that accept it, as its Vary shows.
func compresses(header http.Header) bool {
	return httpguts.HeaderValuesContainsToken(header["Vary"], "Accept-Encoding")
}

// codingsOf lists the codings in which the cache should compress a response.
func (r *Read) codingsOf(response *backend.Response) []string {
	switch {
	case r.NeverEncode || !policy.Transformable(response.Header):
		return nil
	case len(r.Encode) == 0 && compresses(response.Header):
		return []string{"gzip"}
	}
	return r.Encode
}
