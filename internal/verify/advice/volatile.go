package advice

import "time"

// Volatile is a shape whose answers change by themselves, so that its requests bypass the cache.
type Volatile struct {
	// Path has its ids folded.
	Path string `json:"path"`
	// WithQuery says that each request whose answer differed had a query, and Query are the names that all
	// of them had. Only requests with such a query bypass.
	WithQuery bool     `json:"with_query,omitempty"`
	Query     []string `json:"query,omitempty"`
	// Status or Paths say where the answers differed, as in a Difference.
	Status string   `json:"status,omitempty"`
	Paths  []string `json:"paths,omitempty"`
	// Until is when the backend is next asked whether it still differs.
	Until time.Time `json:"until"`
}
