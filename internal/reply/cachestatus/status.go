// Package cachestatus spells what the cache did, as a Cache-Status member (RFC 9211).
package cachestatus

import (
	"net/http"
	"strconv"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// Detail is where a hit came from, or why a response was not stored or the cache not used.
type Detail = policy.Reason

// The details that are not the policy's. docs/cache-status.md explains each.
const (
	Memory Detail = "memory"
	Redis  Detail = "redis"

	AccessRule     Detail = "access-rule"
	Ambiguous      Detail = "ambiguous"
	Buffers        Detail = "buffers"
	Busy           Detail = "busy"
	ClientGone     Detail = "client-gone"
	CutShort       Detail = "cut-short"
	Encoding       Detail = "encoding"
	Failed         Detail = "error"
	FeedDown       Detail = "feed-down"
	ForeignKey     Detail = "foreign-key"
	Gate           Detail = "gate"
	Groups         Detail = "groups"
	Head           Detail = "head"
	Health         Detail = "health"
	MissingParam   Detail = "missing-param"
	Observe        Detail = "observe"
	OnlyIfCached   Detail = "only-if-cached"
	Purged         Detail = "purged"
	Redirect       Detail = "redirect"
	RedisDown      Detail = "redis-down"
	RedisFull      Detail = "redis-full"
	Rows           Detail = "rows"
	ServedStale    Detail = "served-stale"
	SessionChanged Detail = "session-changed"
	SessionHeader  Detail = "session-header"
	SessionUnknown Detail = "session-unknown"
	Signed         Detail = "signed"
	Streaming      Detail = "streaming"
	TooLarge       Detail = "too-large"
	Upgrade        Detail = "upgrade"
	Volatile       Detail = "volatile"
	Write          Detail = "write"
	Writing        Detail = "writing"
	Token          Detail = "token"
)

// Forward is why a request went to the backend. It is empty for a hit.
type Forward string

// The values of fwd.
const (
	Miss   Forward = "uri-miss"
	Stale  Forward = "stale"
	Bypass Forward = "bypass"
)

// Result is a response's class in metrics and logs.
type Result uint8

// The results.
const (
	ResultHit Result = iota
	ResultMiss
	ResultStale
	ResultBypass
	Results
)

func (r Result) String() string { return [Results]string{"hit", "miss", "stale", "bypass"}[r] }

// Status is what the cache did with one request.
type Status struct {
	Forward       Forward
	BackendStatus int
	TTL           time.Duration // of a hit; not positive if it is stale
	Stored        bool
	Collapsed     bool
	Detail        Detail
	Key           string // only under debug
}

// Bypassed is the status of a request that the cache left alone.
func Bypassed(reason Detail) Status { return Status{Forward: Bypass, Detail: reason} }

// Result classifies the status. Stale means that an old copy was sent.
func (s *Status) Result() Result {
	switch {
	case s.Forward == Bypass:
		return ResultBypass
	case s.Detail == ServedStale || s.Forward == "" && s.TTL <= 0:
		return ResultStale
	case s.Forward == "":
		return ResultHit
	}
	return ResultMiss
}

// Append appends the field's value.
func (s *Status) Append(dst []byte) []byte {
	if s.Forward == "" {
		seconds := s.TTL / time.Second
		if s.TTL <= 0 {
			seconds--
		}
		dst = append(dst, "redis-cache; hit; ttl="...)
		dst = strconv.AppendInt(dst, int64(seconds), 10)
	} else {
		dst = append(dst, "redis-cache; fwd="...)
		dst = append(dst, s.Forward...)
	}
	if s.BackendStatus != 0 {
		dst = append(dst, "; fwd-status="...)
		dst = strconv.AppendInt(dst, int64(s.BackendStatus), 10)
	}
	if s.Stored {
		dst = append(dst, "; stored"...)
	}
	if s.Collapsed {
		dst = append(dst, "; collapsed"...)
	}
	if s.Detail != "" {
		dst = append(dst, "; detail="...)
		dst = append(dst, s.Detail...)
	}
	if s.Key != "" {
		dst = append(dst, "; key="...)
		dst = appendString(dst, s.Key)
	}
	return dst
}

// appendString quotes a text (RFC 9651 section 4.1.6), with %XX for the bytes that a string cannot hold.
func appendString(dst []byte, text string) []byte {
	const hex = "0123456789ABCDEF"
	dst = append(dst, '"')
	for _, c := range []byte(text) {
		switch {
		case c < ' ' || c > '~':
			dst = append(dst, '%', hex[c>>4], hex[c&0xf])
		case c == '"' || c == '\\':
			dst = append(dst, '\\', c)
		default:
			dst = append(dst, c)
		}
	}
	return append(dst, '"')
}

// AddTo adds the status to a response's header.
func (s *Status) AddTo(header http.Header) {
	header["Cache-Status"] = append(header["Cache-Status"], string(s.Append(nil)))
}
