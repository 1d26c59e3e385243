package main

import (
	"encoding/json"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"time"
)

const (
	smallBody = 1024
	largeBody = 50 * 1024
)

// origin is the backend. Unlike the rig's, it keeps no record of its requests.
type origin struct {
	addr  string
	calls atomic.Int64
}

// startOrigin answers a GET with body(request), and anything else with a 204.
func (b *bench) startOrigin(body func(*http.Request) []byte) *origin {
	return b.startOriginWith(body, func(http.Header, *http.Request) {})
}

// startOriginWith is startOrigin with further headers in the answer to a GET.
func (b *bench) startOriginWith(body func(*http.Request) []byte, addHeaders func(http.Header, *http.Request)) *origin {
	o := &origin{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.calls.Add(1)
		if r.Method != http.MethodGet {
			w.WriteHeader(http.StatusNoContent)
			return
		}
		content := body(r)
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", fmt.Sprint(len(content)))
		addHeaders(w.Header(), r)
		_, _ = w.Write(content) // A failure shows at the client.
	}))
	b.Cleanup(server.Close)
	o.addr = server.Listener.Addr().String()
	return o
}

// randomFor gives each path its own content, the same in every run.
func randomFor(r *http.Request) *rand.Rand {
	hash := fnv.New64a()
	hash.Write([]byte(r.URL.Path))
	return rand.New(rand.NewPCG(hash.Sum64(), 0))
}

var words = strings.Fields(`amber basket cable desk engine fabric garden handle island jacket kettle lantern marble
	needle orchard pillow quartz ribbon saddle timber umbrella velvet walnut yarn zinc light heavy narrow round plain
	folding woven polished spare compact northern coastal winter outdoor classic with for and of in`)

func phrase(random *rand.Rand, length int) string {
	picked := make([]string, length)
	for i := range picked {
		picked[i] = words[random.IntN(len(words))]
	}
	return strings.Join(picked, " ")
}

func timestamp(random *rand.Rand) string {
	return time.Unix(1_700_000_000+random.Int64N(50_000_000), 0).UTC().Format(time.RFC3339)
}

// productJSON makes bodies of exactly size bytes: a list of products, and a note that fills the rest.
func productJSON(size int) func(*http.Request) []byte {
	return func(r *http.Request) []byte {
		random := randomFor(r)
		const (
			note = `],"note":"`
			end  = `"}`
		)
		body := []byte(`{"products":[`)
		for separator := ""; ; separator = "," {
			const form = `%s{"id":"%016x","name":%q,"description":%q,` +
				`"price":%.2f,"stock":%d,"active":%t,"updatedAt":%q}`
			product := fmt.Sprintf(form,
				separator, random.Uint64(), phrase(random, 3), phrase(random, 4+random.IntN(8)),
				random.Float64()*500, random.IntN(900), random.IntN(4) > 0, timestamp(random))
			if len(body)+len(product)+len(note)+len(end) > size {
				break
			}
			body = append(body, product...)
		}
		body = append(body, note+phrase(random, 100)...)
		return append(body[:size-len(end)], end...)
	}
}

// precomputed gives each path one of a few bodies that are made ahead, so that the backend costs little.
func precomputed(body func(*http.Request) []byte) func(*http.Request) []byte {
	var bodies [16][]byte
	for id := range bodies {
		bodies[id] = body(httptest.NewRequest(http.MethodGet, itemPath(id), nil))
	}
	return func(r *http.Request) []byte { return bodies[randomFor(r).IntN(len(bodies))] }
}

func incompressible(r *http.Request) []byte {
	random := randomFor(r)
	body := make([]byte, smallBody)
	for i := range body {
		body[i] = byte(random.Uint32())
	}
	return body
}

func mustJSON(value any) []byte {
	content, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return content
}
