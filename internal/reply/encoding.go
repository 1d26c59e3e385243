package reply

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

// minEncoded is the size below which Caddy's own encode does not compress either.
const minEncoded = 512

var zstdEncoder = sync.OnceValue(func() *zstd.Encoder {
	encoder, _ := zstd.NewWriter(nil) // only options can be wrong
	return encoder
})

// Compress makes each named encoding of a body that is worth keeping.
func Compress(body []byte, names []string) (encodings []store.Encoding) {
	if len(body) < minEncoded {
		return nil
	}
	for _, name := range names {
		var packed bytes.Buffer
		if name == "zstd" {
			packed.Write(zstdEncoder().EncodeAll(body, nil))
		} else {
			writer := gzip.NewWriter(&packed)
			_, _ = writer.Write(body) // a buffer takes it all
			_ = writer.Close()
		}
		if packed.Len() < len(body) {
			encodings = append(encodings, store.Encoding{Name: name, Body: packed.Bytes()})
		}
	}
	return encodings
}

// negotiate picks the encoding that the client likes best, or on a tie the route's first (RFC 9110 section 12.5.3).
func negotiate(entry *store.Entry, r *http.Request) (coding string, body []byte, etag string) {
	accepted, best := r.Header["Accept-Encoding"], 0.0
	for _, encoding := range entry.Encodings {
		if weight := weightOf(encoding.Name, accepted); weight > best {
			coding, body, best = encoding.Name, encoding.Body, weight
		}
	}
	if coding == "" || weightOf("identity", accepted) > best {
		return "", entry.Body, entry.ETag
	}
	return coding, body, encodedETag(entry.ETag, coding)
}

// weightOf is the q that Accept-Encoding gives a coding, by name or else by "*". A bad one is 0.
func weightOf(coding string, accepted []string) (weight float64) {
	for _, line := range accepted {
		for item := range strings.SplitSeq(line, ",") {
			name, parameter, _ := strings.Cut(item, ";")
			if name = strings.TrimSpace(name); name != "*" && !strings.EqualFold(name, coding) {
				continue
			}
			weight = 1
			if _, q, given := strings.Cut(parameter, "="); given {
				weight, _ = strconv.ParseFloat(strings.TrimSpace(q), 64)
			}
			if name != "*" {
				return weight
			}
		}
	}
	return weight
}

// encodedETag differs for each encoding (RFC 9110 section 8.8.3.3), spelled as Caddy's encode does.
func encodedETag(etag, coding string) string {
	if strings.HasPrefix(etag, "W/") {
		return etag
	}
	return strings.TrimSuffix(etag, `"`) + "-" + coding + `"`
}

// ETag makes a strong tag from a body.
func ETag(body []byte) string {
	sum := sha256.Sum256(body)
	var space [24]byte
	return string(append(base64.RawURLEncoding.AppendEncode(append(space[:0], '"'), sum[:12]), '"'))
}

// WithBody is an entry whose body was reshaped, and is unencoded, without the fields that described the old one.
func WithBody(entry *store.Entry, body []byte) *store.Entry {
	return WithTaggedBody(entry, body, ETag(body))
}

// WithTaggedBody is WithBody for a body whose ETag is known.
func WithTaggedBody(entry *store.Entry, body []byte, etag string) *store.Entry {
	shaped := *entry
	shaped.Body, shaped.Encodings, shaped.ETag, shaped.MadeETag = body, nil, etag, true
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
