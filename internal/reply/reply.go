// Package reply sends an entry to a client: whole, in part, compressed, or as a 304.
package reply

import (
	"bytes"
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/cachestatus"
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
	entry, header := p.Entry, w.Header()
	ranged := policy.AsksForBytes(r.Header) && r.Method == http.MethodGet && entry.Status == http.StatusOK
	coding, body, etag := "", entry.Body, entry.ETag
	if entry.Encodings != nil && !ranged {
		coding, body, etag = negotiate(entry, r)
	}
	p.setHeader(header, coding, etag)
	switch {
	case p.notModified(r, etag):
		for _, name := range []string{"Content-Type", "Content-Encoding", "Content-Language", "Trailer"} {
			delete(header, name)
		}
		w.WriteHeader(http.StatusNotModified)
	case ranged:
		sendRange(w, r, body)
	default:
		sendWhole(w, r, entry, body)
	}
}

func sendRange(w http.ResponseWriter, r *http.Request, body []byte) {
	header := w.Header()
	for _, name := range []string{"Content-Digest", "Content-Md5", "Trailer"} { // these are about the whole
		delete(header, name)
	}
	modified, _ := http.ParseTime(header.Get("Last-Modified"))
	// ServeContent sees only the two fields that are left to it.
	part := &http.Request{Method: r.Method, Header: http.Header{"Range": r.Header["Range"], "If-Range": r.Header["If-Range"]}}
	http.ServeContent(w, part, "", modified, bytes.NewReader(body))
}

func sendWhole(w http.ResponseWriter, r *http.Request, entry *store.Entry, body []byte) {
	if (len(body) > autoLength || r.Method == http.MethodHead) && entry.Trailer == nil && backend.HasBody(entry.Status) {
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
	if r.Header["If-None-Match"] == nil && r.Header["If-Modified-Since"] == nil ||
		p.Entry.Status >= http.StatusMultipleChoices || r.Method == http.MethodPost { // RFC 9110 section 13.2.1
		return false
	}
	modified := p.Entry.Header.Values("Last-Modified")
	if modified == nil && p.Cached {
		modified = p.Entry.Header.Values("Date")
	}
	// Caddy's encode, if it is in front, has taken its suffix off the client's tag.
	return policy.NotModified(r.Header, modified, etag, p.Entry.ETag)
}

func (p *Reply) setHeader(header http.Header, coding, etag string) {
	entry := p.Entry
	h := headerWriter{header, make([]string, 0, len(entry.Header)+len(p.Own)+3+2*min(len(entry.Encodings), 1))}
	typedOutside, proxied := header["Content-Type"] != nil, false
	for _, field := range entry.Header {
		if !proxied && (field.Name == "Server" || field.Name == "Via") {
			proxied = true
			delete(header, "Server") // as reverse_proxy does
		}
		if !typedOutside || field.Name != "Content-Type" { // file_server too leaves an outer handler's type alone
			h.add(field.Name, field.Value)
		}
	}
	for _, field := range p.Own {
		h.add(field.Name, field.Value)
	}
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // or net/http guesses one
	}
	if etag != "" {
		h.add("Etag", etag)
	}
	if entry.Encodings != nil {
		h.addEncoding(coding)
	}
	if p.Cached && p.BrowserCache != "" {
		p.setCacheControl(header)
		if p.BrowserVary != "" {
			h.add("Vary", p.BrowserVary)
		}
	}

	// One string holds both fields, to spare an allocation.
	var space [128]byte
	text := p.Status.Append(space[:0])
	statusEnd := len(text)
	both := string(strconv.AppendInt(text, int64(p.Age/time.Second), 10))
	h.add("Cache-Status", both[:statusEnd])
	if p.Cached {
		delete(header, "Age")
		h.add("Age", both[statusEnd:])
	}
}

func (p *Reply) setCacheControl(header http.Header) {
	audience := p.BrowserCache
	if header["Set-Cookie"] != nil {
		audience = "private" // no cache further out may keep the cookie
	}
	header["Cache-Control"] = []string{audience + ", max-age=" + strconv.FormatInt(int64(p.Lifetime/time.Second), 10)}
	delete(header, "Expires")
	delete(header, "Pragma")
}

// headerWriter cuts all values from one array. They cannot be the entry's own,
// since Caddy's header directive changes values in place.
type headerWriter struct {
	header http.Header
	values []string
}

func (h *headerWriter) add(name, value string) {
	if outer := h.header[name]; outer != nil {
		h.header[name] = append(outer[:len(outer):len(outer)], value)
		return
	}
	h.values = append(h.values, value)
	end := len(h.values)
	h.header[name] = h.values[end-1 : end : end]
}

func (h *headerWriter) addEncoding(coding string) {
	if coding != "" {
		h.add("Content-Encoding", coding)
	}
	if !httpguts.HeaderValuesContainsToken(h.header["Vary"], "Accept-Encoding") {
		h.add("Vary", "Accept-Encoding")
	}
}
