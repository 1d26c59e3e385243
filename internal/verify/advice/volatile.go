package advice

import "time"

// Volatile is a shape whose answers change by themselves, so that its requests bypass the cache.
type Volatile struct {
	// Path has its ids folded.
	Path string `json:"path"`
	// Query are the names that each request had whose answer differed. Only requests with all of them bypass.
	Query []string `json:"query,omitempty"`
	// Status or Paths say where the answers differed, as in a Difference.
	Status string   `json:"status,omitempty"`
	Paths  []string `json:"paths,omitempty"`
	// Until is when the backend is next asked whether it still differs.
	Until time.Time `json:"until"`
}
