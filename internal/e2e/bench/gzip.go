package main

import (
	"bytes"
	"compress/gzip"
	"io"
	"log"
	"net/http"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	gzipBody = 100 << 10

	// nginx stores what its backend sends, so it asks for gzip, and unpacks that for the few clients that want none.
	nginxStoresGzip = nginxForAnHour + `proxy_set_header Accept-Encoding gzip;
		gunzip on;
		sendfile on;
		tcp_nopush on;`
	varnishStoresGzip = "sub vcl_backend_response { set beresp.do_gzip = true; }"
)

var (
	gzipRequests = items(0, keyCount, 1, "Accept-Encoding", "gzip")

	oursGzip = sendingGzip("stored-gzip-100kb", func(b *bench) *target {
		site := rig.Site{Options: "memory 256MiB", Directive: "encode gzip\n" + itemRoute}
		t := b.cache(site, b.startOrigin(precomputed(productJSON(gzipBody))), gzipRequests, fromMemory)
		t.client.WarmMemory(b, spareItem)
		return t
	})
	nginxGzip = sendingGzip("nginx-gzip", func(b *bench) *target {
		o := b.startOriginWith(precomputed(gzipped(productJSON(gzipBody))), func(h http.Header, _ *http.Request) {
			h.Set("Content-Encoding", "gzip")
		})
		return &target{client: b.startNginx(o.addr, nginxStoresGzip), origin: o, requests: gzipRequests}
	})
	varnishGzip = sendingGzip("varnish-gzip", func(b *bench) *target {
		o := b.startOrigin(precomputed(productJSON(gzipBody)))
		return &target{client: b.startVarnish(o.addr, varnishStoresGzip), origin: o, requests: gzipRequests}
	})
)

// sendingGzip checks that the contender's hit unpacks to a whole body.
func sendingGzip(name string, start func(*bench) *target) *contender {
	return &contender{name, func(b *bench) *target {
		t := start(b)
		first := t.requests[0]
		t.client.Get(b, first.path, first.header...)
		reply := t.client.Get(b, first.path, first.header...).WantHeader(b, "Content-Encoding", "gzip")
		reader, err := gzip.NewReader(strings.NewReader(reply.Body))
		rig.Must(b, err)
		size, err := io.Copy(io.Discard, reader)
		rig.Must(b, err)
		rig.WantEqual(b, name+": unpacked bytes", size, gzipBody)
		log.Printf("%s sends %s bytes", name, whole(len(reply.Body)))
		return t
	}}
}

func gzipped(body func(*http.Request) []byte) func(*http.Request) []byte {
	return func(r *http.Request) []byte {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write(body(r)) // A buffer cannot fail.
		writer.Close()
		return packed.Bytes()
	}
}
