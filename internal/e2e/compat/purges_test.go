package compat

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const (
	north1   = "/shops/north/items/1"
	north2   = "/shops/north/items/2"
	south1   = "/shops/south/items/1"
	tagged   = "/tagged"
	plain    = "/plain"
	annsRepo = "/repos/ann/issues"
	bobsRepo = "/repos/bob/issues"
)

var watchedPaths = []string{north1, north2, south1, tagged, plain, annsRepo, bobsRepo}

type purge func(t *testing.T, sender *rig.Node)

func write(method, target string) purge {
	return func(t *testing.T, sender *rig.Node) {
		t.Helper()
		sender.Send(t, method, target, nil).WantStatus(t, http.StatusOK)
	}
}

func adminCall(body string) purge {
	return func(t *testing.T, sender *rig.Node) {
		t.Helper()
		sender.Admin.Send(t, http.MethodPost, "/redis-cache/purge", body).WantStatus(t, http.StatusOK)
	}
}

var purges = []struct {
	name string
	send purge
	want []string
}{
	{"a key, by a write", write(http.MethodPut, north1), []string{north1}},
	{"a key, by name", adminCall(`{"keys":["item:north:2"]}`), []string{north2}},
	{"a key, softly", adminCall(`{"keys":["item:north:2"],"soft":true}`), []string{north2}},
	{"a part", write(http.MethodPost, "/shops/north/sale"), []string{north1, north2}},
	{"a route, by a write", write(http.MethodPost, "/inventory"), []string{north1, north2, south1}},
	{"a route, by name", adminCall(`{"routes":["item"]}`), []string{north1, north2, south1}},
	{"a route's group", adminCall(`{"groups":["shelf:1"]}`), []string{north1, south1}},
	{"a response's group", adminCall(`{"groups":["tag"]}`), []string{tagged}},
	{"a rule outside the routes", write(http.MethodPost, "/deploy"), watchedPaths},
	{"a param of a rule outside the routes", write(http.MethodPost, "/repos/ann/stars"),
		[]string{north1, north2, south1, tagged, plain, annsRepo}},
	{"everything", adminCall(`{"all":true}`), watchedPaths},
}

// testPurges checks that the sender's purges are final at once on the hearer, which serves from memory.
func (f *fleet) testPurges(t *testing.T, sender, hearer *rig.Node) {
	for _, c := range purges {
		t.Run(c.name, func(t *testing.T) {
			rig.WantSame(t, "the purged paths", f.purgedBy(t, c.send, sender, hearer), c.want)
		})
	}
	t.Run("a value with a capital or a leading zero", func(t *testing.T) {
		for read, written := range map[string]string{
			"/shops/East/items/1": "/shops/East/items/1",
			"/shops/West/items/1": "/shops/West/sale",
			"/repos/007/issues":   "/repos/007/stars",
		} {
			hearer.WarmMemory(t, read)
			version := f.backend.Version.Add(1)
			sender.Send(t, http.MethodPost, written, nil).WantStatus(t, http.StatusOK)
			hearer.Get(t, read).WantVersion(t, version)
		}
	})
	t.Run("an account's rows", func(t *testing.T) {
		hearer.WarmMemory(t, "/homework", account("7")...)
		other := hearer.WarmMemory(t, "/homework", account("8")...)
		version := strconv.FormatInt(f.backend.Version.Add(1), 10)
		sender.Send(t, http.MethodPost, "/homework/rows", `{"by":"7"}`).WantStatus(t, http.StatusOK)
		hearer.Get(t, "/homework", account("8")...).Want(t, "hit").WantBody(t, other.Body)
		hearer.Get(t, "/homework", account("7")...).WantJSON(t, "1.v", version)
	})
	t.Run("each user of a key", func(t *testing.T) {
		users := []string{"a", "b", "c"}
		for _, user := range users {
			hearer.WarmMemory(t, "/profile", bearer(user)...)
		}
		version := sender.Send(t, http.MethodPut, "/profile", nil).Version()
		for _, user := range users {
			hearer.Get(t, "/profile", bearer(user)...).WantVersion(t, version)
		}
	})
	t.Run("a gate", func(t *testing.T) {
		f.backend.Handle("GET /internal/me", f.backend.Echo)
		hearer.WarmMemory(t, "/gated/news", bearer("ann")...)
		f.backend.Handle("GET /internal/me", rig.Respond(http.StatusUnauthorized, nil))
		hearer.Get(t, "/gated/news", bearer("ann")...).WantStatus(t, http.StatusOK)
		sender.Send(t, http.MethodPost, "/logout", nil, bearer("ann")...).WantStatus(t, http.StatusOK)
		hearer.Get(t, "/gated/news", bearer("ann")...).WantStatus(t, http.StatusUnauthorized)
	})
}

// purgedBy returns the watched paths that the hearer fetches anew after a purge.
func (f *fleet) purgedBy(t *testing.T, send purge, sender, hearer *rig.Node) []string {
	t.Helper()
	for _, path := range watchedPaths {
		hearer.WarmMemory(t, path)
	}
	changed := f.backend.Version.Add(1)
	send(t, sender)
	var purged []string
	for _, path := range watchedPaths {
		if hearer.Get(t, path).Version() >= changed {
			purged = append(purged, path)
		}
	}
	return purged
}
