package backend

import (
	"bytes"
	"errors"
	"io"
	"net/http"
)

// RequestBody is Share.RequestBody for a body that counts only while it is read.
func RequestBody(r *http.Request, limit int64) (body []byte, whole bool) {
	var share Share
	defer share.Release()
	return share.RequestBody(r, limit)
}

// RequestBody reads a request's body, if it is whole within the limit and the buffers
// have room. Either way the request can still be sent on, with each byte that it had.
func (s *Share) RequestBody(r *http.Request, limit int64) (body []byte, whole bool) {
	if r.Body == nil || r.ContentLength == 0 {
		return nil, true
	}
	if r.ContentLength > limit {
		return nil, false
	}
	most := limit + 1 // one byte more shows that it is too large
	if r.ContentLength > 0 {
		most = r.ContentLength
	}
	body, err := s.readUpTo(r.Body, most)
	ended := errors.Is(err, io.EOF) || int64(len(body)) == r.ContentLength
	rest := io.Reader(r.Body)
	switch {
	case ended: // an HTTP/2 client could send all of its Content-Length, and then hold back the stream's end
		rest = http.NoBody
	case err != nil:
		rest = failingReader{err}
	}
	r.Body = replayedBody{Reader: io.MultiReader(bytes.NewReader(body), rest), Closer: r.Body}
	return body, ended && int64(len(body)) <= limit
}

// readUpTo takes room as the bytes arrive, so that a Content-Length alone takes none.
// It stops with no error if it has read the most, or the buffers are full.
func (s *Share) readUpTo(source io.Reader, most int64) (body []byte, err error) {
	for err == nil && int64(len(body)) < most {
		if len(body) == cap(body) {
			grown, fits := s.grow(body, doubled(body, int64(len(body))+1, most), forUpload)
			if !fits {
				break
			}
			body = grown
		}
		var n int
		n, err = source.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
	}
	return body, err
}

type replayedBody struct {
	io.Reader
	io.Closer
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }
