package backend

import (
	"bufio"
	"errors"
	"io"
	"net/http"
	"sync"
)

// BeforeLastByte has a function called once, when all of a request's body has
// arrived and before its last byte is sent on: until then the backend cannot act on it.
func BeforeLastByte(r *http.Request, call func()) {
	r.Body = &lastByteBody{Closer: r.Body, rest: bufio.NewReader(r.Body), call: sync.OnceFunc(call)}
}

type lastByteBody struct {
	io.Closer
	rest *bufio.Reader
	call func()
}

// Read keeps a byte back while more may come.
func (b *lastByteBody) Read(into []byte) (int, error) {
	switch _, err := b.rest.Peek(2); {
	case errors.Is(err, io.EOF):
		b.call()
		return b.rest.Read(into)
	case err != nil:
		return 0, err
	}
	return b.rest.Read(into[:min(len(into), b.rest.Buffered()-1)])
}
