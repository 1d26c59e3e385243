package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	classes       = 40
	mergedRows    = 100
	sessionSecret = "bench-secret"

	plannerDirective = `ttl 1h
		session {
			cookie sid
			secret ` + sessionSecret + `
			prefix sess:
		}
		gate class /api/* {
			check /internal/classes/{classId}
			key auth_class:{session.classId}
			ttl 1h
		}
		gate account /api/* {
			check /internal/accounts/{accountId}
			key auth_account:{session.accountId}
			ttl 1h
		}
		route /api/homework {
			key homework:{session.classId}
			personal {
				account {session.accountId}
				owner accountId
				sort -isPinned due id
			}
		}`
)

var respondAsLong = responding("respond-as-long", "", len(homework(1)))

// personalHit has one viewer for each key, in classes that share four rows in five.
var personalHit = &contender{"personal-hit", func(b *bench) *target {
	accounts := map[string]int{}
	var requests []request
	for account := range keyCount {
		cookie := rig.SessionCookie("sid", strconv.Itoa(account), sessionSecret)
		accounts[cookie] = account
		requests = append(requests, request{"/api/homework", []string{"Cookie", cookie}})
	}
	t := b.cache(rig.Site{Directive: plannerDirective}, b.startOrigin(func(r *http.Request) []byte {
		if strings.HasPrefix(r.URL.Path, "/internal/") {
			return []byte(`{"ok":true}`)
		}
		return homework(accounts[r.Header.Get("Cookie")])
	}), requests, "hit")
	for account := range keyCount {
		record := fmt.Sprintf(`{"cookie":{"path":"/","httpOnly":true},"classId":%d,"accountId":%d}`,
			account%classes, account)
		t.redis.Do(b, "SET", "sess:"+strconv.Itoa(account), record, "EX", 3600)
	}
	t.client.Warm(b, requests[1].path, requests[1].header...).WantBody(b, string(homework(1)))
	return t
}}

func homework(account int) []byte {
	type assignment struct {
		ID        int    `json:"id"`
		AccountID *int   `json:"accountId"`
		IsPinned  bool   `json:"isPinned"`
		Due       string `json:"due"`
		Title     string `json:"title"`
	}
	shared := rand.New(rand.NewPCG(uint64(account%classes), 0))
	own := rand.New(rand.NewPCG(uint64(account), 1))
	rows := make([]assignment, mergedRows)
	for i := range rows {
		random := shared
		owner := (*int)(nil)
		if i%5 == 0 {
			random = own
			owner = &account
		}
		rows[i] = assignment{i, owner, random.IntN(10) == 0, timestamp(random), phrase(random, 3)}
	}
	slices.SortStableFunc(rows, func(x, y assignment) int {
		switch {
		case x.IsPinned == y.IsPinned:
			return strings.Compare(x.Due, y.Due)
		case x.IsPinned:
			return -1
		}
		return 1
	})
	return mustJSON(rows)
}
