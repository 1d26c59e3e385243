package protocol

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestSlowBodies(t *testing.T) {
	t.Parallel()
	s := start(t, rig.Site{Directive: "ttl 1h\nmax_body 1KB"})
	// Each case sits out the second for which a response is held back, so they share it.
	var cases sync.WaitGroup
	defer cases.Wait()
	run := func(name string, test func(*testing.T, *resource)) {
		cases.Go(func() { s.run(t, name, "", test) })
	}

	for name, header := range map[string][]string{"chunked": nil, "of a known length": {"Content-Length", "9"}} {
		run("one "+name+" streams and is stored", func(t *testing.T, r *resource) {
			end := r.drip(header...)
			response := r.open(t)
			wantDetail(t, response, "streaming")
			wantNext(t, response.Body, "first")
			end.Release()
			rig.WantEqual(t, "the rest", readAll(t, response.Body), "last")
			hit := r.get(t).Want(t, "hit").WantBody(t, "firstlast")
			rig.WantEqual(t, "members of Cache-Status", len(hit.Header["Cache-Status"]), 1)
		})
	}
	run("nobody waits for its end", func(t *testing.T, r *resource) {
		r.drip()
		wantNext(t, r.open(t).Body, "first")
		r.answer(200, "quick")
		r.get(t).WantBody(t, "quick")
	})
	run("one of a known length outlives its client", func(t *testing.T, r *resource) {
		end := r.drip("Content-Length", "9")
		r.open(t).Body.Close()
		r.answer(200, "another", "Cache-Control", "no-store")
		r.get(t)
		end.Release()
		r.client.Warm(t, r.path).WantBody(t, "firstlast")
	})
	run("one that may be endless does not", func(t *testing.T, r *resource) {
		r.drip()
		r.open(t).Body.Close()
		r.awaitHangUp(t)
		r.answer(200, "another")
		r.get(t).WantBody(t, "another")
	})
	run("a purge while it streams is final", func(t *testing.T, r *resource) {
		end := r.drip()
		response := r.open(t)
		r.write(t, 204)
		end.Release()
		readAll(t, response.Body)
		r.get(t).Want(t, "!hit")
	})
	run("so is a purge of its group before it streams", func(t *testing.T, r *resource) {
		group := strings.TrimPrefix(r.path, "/")
		header := r.backend.NewBarrier()
		end := r.backend.NewBarrier()
		r.script(func(w http.ResponseWriter, request *http.Request) {
			header.Wait()
			dripping(end, "Surrogate-Key", group)(w, request)
		})
		pending := make(chan *http.Response, 1)
		go func() {
			response, _ := r.client.Open(t.Context(), "GET", r.path, nil)
			pending <- response
		}()
		header.AwaitReached(t)
		s.resource("").write(t, 204, "Cache-Group-Invalidation", `"`+group+`"`)
		header.Release()
		response := <-pending
		if response == nil {
			t.Fatal("no response came")
		}
		defer response.Body.Close()
		end.Release()
		readAll(t, response.Body)
		r.get(t).Want(t, "!hit")
	})
	run("one that is cut short is not passed off as whole", func(t *testing.T, r *resource) {
		end := r.drip("Content-Length", "20")
		response := r.open(t)
		end.Release()
		if body, err := io.ReadAll(response.Body); err == nil {
			t.Errorf("%q ended without an error", body)
		}
		r.answer(200, "whole")
		r.get(t).WantBody(t, "whole")
	})
	run("one that outgrows max_body arrives whole", func(t *testing.T, r *resource) {
		end := r.backend.NewBarrier()
		rest := strings.Repeat(digits, 200)
		r.script(func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.WriteString(w, "first")
			_ = http.NewResponseController(w).Flush()
			end.Wait()
			_, _ = io.WriteString(w, rest)
		})
		response := r.open(t)
		end.Release()
		rig.WantEqual(t, "the body", readAll(t, response.Body), "first"+rest)
		r.get(t).Want(t, "!hit")
	})
}
