package reply

import (
	"bytes"
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"strings"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp/encode"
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

// negotiate picks the encoding that the client likes best, or on a tie the route's first.
func negotiate(entry *store.Entry, r *http.Request) (coding string, body []byte, etag string) {
	preferred := make([]string, 0, 2)
	for _, encoding := range entry.Encodings {
		preferred = append(preferred, encoding.Name)
	}
	for _, accepted := range encode.AcceptedEncodings(r, preferred) {
		for _, encoding := range entry.Encodings {
			if encoding.Name == accepted {
				return accepted, encoding.Body, encodedETag(entry.ETag, accepted)
			}
		}
		if accepted == "identity" {
			break
		}
	}
	return "", entry.Body, entry.ETag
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
	shaped := *entry
	shaped.Body, shaped.Encodings, shaped.ETag, shaped.MadeETag = body, nil, ETag(body), true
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
