package backend

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const uploadChunk = 32 << 10

// MayBeDuplex reports whether a request's client may wait for an answer before it ends its body, as in gRPC.
func MayBeDuplex(r *http.Request) bool {
	return r.ContentLength < 0 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc")
}

// BeforeLastByte has a function called once, when all of a request's body has arrived and before its last byte is sent
// on: until then the backend cannot act on it. If a duplex request pauses, its client may be waiting for an answer.
// No byte is kept back from then on, and the function is called at the body's end.
func BeforeLastByte(r *http.Request, call func()) {
	r.Body = &lastByteBody{
		ReadCloser: r.Body,
		call:       sync.OnceFunc(call),
		duplex:     MayBeDuplex(r),
		keep:       1,
		buffer:     make([]byte, uploadChunk),
	}
}

type lastByteBody struct {
	io.ReadCloser
	call   func()
	duplex bool

	keep int    // how many bytes stay back while more may come
	held []byte // received, and not sent on yet
	err  error  // what has ended the client's body

	buffer  []byte
	reading chan chunk // not nil while a read of the client's body is under way
}

type chunk struct {
	data []byte
	err  error
}

func (b *lastByteBody) Read(into []byte) (int, error) {
	for b.err == nil && len(b.held) <= b.keep {
		b.receive()
	}
	if errors.Is(b.err, io.EOF) {
		b.call()
		b.keep = 0
	}
	if len(b.held) <= b.keep {
		return 0, b.err
	}
	n := copy(into, b.held[:len(b.held)-b.keep])
	b.held = b.held[n:]
	return n, nil
}

// receive waits for the next piece of the body, or for a duplex request to pause.
func (b *lastByteBody) receive() {
	if b.reading == nil {
		b.reading = make(chan chunk, 1)
		go b.readInto(b.reading)
	}
	var paused <-chan time.Time
	if b.duplex && len(b.held) > 0 {
		paused = time.After(shortHold)
	}
	select {
	case next := <-b.reading:
		b.held = append(b.held, next.data...)
		b.err = next.err
		b.reading = nil
	case <-paused:
		b.keep = 0
	}
}

func (b *lastByteBody) readInto(reading chan<- chunk) {
	n, err := b.ReadCloser.Read(b.buffer)
	reading <- chunk{data: b.buffer[:n], err: err}
}
