package fetch

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/reply"
)

var (
	text    = strings.Repeat("text ", 200)
	gzipped = string(reply.Compress([]byte(text), []string{"gzip"})[0].Body)
)

func sending(body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		addPairs(w.Header(), header)
		_, _ = w.Write([]byte(body))
	}
}

func TestABackendThatWouldCompressKeepsItsGzip(t *testing.T) {
	for _, control := range []string{"public", "no-store"} {
		play(t, func(s *site) {
			s.backend = sending(text, "Vary", "accept-encoding", "Cache-Control", control)
			for range 2 {
				s.get("/", "Accept-Encoding", "gzip").wantBody(gzipped).wantField("Content-Encoding", "gzip")
				s.get("/").wantBody(text).wantField("Content-Encoding", "")
			}
		})
	}
}

func TestNothingElseIsCompressedUnasked(t *testing.T) {
	play(t, func(s *site) {
		s.backend = sending(text)
		s.get("/plain", "Accept-Encoding", "gzip").wantBody(text)
		s.backend = sending(text, "Vary", "Accept-Encoding", "Cache-Control", "no-transform")
		s.get("/fixed", "Accept-Encoding", "gzip").wantBody(text)
		s.backend = sending(text, "Vary", "Accept-Encoding")
		s.NeverEncode = true
		s.get("/off", "Accept-Encoding", "gzip").wantBody(text)
	})
}

func TestABodyThatComesEncodedIsDecoded(t *testing.T) {
	for _, control := range []string{"public", "no-store"} {
		play(t, func(s *site) {
			s.backend = sending(gzipped, "Content-Encoding", "gzip", "Cache-Control", control)
			for range 2 {
				s.get("/").wantBody(text).wantField("Content-Encoding", "")
				s.get("/", "Accept-Encoding", "gzip;q=0, br").wantBody(text)
				s.get("/", "Accept-Encoding", "gzip").wantBody(gzipped).wantField("Vary", "Accept-Encoding")
			}
		})
	}
}

func TestACodingThatCannotBeUndoneServesOnlyThoseWhoAcceptIt(t *testing.T) {
	play(t, func(s *site) {
		s.backend = sending("opaque", "Content-Encoding", "br")
		s.get("/first").want("fwd=bypass; detail=encoding").wantBody("")
		s.get("/", "Accept-Encoding", "br").want(stored)
		s.get("/", "Accept-Encoding", "gzip").want("fwd=bypass; detail=encoding").wantBody("")
		s.get("/", "Accept-Encoding", "*").want(hit)

		s.backend = sending("plain", "Content-Encoding", "UTF-8")
		s.get("/mislabelled")
		s.get("/mislabelled").want(hit)
	})
}
