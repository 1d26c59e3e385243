package backend

import (
	"bytes"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

const maxZstdWindow = 8 << 20 // RFC 9659

// Decoded undoes a body's Content-Encoding, if it can and the result is within the limit.
func Decoded(header http.Header, body []byte, limit int64) ([]byte, bool) {
	coding := strings.ToLower(strings.Join(header["Content-Encoding"], ","))
	if coding == "" || coding == "identity" {
		return body, true
	}
	decoder, err := newDecoder(coding, bytes.NewReader(body))
	if err != nil {
		return nil, false
	}
	defer decoder.Close()
	plain, err := io.ReadAll(io.LimitReader(decoder, limit+1))
	return plain, err == nil && int64(len(plain)) <= limit
}

func newDecoder(coding string, encoded io.Reader) (io.ReadCloser, error) {
	switch coding {
	case "gzip", "x-gzip":
		return gzip.NewReader(encoded)
	case "deflate":
		return zlib.NewReader(encoded)
	case "zstd":
		decoder, err := zstd.NewReader(encoded,
			zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
		if err != nil {
			return nil, err
		}
		return decoder.IOReadCloser(), nil
	}
	return nil, errors.ErrUnsupported
}

// AcceptOnlyDecodable narrows a request's Accept-Encoding to what Decoded can undo.
func AcceptOnlyDecodable(header http.Header) {
	var kept []string
	for offer := range strings.SplitSeq(strings.Join(header["Accept-Encoding"], ","), ",") {
		name, _, _ := strings.Cut(offer, ";")
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "gzip", "deflate", "zstd", "identity":
			kept = append(kept, strings.TrimSpace(offer))
		}
	}
	if kept == nil {
		kept = []string{"identity"}
	}
	header.Set("Accept-Encoding", strings.Join(kept, ", "))
}
