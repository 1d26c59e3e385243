package store

import (
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// Entry is a stored response. It is shared between requests, and never changed once stored.
type Entry struct {
	// Status is 0 for a signpost. That is an entry with no response, which lists in Vary the headers that choose among
	// the real ones.
	Status  int
	Header  Fields
	Trailer Fields
	Body    []byte
	// Encodings are the body, compressed.
	Encodings []Encoding
	// ETag is the backend's, unless MadeETag says that the cache computed it from the body.
	ETag     string
	MadeETag bool

	Vary []string
	// Groups are the marks of the groups that the backend named.
	Groups []string
	Terms  policy.Terms
	// Asked has digests of some headers of the request that fetched the response: those that a backend often answers by
	// without naming them in Vary.
	Asked Fields
	// Prefetched says that no client's request fetched it.
	Prefetched bool

	// Stored is when it was committed, on this node's monotonic clock.
	Stored time.Time
	// Stamp differs between two commits to one slot, so that a reader can tell whether the entry was replaced.
	Stamp uint64
}

// Encoding is a body under a content coding.
type Encoding struct {
	Name string
	Body []byte
}

// IsSignpost reports whether the entry only points to the variants of a response with Vary.
func (e *Entry) IsSignpost() bool { return e.Status == 0 }

// Age is the response's current age (RFC 9111 section 4.2.3).
func (e *Entry) Age(now time.Time) time.Duration {
	return e.Terms.InitialAge + max(now.Sub(e.Stored), 0)
}

// Lasts is how long the entry stays fresh after it was stored, up to maxAge.
func (e *Entry) Lasts(maxAge time.Duration) time.Duration {
	return min(maxAge, e.Terms.Lifetime-e.Terms.InitialAge)
}

// Weight is roughly the memory that the entry holds on to.
func (e *Entry) Weight() int {
	const (
		entryOverhead = 512
		fieldOverhead = 40
	)
	weight := entryOverhead + cap(e.Body) + len(e.ETag) + fieldOverhead*len(e.Vary)
	for _, field := range slices.Concat(e.Header, e.Trailer, e.Asked) {
		weight += fieldOverhead + len(field.Name) + len(field.Value)
	}
	for _, encoding := range e.Encodings {
		weight += cap(encoding.Body)
	}
	for _, group := range e.Groups {
		weight += fieldOverhead + len(group)
	}
	return weight
}

// Field is one line of a header.
type Field struct{ Name, Value string }

// Fields is a header as a list, which is quicker to replay than a map.
type Fields []Field

// FieldsOf lists a header, sorted by name.
func FieldsOf(header http.Header) (fields Fields) {
	for _, name := range slices.Sorted(maps.Keys(header)) {
		for _, value := range header[name] {
			fields = append(fields, Field{name, value})
		}
	}
	return fields
}

// Values lists the lines of one field.
func (f Fields) Values(name string) (values []string) {
	for _, field := range f {
		if field.Name == name {
			values = append(values, field.Value)
		}
	}
	return values
}

// Map returns the fields as a new header.
func (f Fields) Map() http.Header {
	header := make(http.Header, len(f))
	for _, field := range f {
		header[field.Name] = append(header[field.Name], field.Value)
	}
	return header
}
