// Package websocket follows the frames that a client sends on a WebSocket (RFC 6455), to tell its messages from its
// heartbeats by their length. It changes no byte, and keeps at most a few of each message.
package websocket

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"errors"
	"io"
	"net/http"
	"sync"

	"golang.org/x/net/http/httpguts"
)

const (
	// heartbeatBytes is the length from which a message is no heartbeat.
	heartbeatBytes = 20
	// keptBytes is more than a heartbeat can grow to when it is compressed.
	keptBytes = 64

	// The bits of a frame's first byte (RFC 6455 section 5.2, and RFC 7692 section 6 for compression).
	finalBit      = 0x80
	compressedBit = 0x40
	controlBit    = 0x08
	// The bits of its second byte.
	maskedBit  = 0x80
	lengthBits = 0x7f

	maskBytes = 4
)

// Opens reports whether Caddy's reverse_proxy takes a request for the start of a WebSocket:
// an upgrade of HTTP/1.1, or an extended CONNECT of HTTP/2 or HTTP/3 (RFC 8441 and RFC 9220).
func Opens(r *http.Request) bool {
	if r.Method == http.MethodConnect && (r.Header.Get(":protocol") == "websocket" || r.Proto == "websocket") {
		return true
	}
	return httpguts.HeaderValuesContainsToken(r.Header["Upgrade"], "websocket")
}

// Watcher is written all that a client sends, in pieces of any size.
type Watcher struct {
	// OnMessage is called at the end of each message that is no heartbeat.
	OnMessage func()

	header []byte // of the current frame, as far as it has come
	left   uint64 // how much of the current frame's payload is still to come
	offset int    // how much of that payload is kept

	compressed bool
	start      []byte // the current message's first keptBytes, unmasked
}

// Write implements io.Writer. It never fails.
func (w *Watcher) Write(data []byte) (int, error) {
	for rest := data; len(rest) > 0; {
		if w.hasHeader() {
			rest = w.takePayload(rest)
		} else {
			w.takeHeaderByte(rest[0])
			rest = rest[1:]
		}
		if w.hasHeader() && w.left == 0 {
			w.endFrame()
		}
	}
	return len(data), nil
}

func (w *Watcher) hasHeader() bool {
	if len(w.header) < 2 {
		return false
	}
	size := 2
	switch w.header[1] & lengthBits {
	case 126:
		size += 2
	case 127:
		size += 8
	}
	if w.header[1]&maskedBit != 0 {
		size += maskBytes
	}
	return len(w.header) == size
}

func (w *Watcher) takeHeaderByte(b byte) {
	w.header = append(w.header, b)
	if !w.hasHeader() {
		return
	}
	w.offset = 0
	switch w.left = uint64(w.header[1] & lengthBits); w.left {
	case 126:
		w.left = uint64(binary.BigEndian.Uint16(w.header[2:]))
	case 127:
		w.left = binary.BigEndian.Uint64(w.header[2:])
	}
}

// isControl reports whether the current frame is a ping, pong or close. Those may come in the middle of a message.
func (w *Watcher) isControl() bool { return w.header[0]&controlBit != 0 }

func (w *Watcher) takePayload(data []byte) (rest []byte) {
	size := min(uint64(len(data)), w.left)
	w.left -= size
	if w.isControl() {
		return data[size:]
	}
	for _, b := range data[:min(size, uint64(keptBytes-len(w.start)))] {
		if w.header[1]&maskedBit != 0 {
			b ^= w.header[len(w.header)-maskBytes+w.offset%maskBytes]
		}
		w.start = append(w.start, b)
		w.offset++
	}
	return data[size:]
}

func (w *Watcher) endFrame() {
	if !w.isControl() {
		w.compressed = w.compressed || w.header[0]&compressedBit != 0
		if w.header[0]&finalBit != 0 {
			w.endMessage()
		}
	}
	w.header = w.header[:0]
}

func (w *Watcher) endMessage() {
	isHeartbeat := len(w.start) < heartbeatBytes
	if w.compressed {
		isHeartbeat = len(w.start) < keptBytes && inflatesToHeartbeat(w.start)
	}
	w.start = w.start[:0]
	w.compressed = false
	if !isHeartbeat {
		w.OnMessage()
	}
}

var (
	// blankWindow stands in for the earlier messages, to which a compressed one may refer: a repeated message shrinks
	// to a few bytes. Its real length does not depend on what the window holds, so no socket needs to keep one.
	blankWindow = make([]byte, 32<<10)
	// deflateEnd is the end of a block, which the sender leaves off (RFC 7692 section 7.2.1), and an empty last block.
	deflateEnd = []byte{0x00, 0x00, 0xff, 0xff, 0x01, 0x00, 0x00, 0xff, 0xff}

	inflaters = sync.Pool{New: func() any { return flate.NewReader(nil) }}
)

// inflatesToHeartbeat is false for a message that cannot be inflated, since its length is then unknown.
func inflatesToHeartbeat(message []byte) bool {
	inflater := inflaters.Get().(io.Reader)
	defer inflaters.Put(inflater)
	compressed := bytes.NewReader(append(message, deflateEnd...))
	if inflater.(flate.Resetter).Reset(compressed, blankWindow) != nil {
		return false
	}
	_, err := io.CopyN(io.Discard, inflater, heartbeatBytes)
	return errors.Is(err, io.EOF)
}
