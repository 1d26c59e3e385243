package backend

import (
	"bytes"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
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
		if err != nil || sent.String() != body || !slices.Equal(sentAtCalls, []string{body[:len(body)-1]}) {
			t.Errorf("%s: sent %q, with calls after %q: %v", name, sent.String(), sentAtCalls, err)
		}
	}
}
