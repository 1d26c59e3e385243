// Command raffle-indexer is the backend of the raffle example: a read-only API over
// state that changes when a chain event arrives. It knows nothing of the cache, and
// only adds each event to a Redis stream once it has applied it.
package main

import (
	"encoding/json"
	"log"
	"net/http"
	"os"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"
)

type api struct {
	redis *redis.Client

	mu     sync.Mutex
	ledger *ledger
}

func main() {
	a := &api{
		redis:  redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + os.Getenv("REDIS_PORT")}),
		ledger: newLedger(),
	}
	a.read("/raffles", func(r *http.Request) any { return a.ledger.withStatus(r.FormValue("status")) })
	a.read("/raffles/{id}", a.raffle)
	a.read("/users/leaderboard", func(r *http.Request) any { return page(r, 20, a.ledger.ranking("wins")) })
	a.read("/leaderboard", func(r *http.Request) any { return page(r, 50, a.ledger.ranking(r.FormValue("by"))) })
	a.read("/users/{address}", func(r *http.Request) any { return a.ledger.user(r.PathValue("address")) })
	a.read("/stats", func(*http.Request) any { return a.ledger.stats() })
	a.read("/transparency", func(r *http.Request) any {
		return page(r, 20, a.ledger.history(r.FormValue("raffleId"), r.FormValue("txHash")))
	})
	http.HandleFunc("POST /chain", a.process)
	log.Fatal(http.ListenAndServe("127.0.0.1:"+os.Getenv("BACKEND_PORT"), nil))
}

// read serves what query returns as JSON, and nil as a 404.
func (a *api) read(path string, query func(*http.Request) any) {
	http.HandleFunc("GET "+path, func(w http.ResponseWriter, r *http.Request) {
		a.mu.Lock()
		defer a.mu.Unlock()
		result := query(r)
		if result == nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(result)
	})
}

func (a *api) raffle(r *http.Request) any {
	id, err := strconv.Atoi(r.PathValue("id"))
	if err != nil || a.ledger.raffles[id] == nil {
		return nil
	}
	return a.ledger.raffles[id]
}

// process stands in for the processor that follows the chain.
func (a *api) process(w http.ResponseWriter, r *http.Request) {
	var e event
	if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	a.mu.Lock()
	err := a.ledger.apply(e)
	a.mu.Unlock()
	if err != nil {
		http.Error(w, err.Error(), http.StatusUnprocessableEntity)
		return
	}
	// Only after the change: a refill must not find the old state.
	entry := &redis.XAddArgs{Stream: "raffle-events", MaxLen: 10000, Approx: true, Values: e.fields()}
	if err := a.redis.XAdd(r.Context(), entry).Err(); err != nil {
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	w.WriteHeader(http.StatusNoContent)
}

func page[T any](r *http.Request, defaultLimit int, rows []T) []T {
	rows = rows[min(count(r, "offset", 0), len(rows)):]
	return rows[:min(count(r, "limit", defaultLimit), len(rows))]
}

func count(r *http.Request, name string, fallback int) int {
	n, err := strconv.Atoi(r.FormValue(name))
	if err != nil || n < 0 {
		return fallback
	}
	return n
}
