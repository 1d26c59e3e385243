package websocket

import (
	"bytes"
	"compress/flate"
	"encoding/binary"
	"net/http"
	"slices"
	"strings"
	"testing"
)

const (
	text         = 0x1
	continuation = 0x0
	ping         = 0x9
)

func frame(first byte, payload string) []byte {
	sent := []byte{first}
	switch size := len(payload); {
	case size < 126:
		sent = append(sent, maskedBit|byte(size))
	case size < 1<<16:
		sent = binary.BigEndian.AppendUint16(append(sent, maskedBit|126), uint16(size))
	default:
		sent = binary.BigEndian.AppendUint64(append(sent, maskedBit|127), uint64(size))
	}
	mask := []byte{0x37, 0xfa, 0x21, 0x3d}
	sent = append(sent, mask...)
	for i := range len(payload) {
		sent = append(sent, payload[i]^mask[i%maskBytes])
	}
	return sent
}

func message(size int) []byte { return frame(finalBit|text, strings.Repeat("a", size)) }

// compressed sends messages as a browser does, each of which may refer to those before it.
func compressed(messages ...string) (sent []byte) {
	var out bytes.Buffer
	deflater, _ := flate.NewWriter(&out, flate.BestCompression)
	for _, plain := range messages {
		_, _ = deflater.Write([]byte(plain))
		_ = deflater.Flush()
		payload := out.String()[:out.Len()-4]
		out.Reset()
		sent = slices.Concat(sent, frame(compressedBit|text, payload[:1]), frame(finalBit|continuation, payload[1:]))
	}
	return sent
}

func count(sent []byte, piece int) (messages int) {
	w := &Watcher{OnMessage: func() { messages++ }}
	for data := range slices.Chunk(sent, piece) {
		_, _ = w.Write(data)
	}
	return messages
}

func TestMessagesAreToldFromHeartbeats(t *testing.T) {
	const ten = "0123456789"
	const like = `{"do":"like","post":1}`
	for name, c := range map[string]struct {
		sent []byte
		want int
	}{
		"19 bytes":        {message(19), 0},
		"20 bytes":        {message(20), 1},
		"many heartbeats": {slices.Concat(message(0), message(15), message(15)), 0},
		"each length":     {slices.Concat(message(125), message(126), message(1), message(70_000), message(20)), 4},
		"a long ping":     {frame(finalBit|ping, ten+ten+ten), 0},
		"unfinished":      {message(300)[:200], 0},
		"fragments around a ping": {
			slices.Concat(frame(text, ten), frame(finalBit|ping, ""), frame(finalBit|continuation, ten)), 1,
		},
		"compressed heartbeats":   {compressed("2", `{"type":"ping"}`, `{"type":"ping"}`, "q8Zw3#kLp0@xV7m!Rt5"), 0},
		"compressed repeats":      {compressed(like, "2", like, like, strings.Repeat("a", 20)), 4},
		"compressed, but damaged": {frame(finalBit|compressedBit|text, "\xff\xff"), 1},
	} {
		for _, piece := range []int{1, 3, 1 << 20} {
			if got := count(c.sent, piece); got != c.want {
				t.Errorf("%s, in pieces of %d: %d messages, want %d", name, piece, got, c.want)
			}
		}
	}
}

func TestOpens(t *testing.T) {
	for name, c := range map[string]struct {
		request http.Request
		want    bool
	}{
		"HTTP/1.1": {http.Request{Method: http.MethodGet, Header: http.Header{"Upgrade": {"WebSocket"}}}, true},
		"HTTP/2":   {http.Request{Method: http.MethodConnect, Header: http.Header{":protocol": {"websocket"}}}, true},
		"HTTP/3":   {http.Request{Method: http.MethodConnect, Proto: "websocket"}, true},
		"h2c":      {http.Request{Method: http.MethodGet, Header: http.Header{"Upgrade": {"h2c"}}}, false},
		"a tunnel": {http.Request{Method: http.MethodConnect, Proto: "HTTP/1.1"}, false},
	} {
		if got := Opens(&c.request); got != c.want {
			t.Errorf("%s: got %t, want %t", name, got, c.want)
		}
	}
}

func FuzzTheCountDoesNotDependOnThePieces(f *testing.F) {
	f.Add(slices.Concat(message(200), compressed("2", strings.Repeat("ab", 40))), uint8(2))
	f.Fuzz(func(t *testing.T, sent []byte, piece uint8) {
		if whole, cut := count(sent, len(sent)+1), count(sent, int(piece)+1); whole != cut {
			t.Errorf("%d messages at once, and %d in pieces", whole, cut)
		}
	})
}
