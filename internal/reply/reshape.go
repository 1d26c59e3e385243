package reply

import (
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// WithBody is an entry whose body was reshaped, and is unencoded, without the fields that described the old one.
func WithBody(entry *store.Entry, body []byte) *store.Entry {
	return WithTaggedBody(entry, body, ETag(body))
}

// WithTaggedBody is WithBody for a body whose ETag is known.
func WithTaggedBody(entry *store.Entry, body []byte, etag string) *store.Entry {
	shaped := *entry
	shaped.Body = body
	shaped.Encodings = nil
	shaped.ETag = etag
	shaped.MadeETag = true
	shaped.Header = make(store.Fields, 0, len(entry.Header))
	for _, field := range entry.Header {
		switch field.Name {
		case "Content-Encoding", "Content-Md5", "Content-Digest", "Repr-Digest", "Digest":
		default:
			shaped.Header = append(shaped.Header, field)
		}
	}
	return &shaped
}

// Undated drops, in place, the fields that answer If-Modified-Since. No date holds for a
// response in parts, since one part can change while the other stays.
func Undated(header store.Fields) store.Fields {
	return slices.DeleteFunc(header, func(f store.Field) bool { return f.Name == "Last-Modified" || f.Name == "Date" })
}
