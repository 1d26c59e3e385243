// Command learning-platform is the backend of the learning platform example. It has
// the habits that make such a service hard to cache: reads by POST, request envelopes
// with a timestamp and a message id, failures with status 200, a cookie on every
// response, and records that differ by who asks.
package main

import (
	"crypto/rand"
	"encoding/json"
	"log"
	"net/http"
	"os"
	"sync"
)

// A call is one request, unwrapped from its envelope.
type call struct {
	*http.Request
	// caller is the user's id. A real service would look the token up.
	caller string
	fields record
}

// value is the path segment or else the member of "request" with that name.
func (c call) value(name string) string {
	if v := c.PathValue(name); v != "" {
		return v
	}
	v, _ := c.fields[name].(string)
	return v
}

// An operation returns the envelope's result, or nil when there is no such record.
type operation func(call) record

func main() {
	db := seed()
	var mu sync.Mutex
	serve := func(operations map[string]operation, public bool) {
		for pattern, op := range operations {
			http.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
				mu.Lock()
				defer mu.Unlock()
				answer(w, r, op, public)
			})
		}
	}
	serve(db.publicOperations(), true)
	serve(db.privateOperations(), false)
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("BACKEND_PORT"), nil))
}

func answer(w http.ResponseWriter, r *http.Request, op operation, public bool) {
	caller := r.Header.Get("X-Authenticated-User-Token")
	if caller == "" && !public {
		reply(w, http.StatusUnauthorized, "UNAUTHORIZED", nil)
		return
	}
	envelope := struct{ Request record }{Request: record{}}
	if r.ContentLength != 0 && json.NewDecoder(r.Body).Decode(&envelope) != nil {
		reply(w, http.StatusBadRequest, "CLIENT_ERROR", nil)
		return
	}
	result := op(call{Request: r, caller: caller, fields: envelope.Request})
	if result == nil {
		reply(w, http.StatusOK, "RESOURCE_NOT_FOUND", nil)
		return
	}
	reply(w, http.StatusOK, "OK", result)
}

func reply(w http.ResponseWriter, status int, code string, result record) {
	http.SetCookie(w, &http.Cookie{Name: "flash", Value: rand.Text()})
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(record{"responseCode": code, "result": result})
}
