package reply

import (
	"net/http"
	"strconv"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

func (p *Reply) setHeader(header http.Header, sent representation) {
	h := headerWriter{header: header, values: make([]string, 0, p.countFields())}
	h.addStored(p.Entry.Header)
	for _, field := range p.Own {
		h.add(field.Name, field.Value)
	}
	if header["Content-Type"] == nil {
		header["Content-Type"] = nil // or net/http guesses one
	}
	if sent.etag != "" {
		h.add("Etag", sent.etag)
	}
	if p.Entry.Encodings != nil {
		h.addEncoding(sent.coding)
	}
	if p.Cached && p.BrowserCache != "" {
		p.setCacheControl(header)
		if p.BrowserVary != "" {
			h.add("Vary", p.BrowserVary)
		}
	}
	p.addStatusAndAge(&h)
}

func (p *Reply) countFields() int {
	const (
		always   = 3 // Etag, Cache-Status and Age
		encoding = 2 // Content-Encoding and Vary
	)
	count := len(p.Entry.Header) + len(p.Own) + always
	if p.Entry.Encodings != nil {
		count += encoding
	}
	return count
}

// addStatusAndAge cuts both fields from one string, to spare an allocation.
func (p *Reply) addStatusAndAge(h *headerWriter) {
	var space [128]byte
	text := p.Status.Append(space[:0])
	statusEnd := len(text)
	both := string(strconv.AppendInt(text, int64(p.Age/time.Second), 10))
	h.add("Cache-Status", both[:statusEnd])
	if p.Cached {
		delete(h.header, "Age")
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

func (h *headerWriter) addStored(fields store.Fields) {
	typedOutside := h.header["Content-Type"] != nil
	proxied := false
	for _, field := range fields {
		if !proxied && (field.Name == "Server" || field.Name == "Via") {
			proxied = true
			delete(h.header, "Server") // as reverse_proxy does
		}
		if !typedOutside || field.Name != "Content-Type" { // file_server too leaves an outer handler's type alone
			h.add(field.Name, field.Value)
		}
	}
}

func (h *headerWriter) addEncoding(coding string) {
	if coding != "" {
		h.add("Content-Encoding", coding)
	}
	if !httpguts.HeaderValuesContainsToken(h.header["Vary"], "Accept-Encoding") {
		h.add("Vary", "Accept-Encoding")
	}
}
