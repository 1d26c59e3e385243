package backend

import (
	"bytes"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"
)

func TestTheLastByteWaitsForTheCall(t *testing.T) {
	const body = "all of the body"
	for name, source := range map[string]io.Reader{
		"at once":          strings.NewReader(body),
		"a byte at a time": iotest.OneByteReader(strings.NewReader(body)),
		"with its end":     iotest.DataErrReader(strings.NewReader(body)),
	} {
		var sent bytes.Buffer
		var sentAtCalls []string
		r := &http.Request{Body: io.NopCloser(source)}
		BeforeLastByte(r, func() { sentAtCalls = append(sentAtCalls, sent.String()) })
		_, err := io.Copy(struct{ io.Writer }{&sent}, r.Body)
		if err != nil || sent.String() != body || len(sentAtCalls) != 1 || sentAtCalls[0] == body {
			t.Errorf("%s: sent %q, with calls after %q: %v", name, sent.String(), sentAtCalls, err)
		}
	}
}

func TestOnlyADuplexRequestGetsItsLastByteThroughAPause(t *testing.T) {
	for contentType, want := range map[string]string{"application/grpc+proto": "abc", "text/plain": "ab"} {
		synctest.Test(t, func(t *testing.T) {
			body, client := io.Pipe()
			r := &http.Request{Body: body, ContentLength: -1, Header: http.Header{"Content-Type": {contentType}}}
			var called atomic.Bool
			BeforeLastByte(r, func() { called.Store(true) })
			pieces := make(chan string, 10)
			go func() {
				defer close(pieces)
				piece := make([]byte, 10)
				for n, _ := r.Body.Read(piece); n > 0; n, _ = r.Body.Read(piece) {
					pieces <- string(piece[:n])
				}
			}()
			_, _ = io.WriteString(client, "abc")
			time.Sleep(time.Minute)
			sent := ""
			for range len(pieces) {
				sent += <-pieces
			}
			if sent != want || called.Load() {
				t.Errorf("%s: sent %q in the pause, and called: %t", contentType, sent, called.Load())
			}
			client.Close()
			for piece := range pieces {
				sent += piece
			}
			if sent != "abc" || !called.Load() {
				t.Errorf("%s: sent %q in the end, and called: %t", contentType, sent, called.Load())
			}
		})
	}
}
