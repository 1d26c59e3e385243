// Command demo is a small products API that is slow and has no cache of its own.
// Caddyfile.example puts one in front of it.
package main

import (
	"encoding/json"
	"flag"
	"log"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// queryTime stands for a database, so that a hit feels different from a miss.
const queryTime = 300 * time.Millisecond

type product struct {
	ID    string  `json:"id"`
	Name  string  `json:"name"`
	Price float64 `json:"price"`
}

type catalog struct {
	mu       sync.Mutex
	products map[string]product
}

func main() {
	listen := flag.String("listen", "127.0.0.1:8081", "the address to serve on")
	flag.Parse()

	c := &catalog{products: map[string]product{
		"1": {ID: "1", Name: "Kettle", Price: 30},
		"2": {ID: "2", Name: "Teapot", Price: 18},
	}}
	http.HandleFunc("GET /products", c.query(c.list))
	http.HandleFunc("GET /products/{id}", c.query(c.get))
	http.HandleFunc("PUT /products/{id}", c.query(c.put))
	http.HandleFunc("DELETE /products/{id}", c.query(c.delete))
	log.Fatal(http.ListenAndServe(*listen, nil))
}

// query runs one operation on the catalog, and sends its result as JSON.
func (c *catalog) query(operation func(*http.Request) (status int, result any)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		log.Printf("backend: %s %s", r.Method, r.URL)
		time.Sleep(queryTime)
		c.mu.Lock()
		status, result := operation(r)
		c.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		if err := json.NewEncoder(w).Encode(result); err != nil {
			log.Print(err)
		}
	}
}

func (c *catalog) list(*http.Request) (int, any) {
	return http.StatusOK, slices.SortedFunc(maps.Values(c.products), func(a, b product) int {
		return strings.Compare(a.ID, b.ID)
	})
}

func (c *catalog) get(r *http.Request) (int, any) {
	p, ok := c.products[r.PathValue("id")]
	if !ok {
		return http.StatusNotFound, map[string]string{"error": "no such product"}
	}
	return http.StatusOK, p
}

// put creates a product, or changes the members that the body has.
func (c *catalog) put(r *http.Request) (int, any) {
	id := r.PathValue("id")
	p := c.products[id]
	if err := json.NewDecoder(r.Body).Decode(&p); err != nil {
		return http.StatusBadRequest, map[string]string{"error": err.Error()}
	}
	p.ID = id
	c.products[id] = p
	return http.StatusOK, p
}

func (c *catalog) delete(r *http.Request) (int, any) {
	status, result := c.get(r)
	delete(c.products, r.PathValue("id"))
	return status, result
}
