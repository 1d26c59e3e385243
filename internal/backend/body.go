package backend

import (
	"bytes"
	"io"
	"net/http"
)

// RequestBody reads a request's body, if it is whole within the limit. Either
// way the request can still be sent on, with each byte that it had.
func RequestBody(r *http.Request, limit int64) (body []byte, whole bool) {
	if r.Body == nil || r.ContentLength == 0 {
		return nil, true
	}
	if r.ContentLength > limit {
		return nil, false
	}
	body, err := io.ReadAll(io.LimitReader(r.Body, limit+1))
	rest := io.Reader(r.Body)
	if err != nil {
		rest = failingReader{err}
	}
	r.Body = replayedBody{Reader: io.MultiReader(bytes.NewReader(body), rest), Closer: r.Body}
	return body, err == nil && int64(len(body)) <= limit
}

type replayedBody struct {
	io.Reader
	io.Closer
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }
