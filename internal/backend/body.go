package backend

import (
	"bytes"
	"compress/zlib"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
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
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), rest), r.Body}
	return body, err == nil && int64(len(body)) <= limit
}

type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) { return 0, f.err }

// Decoded undoes a body's Content-Encoding, if it can and the result is within the limit.
func Decoded(header http.Header, body []byte, limit int64) ([]byte, bool) {
	var decoder io.ReadCloser
	var err error
	switch strings.ToLower(strings.Join(header["Content-Encoding"], ",")) {
	case "", "identity":
		return body, true
	case "gzip", "x-gzip":
		decoder, err = gzip.NewReader(bytes.NewReader(body))
	case "deflate":
		decoder, err = zlib.NewReader(bytes.NewReader(body))
	case "zstd":
		const maxWindow = 8 << 20 // RFC 9659
		var z *zstd.Decoder
		if z, err = zstd.NewReader(bytes.NewReader(body), zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxWindow)); err == nil {
			decoder = z.IOReadCloser()
		}
	}
	if decoder == nil || err != nil {
		return nil, false
	}
	defer decoder.Close()
	plain, err := io.ReadAll(io.LimitReader(decoder, limit+1))
	return plain, err == nil && int64(len(plain)) <= limit
}

// AcceptOnlyDecodable narrows a request's Accept-Encoding to what Decoded can undo.
func AcceptOnlyDecodable(header http.Header) {
	var kept []string
	for offer := range strings.SplitSeq(strings.Join(header["Accept-Encoding"], ","), ",") {
		switch name, _, _ := strings.Cut(offer, ";"); strings.ToLower(strings.TrimSpace(name)) {
		case "gzip", "deflate", "zstd", "identity":
			kept = append(kept, strings.TrimSpace(offer))
		}
	}
	if kept == nil {
		kept = []string{"identity"}
	}
	header.Set("Accept-Encoding", strings.Join(kept, ", "))
}
