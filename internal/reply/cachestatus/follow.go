package cachestatus

import (
	"io"
	"net/http"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// Follow has respond write a response, and adds the status as its final header goes
// out: after the members of caches nearer the backend (RFC 9211 section 2), and after
// any 1xx, for which reverse_proxy clears the header.
func (s Status) Follow(w http.ResponseWriter, respond func(http.ResponseWriter) error) error {
	f := &follower{pending: &s}
	f.ResponseWriter = w
	defer f.add() // to the answer that Caddy makes of an error
	return respond(f)
}

type follower struct {
	caddyhttp.ResponseWriterWrapper
	pending *Status
}

func (f *follower) add() {
	if f.pending != nil {
		f.pending.AddTo(f.Header())
		f.pending = nil
	}
}

func (f *follower) WriteHeader(code int) {
	if code >= http.StatusOK || code == http.StatusSwitchingProtocols {
		f.add()
	}
	f.ResponseWriter.WriteHeader(code)
}

func (f *follower) Write(data []byte) (int, error) {
	f.add()
	return f.ResponseWriter.Write(data)
}

func (f *follower) ReadFrom(r io.Reader) (int64, error) {
	f.add()
	return f.ResponseWriterWrapper.ReadFrom(r)
}

// FlushError is what http.ResponseController calls.
func (f *follower) FlushError() error {
	f.add()
	return http.NewResponseController(f.ResponseWriter).Flush()
}
