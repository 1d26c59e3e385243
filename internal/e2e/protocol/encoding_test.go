package protocol

import (
	"compress/gzip"
	"strconv"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var compressible = `"` + strings.Repeat("text ", 2000) + `"`

// wantEncoded checks that a reply is the compressible text under one coding, or none.
func wantEncoded(t *testing.T, reply *rig.Reply, coding string) {
	t.Helper()
	body := reply.WantHeader(t, "Content-Encoding", coding).Body
	switch coding {
	case "gzip":
		reader, err := gzip.NewReader(strings.NewReader(body))
		rig.Must(t, err)
		body = readAll(t, reader)
	case "zstd":
		reader, err := zstd.NewReader(strings.NewReader(body))
		rig.Must(t, err)
		defer reader.Close()
		body = readAll(t, reader)
	}
	rig.WantEqual(t, "the decoded body", body, compressible)
}

func TestEncodings(t *testing.T) {
	t.Parallel()
	for name, site := range map[string]rig.Site{
		"ours":    {Directive: "ttl 1h\nencode zstd gzip"},
		"Caddy's": {Directive: "ttl 1h", Before: "encode zstd gzip"},
		"both":    {Directive: "ttl 1h\nencode zstd gzip", Before: "encode zstd gzip"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			testEncodings(t, start(t, site))
		})
	}
}

func testEncodings(t *testing.T, s *system) {
	s.run(t, "one fill serves each coding", "", func(t *testing.T, r *resource) {
		r.answer(200, compressible, "ETag", `"1"`)
		for _, c := range []struct{ accept, coding, etag string }{
			{"gzip", "gzip", `"1-gzip"`},
			{"gzip, br, zstd", "zstd", `"1-zstd"`},
			{"zstd;q=0.5, gzip", "gzip", `"1-gzip"`},
			{"br, gzip;q=0", "", `"1"`},
			{"", "", `"1"`},
		} {
			reply := r.get(t, "Accept-Encoding", c.accept)
			reply.WantHeader(t, "ETag", c.etag).WantHeader(t, "Vary", "Accept-Encoding")
			wantEncoded(t, reply, c.coding)
			r.get(t, "Accept-Encoding", c.accept, "If-None-Match", c.etag).
				WantStatus(t, 304).WantHeader(t, "Content-Encoding", "")
		}
		r.wantFetches(t, 1)
		r.wantAsked(t, "Accept-Encoding", "identity")
	})
	s.run(t, "a HEAD describes the GET", "", func(t *testing.T, r *resource) {
		r.answer(200, compressible)
		whole := r.get(t, "Accept-Encoding", "gzip")
		head := r.head(t, "Accept-Encoding", "gzip").
			WantHeader(t, "Content-Encoding", "gzip").
			WantHeader(t, "ETag", whole.Header.Get("ETag"))
		if length := head.Header.Get("Content-Length"); length != "" {
			rig.WantEqual(t, "Content-Length", length, strconv.Itoa(len(whole.Body)))
		}
	})
	s.run(t, "a range is of the plain body", "", func(t *testing.T, r *resource) {
		r.answer(200, compressible)
		r.get(t, "Accept-Encoding", "gzip", "Range", "bytes=1-1000").
			WantStatus(t, 206).WantHeader(t, "Content-Encoding", "").WantBody(t, compressible[1:1001])
	})
	s.run(t, "no-transform", "", func(t *testing.T, r *resource) {
		r.answer(200, compressible, "Cache-Control", "no-transform")
		wantEncoded(t, r.client.Warm(t, r.path, "Accept-Encoding", "gzip"), "")
	})
	s.run(t, "a backend that encodes unasked", "", func(t *testing.T, r *resource) {
		var packed strings.Builder
		writer, _ := gzip.NewWriterLevel(&packed, gzip.NoCompression)
		_, _ = writer.Write([]byte(compressible))
		rig.Must(t, writer.Close())
		r.answer(200, packed.String(), "Content-Encoding", "gzip")
		wantEncoded(t, r.client.Warm(t, r.path, "Accept-Encoding", "gzip"), "gzip")
		wantEncoded(t, r.get(t, "Accept-Encoding", "identity").Want(t, "hit"), "")
	})
}
