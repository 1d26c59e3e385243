package reply

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply/cachestatus"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
)

const modified = "Mon, 01 Jan 2001 00:00:00 GMT"

// fieldsOf reads name, value, name, value.
func fieldsOf(pairs ...string) (fields store.Fields) {
	for i := 0; i < len(pairs); i += 2 {
		fields = append(fields, store.Field{Name: pairs[i], Value: pairs[i+1]})
	}
	return fields
}

func hit(header ...string) *Reply {
	return &Reply{
		Entry: &store.Entry{
			Status: http.StatusOK,
			Body:   []byte("0123456789"),
			ETag:   `"1"`,
			Header: fieldsOf(header...),
		},
		Status:   cachestatus.Status{TTL: 40 * time.Second, Detail: cachestatus.Memory},
		Cached:   true,
		Age:      20 * time.Second,
		Lifetime: time.Minute,
	}
}

func send(p *Reply, method string, header ...string) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	p.Send(w, &http.Request{Method: method, Header: fieldsOf(header...).Map()})
	return w
}

// wantSent checks a response. An empty value in header means no such field.
func wantSent(t *testing.T, w *httptest.ResponseRecorder, code int, body string, header ...string) {
	t.Helper()
	if w.Code != code || w.Body.String() != body {
		t.Errorf("got %d %q, want %d %q", w.Code, w.Body, code, body)
	}
	for _, field := range fieldsOf(header...) {
		if got := strings.Join(w.Header()[field.Name], ", "); got != field.Value {
			t.Errorf("%s: got %q, want %q", field.Name, got, field.Value)
		}
	}
}

func TestAHit(t *testing.T) {
	p := hit("Link", "a", "Link", "b")
	wantSent(t, send(p, "GET"), 200, "0123456789",
		"Age", "20", "Etag", `"1"`, "Link", "a, b", "Content-Type", "",
		"Cache-Status", "redis-cache; hit; ttl=40; detail=memory")
	wantSent(t, send(p, "HEAD", "Range", "bytes=0-1"), 200, "", "Content-Length", "10")
}

func TestOuterHandlersCannotChangeTheEntry(t *testing.T) {
	p := hit("A", "1", "B", "2")
	header := send(p, "GET").Header()
	header["A"][0] = "changed"
	header.Add("A", "added")
	if header.Get("B") != "2" || p.Entry.Header[0].Value != "1" {
		t.Errorf("B is %q and the stored A %q", header.Get("B"), p.Entry.Header[0].Value)
	}
}

func TestPreconditions(t *testing.T) {
	p := hit("Content-Type", "text/plain", "Date", modified, "Cache-Control", "max-age=60")
	wantSent(t, send(p, "GET", "If-None-Match", `"1"`), 304, "",
		"Etag", `"1"`, "Cache-Control", "max-age=60", "Content-Type", "")
	wantSent(t, send(p, "GET", "If-Modified-Since", modified), 304, "")
	wantSent(t, send(p, "POST", "If-None-Match", `"1"`, "Range", "bytes=0-1"), 200, "0123456789")
	p.Cached = false // its Date says nothing of when it changed
	wantSent(t, send(p, "GET", "If-Modified-Since", modified), 200, "0123456789", "Age", "")
}

func TestRanges(t *testing.T) {
	p := hit("Content-Digest", "of the whole")
	wantSent(t, send(p, "GET", "Range", "bytes=7-"), 206, "789", "Content-Range", "bytes 7-9/10", "Content-Digest", "")
	wantSent(t, send(p, "GET", "Range", "bytes=7-", "If-Range", modified), 200, "0123456789")
	wantSent(t, send(p, "GET", "Range", "rows=7-"), 200, "0123456789")
	w := send(p, "GET", "Range", "bytes=0-1,8-9")
	if !strings.HasPrefix(w.Header().Get("Content-Type"), "multipart/byteranges") {
		t.Errorf("two ranges came as %q", w.Header().Get("Content-Type"))
	}
}

func TestBrowserCache(t *testing.T) {
	p := hit("Cache-Control", "no-cache", "Expires", "0", "Vary", "Origin")
	p.BrowserCache = "public"
	p.BrowserVary = "X-Tenant"
	wantSent(t, send(p, "HEAD"), 200, "",
		"Cache-Control", "public, max-age=60", "Expires", "", "Vary", "Origin, X-Tenant")
	p.Own = fieldsOf("Set-Cookie", "a=1")
	wantSent(t, send(p, "HEAD"), 200, "", "Cache-Control", "private, max-age=60", "Set-Cookie", "a=1")
	p.Cached = false
	wantSent(t, send(p, "HEAD"), 200, "", "Cache-Control", "no-cache")
}

func TestNegotiation(t *testing.T) { // RFC 9110 section 12.5.3
	p := hit()
	p.Entry.Body = []byte("plain")
	p.Entry.Encodings = []store.Encoding{{Name: "zstd", Body: []byte("zstd")}, {Name: "gzip", Body: []byte("gzip")}}
	for accept, want := range map[string]string{
		"gzip, zstd":               "zstd",
		"GZIP":                     "gzip",
		"zstd;q=0.5, gzip ; q=0.6": "gzip",
		"*":                        "zstd",
		"zstd;q=0, *":              "gzip",
		"identity, gzip":           "gzip",
		"":                         "",
		"br":                       "",
		"gzip;q=0":                 "",
		"gzip;q=much":              "",
		"gzip;q=0.5, identity":     "",
	} {
		t.Run(accept, func(t *testing.T) {
			body := want
			etag := `"1-` + want + `"`
			if want == "" {
				body = "plain"
				etag = `"1"`
			}
			wantSent(t, send(p, "GET", "Accept-Encoding", accept), 200, body,
				"Content-Encoding", want, "Etag", etag, "Vary", "Accept-Encoding")
		})
	}
}

func TestCompressKeepsOnlyWhatPays(t *testing.T) {
	noise := make([]byte, 4096)
	_, _ = rand.Read(noise)
	for name, c := range map[string]struct {
		body []byte
		want int
	}{
		"zeros":     {make([]byte, minEncoded), 2},
		"few zeros": {make([]byte, minEncoded-1), 0},
		"noise":     {noise, 0},
	} {
		if got := len(Compress(c.body, []string{"zstd", "gzip"})); got != c.want {
			t.Errorf("%s: got %d encodings, want %d", name, got, c.want)
		}
	}
}

func TestAReshapedBodyHasItsOwnTag(t *testing.T) {
	p := hit("Content-Encoding", "gzip", "Content-Type", "text/plain")
	p.Entry = WithBody(p.Entry, []byte("cut"))
	wantSent(t, send(p, "GET", "If-None-Match", `"1"`), 200, "cut",
		"Etag", ETag([]byte("cut")), "Content-Encoding", "", "Content-Type", "text/plain")
}

func TestIfMatchLosesTheSuffixOfAnEncoding(t *testing.T) {
	request := http.Header{"If-Match": {encodedETag(`"1"`, "gzip") + `, "gzip"`, encodedETag(`"2"`, "zstd")}}
	RestoreTags(request)
	if got := strings.Join(request["If-Match"], ", "); got != `"1", "gzip", "2"` {
		t.Errorf("got %s", got)
	}
	const foreign = `W/"1-gzip", "2--gzip"`
	request = http.Header{"If-Match": {foreign}}
	RestoreTags(request)
	if got := request.Get("If-Match"); got != foreign {
		t.Errorf("got %s", got)
	}
}
