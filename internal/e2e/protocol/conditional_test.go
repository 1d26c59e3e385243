package protocol

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const digits = "0123456789"

// serveContent is a backend that answers conditionals and ranges itself.
func serveContent(body string) http.HandlerFunc {
	modified, _ := http.ParseTime(longAgo)
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		http.ServeContent(w, r, "a.txt", modified, strings.NewReader(body))
	}
}

func TestConditionalsAndRanges(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{Directive: "ttl 1h"})
	for name, c := range map[string]struct {
		header []string
		status int
		body   string
	}{
		"the tag":             {[]string{"If-None-Match", `"1"`}, 304, ""},
		"the tag, weak":       {[]string{"If-None-Match", `"0", W/"1"`}, 304, ""},
		"any tag":             {[]string{"If-None-Match", "*"}, 304, ""},
		"the tag outranks":    {[]string{"If-None-Match", `"0"`, "If-Modified-Since", longAgo}, 200, digits},
		"the date":            {[]string{"If-Modified-Since", longAgo}, 304, ""},
		"an earlier date":     {[]string{"If-Modified-Since", earlier}, 200, digits},
		"a range":             {[]string{"Range", "bytes=2-4"}, 206, "234"},
		"a suffix":            {[]string{"Range", "bytes=-2"}, 206, "89"},
		"a range and the tag": {[]string{"Range", "bytes=2-4", "If-None-Match", `"1"`}, 304, ""},
		"If-Range by tag":     {[]string{"Range", "bytes=8-", "If-Range", `"1"`}, 206, "89"},
		"If-Range by date":    {[]string{"Range", "bytes=8-", "If-Range", longAgo}, 206, "89"},
		"If-Range, outdated":  {[]string{"Range", "bytes=8-", "If-Range", `"0"`}, 200, digits},
		"If-Range, weak":      {[]string{"Range", "bytes=8-", "If-Range", `W/"1"`}, 200, digits},
	} {
		s.run(t, name, "", func(t *testing.T, r *resource) {
			r.script(serveContent(digits))
			for _, result := range []string{"stored", "hit"} {
				r.get(t, c.header...).Want(t, result).
					WantStatus(t, c.status).WantBody(t, c.body).WantHeader(t, "ETag", `"1"`)
			}
			r.get(t).Want(t, "hit").WantBody(t, digits)
			r.wantAsked(t, c.header[0], "", "If-Range", "", "Accept-Encoding", "identity")
		})
	}

	s.run(t, "a range past the end", "", func(t *testing.T, r *resource) {
		r.answer(200, digits)
		r.get(t, "Range", "bytes=10-").WantStatus(t, 416).WantHeader(t, "Content-Range", "bytes */10")
		r.get(t).Want(t, "hit").WantBody(t, digits)
	})
	s.run(t, "a GET fills for a HEAD", "", func(t *testing.T, r *resource) {
		r.answer(200, digits)
		r.backend.Handle("HEAD "+r.path, rig.Respond(200, nil, "Upload-Offset", "70"))
		r.head(t).Want(t, "detail=head").WantHeader(t, "Upload-Offset", "70")
		r.get(t).Want(t, "stored").WantBody(t, digits).WantHeader(t, "Content-Length", "10")
		r.head(t).Want(t, "hit").WantHeader(t, "Content-Length", "10").WantBody(t, "")
	})
	s.run(t, "a tag is made from the body", "", func(t *testing.T, r *resource) {
		r.answer(200, "a")
		etag := r.get(t).Header.Get("ETag")
		r.head(t, "If-None-Match", etag).WantStatus(t, 304)
		r.write(t, 204)
		r.get(t, "If-None-Match", etag).Want(t, "stored").WantStatus(t, 304)
		r.answer(200, "b")
		r.write(t, 204)
		r.get(t, "If-None-Match", etag).WantBody(t, "b")
	})
	s.run(t, "an error is not cut or confirmed", "", func(t *testing.T, r *resource) {
		r.answer(404, "missing", "ETag", `"1"`)
		r.get(t, "Range", "bytes=0-1", "If-None-Match", `"1"`).WantStatus(t, 404).WantBody(t, "missing")
	})
	s.run(t, "If-Match is the backend's to judge", "", func(t *testing.T, r *resource) {
		r.script(serveContent(digits))
		r.get(t).Want(t, "stored")
		r.get(t, "Range", "bytes=8-", "If-Match", `"0"`).Want(t, "fwd=bypass", "detail=precondition").WantStatus(t, 412)
	})
	s.run(t, "so is a range of rows", "", func(t *testing.T, r *resource) {
		r.answer(200, "[]")
		r.get(t).Want(t, "stored")
		r.get(t, "Range", "items=0-9").Want(t, "fwd=bypass", "detail=range-unit").WantStatus(t, 200)
		r.wantAsked(t, "Range", "items=0-9")
	})
}

func TestFileServer(t *testing.T) {
	t.Parallel()
	root := t.TempDir()
	put := func(t *testing.T, path, content string) {
		t.Helper()
		file := filepath.Join(root, path)
		rig.Must(t, os.WriteFile(file, []byte(content), 0o600))
		lastYear := time.Now().AddDate(-1, 0, 0)
		rig.Must(t, os.Chtimes(file, lastYear, lastYear))
	}
	put(t, "ready", "yes")
	s := startWith(t, rig.Site{Directive: "max_body 1KB", Before: `
		root * ` + root + `
		header /*.md Content-Type text/x-notes
		file_server
		handle_errors {
			respond "no such file" {err.status_code}
		}`}, rig.StartBackend(t))

	s.run(t, "a file", "", func(t *testing.T, r *resource) {
		put(t, r.path, digits)
		etag := r.head(t).Want(t, "detail=head").WantHeader(t, "Content-Length", "10").Header.Get("ETag")
		r.get(t).Want(t, "stored").WantHeader(t, "ETag", etag)
		r.get(t).Want(t, "hit").WantBody(t, digits).WantHeader(t, "Server", "Caddy")
		r.get(t, "If-None-Match", etag).Want(t, "hit").WantStatus(t, 304)
		r.get(t, "Range", "bytes=2-4", "If-Range", etag).Want(t, "hit").
			WantBody(t, "234").WantHeader(t, "Content-Range", "bytes 2-4/10")
		r.get(t, "Cache-Control", "no-cache").Want(t, "fwd=stale", "stored").WantBody(t, digits)
		put(t, r.path, "changed")
		r.get(t, "Cache-Control", "no-cache").WantBody(t, "changed")
		rig.Must(t, os.Remove(filepath.Join(root, r.path)))
		r.get(t, "Cache-Control", "no-cache").WantStatus(t, 404).WantBody(t, "no such file")
		r.awaitBody(t, "no such file")
	})
	s.run(t, "a large file", "", func(t *testing.T, r *resource) {
		content := strings.Repeat(digits, 10_000)
		put(t, r.path, content)
		r.get(t).Want(t, "detail=too-large").WantBody(t, content)
		r.get(t, "Range", "bytes=99998-").WantStatus(t, 206).WantBody(t, "89")
	})
	s.run(t, "a type that the site sets", "", func(t *testing.T, r *resource) {
		r.path += ".md"
		put(t, r.path, "notes")
		for range 2 {
			r.get(t).WantHeader(t, "Content-Type", "text/x-notes")
		}
	})
}
