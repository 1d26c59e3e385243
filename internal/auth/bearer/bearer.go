// Package bearer reads the expiry of the JWTs in a request, wherever they stand.
//
// It checks no signature. A forged token is the backend's to refuse, and then has no entry.
package bearer

import (
	"encoding/base64"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
	"unsafe"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// maxPayload is more than servers allow a whole header line.
const maxPayload = 64 << 10

// buffers keep a hit from allocating.
var buffers = sync.Pool{New: func() any { return new([]byte) }}

// unescapeDots is for the few URL encoders that escape a token's dots.
var unescapeDots = strings.NewReplacer("%2E", ".", "%2e", ".")

// Expired reports whether a header, a cookie that is not ignored, or the query holds a JWT that is
// past its exp (RFC 7519 section 4.1.4). It reads the clock only if it finds a token.
func Expired(credentials *keys.Credentials, r *http.Request, now func() time.Time) bool {
	for _, text := range credentials.Carriers(r) {
		if seconds, expires := earliestExpiry(text); expires && float64(now().UnixMilli())/1000 >= seconds {
			return true
		}
	}
	return false
}

// AllExpire reports whether each credential of a request is a JWT with an exp. If not, one may run out unseen.
func AllExpire(credentials *keys.Credentials, r *keys.Request) bool {
	for source, text := range credentials.Carriers(r.HTTP) {
		if !credentials.Includes(source) {
			continue
		}
		if _, expires := earliestExpiry(text); !expires {
			return false
		}
	}
	return !r.KnownToCaddy()
}

// earliestExpiry finds tokens by their payloads, so that a scheme, quotes or a cookie's own wrapping do not hide them.
// A payload stands between two dots, and starts with an e because its JSON starts with a brace.
func earliestExpiry(text string) (earliest float64, found bool) {
	if strings.Contains(text, "%2Ee") || strings.Contains(text, "%2ee") {
		text = unescapeDots.Replace(text)
	}
	for {
		start := strings.Index(text, ".e")
		if start < 0 {
			return earliest, found
		}
		text = text[start+1:]
		payload, _, closed := strings.Cut(text, ".")
		if !closed {
			return earliest, found
		}
		if seconds, expires := expiry(payload); expires && (!found || seconds < earliest) {
			earliest = seconds
			found = true
		}
	}
}

func expiry(payload string) (seconds float64, found bool) {
	if padding := strings.IndexAny(payload, "=%"); padding >= 0 { // in a query or a cookie, it may be escaped
		payload = payload[:padding]
	}
	if len(payload) > maxPayload {
		return 0, false
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	claims, err := base64.RawURLEncoding.AppendDecode((*buffer)[:0], []byte(payload))
	*buffer = claims
	if err != nil {
		return 0, false
	}
	// gjson.GetBytes would copy what it finds. Only a number outlives the buffer.
	exp := gjson.Get(unsafe.String(unsafe.SliceData(claims), len(claims)), "exp")
	if exp.Type == gjson.String { // some issuers quote the number, and some verifiers accept that
		seconds, err = strconv.ParseFloat(exp.Str, 64)
		return seconds, err == nil
	}
	return exp.Num, exp.Type == gjson.Number
}
