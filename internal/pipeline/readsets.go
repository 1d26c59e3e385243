package pipeline

import (
	"net/http"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
)

// dropWantForReadSet keeps a client from asking the backend which tables and rows a response read.
func dropWantForReadSet(r *http.Request) { delete(r.Header, readset.WantHeader) }

// hideReadSet takes the read set out of a response that goes straight to the client. A fill asks for its read set,
// and package backend then takes it out.
func hideReadSet(r *http.Request, response http.Header) {
	if r.Header[readset.WantHeader] == nil {
		delete(response, readset.Header)
	}
}

// hideTrailedReadSet takes a read set out of the trailer of a response that has ended. It does not count there.
func hideTrailedReadSet(w http.ResponseWriter) {
	delete(w.Header(), readset.Header)
	delete(w.Header(), http.TrailerPrefix+readset.Header)
}
