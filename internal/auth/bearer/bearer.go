// Package bearer reads the expiry of a bearer token that is a JWT.
//
// It checks no signature: what it finds can only keep a request from the cache.
package bearer

import (
	"encoding/base64"
	"net/http"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/tidwall/gjson"
)

const (
	scheme = "Bearer "
	// maxPayload is more than servers allow a whole header line.
	maxPayload = 64 << 10
)

// buffers keep a hit from allocating.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// Expired reports whether Authorization holds a JWT that is past its exp (RFC 7519 section 4.1.4).
func Expired(header http.Header, now time.Time) bool {
	for _, line := range header["Authorization"] {
		if len(line) < len(scheme) || !strings.EqualFold(line[:len(scheme)], scheme) {
			continue
		}
		seconds, expires := expiry(line[len(scheme):])
		if expires && float64(now.UnixMilli())/1000 >= seconds {
			return true
		}
	}
	return false
}

// expiry reads exp from the second of a token's three parts.
func expiry(token string) (seconds float64, ok bool) {
	_, rest, _ := strings.Cut(token, ".")
	payload, signature, hasThree := strings.Cut(rest, ".")
	if !hasThree || strings.Contains(signature, ".") || len(payload) > maxPayload {
		return 0, false
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	claims, err := base64.RawURLEncoding.AppendDecode((*buffer)[:0], []byte(strings.TrimRight(payload, "=")))
	*buffer = claims
	if err != nil {
		return 0, false
	}
	// gjson.GetBytes would copy what it finds. Only a number outlives the buffer.
	exp := gjson.Get(unsafe.String(unsafe.SliceData(claims), len(claims)), "exp")
	return exp.Num, exp.Type == gjson.Number
}
