package reply

import (
	"bytes"
	"net/http"
	"slices"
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

// gzipWriters each hold about a megabyte of tables.
var gzipWriters = sync.Pool{New: func() any { return gzip.NewWriter(nil) }}

// Compress makes each named encoding of a body that is worth keeping.
func Compress(body []byte, names []string) (encodings []store.Encoding) {
	if len(body) < minEncoded {
		return nil
	}
	for _, name := range names {
		if packed := compress(body, name); len(packed) < len(body) {
			encodings = append(encodings, store.Encoding{Name: name, Body: packed})
		}
	}
	return encodings
}

func compress(body []byte, coding string) []byte {
	var packed bytes.Buffer
	if coding == "zstd" {
		packed.Write(zstdEncoder().EncodeAll(body, nil))
		return packed.Bytes()
	}
	writer := gzipWriters.Get().(*gzip.Writer)
	defer gzipWriters.Put(writer)
	writer.Reset(&packed)
	_, _ = writer.Write(body) // a buffer takes it all
	_ = writer.Close()
	return packed.Bytes()
}

// representation is an entry's body in one coding, or in none.
type representation struct {
	coding string
	body   []byte
	etag   string
}

func plain(entry *store.Entry) representation {
	return representation{body: entry.Body, etag: entry.ETag}
}

// negotiate picks the encoding that the client likes best, or on a tie the route's first (RFC 9110 section 12.5.3).
func negotiate(entry *store.Entry, r *http.Request) representation {
	accepted := r.Header["Accept-Encoding"]
	var best store.Encoding
	var bestWeight float64
	for _, encoding := range entry.Encodings {
		if weight := weightOf(encoding.Name, accepted); weight > bestWeight {
			best = encoding
			bestWeight = weight
		}
	}
	if bestWeight == 0 || weightOf("identity", accepted) > bestWeight {
		return plain(entry)
	}
	return representation{coding: best.Name, body: best.Body, etag: encodedETag(entry.ETag, best.Name)}
}

// weightOf is the q that Accept-Encoding gives a coding, by name or else by "*". A bad one is 0.
func weightOf(coding string, accepted []string) (weight float64) {
	for _, line := range accepted {
		for item := range strings.SplitSeq(line, ",") {
			name, parameter, _ := strings.Cut(item, ";")
			name = strings.TrimSpace(name)
			if name != "*" && !strings.EqualFold(name, coding) {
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

// registered are the content codings that change a body. Backends also send names such as UTF-8, which clients ignore.
var registered = []string{"gzip", "deflate", "zstd", "br", "compress", "dcb", "dcz", "aes128gcm", "exi", "pack200-gzip"}

// Accepts reports whether a client can read a body with these Content-Encoding lines.
func Accepts(request http.Header, encodings []string) bool {
	for _, line := range encodings {
		for coding := range strings.SplitSeq(strings.ToLower(line), ",") {
			coding = strings.TrimPrefix(strings.TrimSpace(coding), "x-")
			if slices.Contains(registered, coding) && weightOf(coding, request["Accept-Encoding"]) <= 0 {
				return false
			}
		}
	}
	return true
}

// AcceptsAny reports whether a client takes one of the codings.
func AcceptsAny(request http.Header, codings []string) bool {
	isAccepted := func(coding string) bool { return weightOf(coding, request["Accept-Encoding"]) > 0 }
	return slices.ContainsFunc(codings, isAccepted)
}
