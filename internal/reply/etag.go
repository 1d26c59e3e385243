package reply

import (
	"crypto/sha256"
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"

	"github.com/zeebo/blake3"
)

// longBody is the size past which BLAKE3 hashes many chunks at once, and so overtakes SHA-256.
const longBody = 16 << 10

// ETag makes a strong tag from a body.
func ETag(body []byte) string {
	var sum [32]byte
	if len(body) > longBody {
		sum = blake3.Sum256(body)
	} else {
		sum = sha256.Sum256(body)
	}
	var space [24]byte
	tag := append(space[:0], '"')
	tag = base64.RawURLEncoding.AppendEncode(tag, sum[:12])
	return string(append(tag, '"'))
}

// encodedETag differs for each encoding (RFC 9110 section 8.8.3.3), spelled as Caddy's encode does.
func encodedETag(etag, coding string) string {
	if etag == "" || strings.HasPrefix(etag, "W/") {
		return etag
	}
	return strings.TrimSuffix(etag, `"`) + "-" + coding + `"`
}

// encodedTag matches what encodedETag makes. Weak tags are not ours, nor is Jetty's "tag--gzip".
var encodedTag = regexp.MustCompile(`((?:^|[\s,])"[^"]*[^"-])-(?:gzip|zstd)"`)

// RestoreTags takes the suffix of an encoding off the tags in a request's If-Match. The backend knows them without it.
func RestoreTags(request http.Header) {
	lines := request["If-Match"]
	for i, line := range lines {
		lines[i] = encodedTag.ReplaceAllString(line, `$1"`)
	}
}
