package system

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// Each case has a tenant of its own, so that a late duplicate cannot reach the next case.
var eventSite = rig.Site{
	Options: "events stream stream\nevents list list\nevents channel channel\nevents list typed type=meta.kind",
	Directive: `
		ttl 1h
		route /:tenant/items/:id {
			code item
			param id as=int
			purge_on event Changed tenant={event.tenant} id={event.id}
			purge_on event Nested tenant={event.tenant} id={event.data.id}
			purge_on event First tenant={event.tenant} id=1
			purge_on event Everything tenant={event.tenant} id=*
		}
		route /:tenant/total {
			code total
			purge_on event Everything tenant={event.tenant}
			purge_on event Recounted tenant={event.tenant}
		}`,
}

var tenantPaths = []string{"items/1", "items/2", "items/3", "total"}

type event = map[string]any

func (s *system) emit(t *testing.T, source string, e event) {
	t.Helper()
	if source == "stream" {
		rig.Must(t, s.redis.XAdd(t.Context(), &redis.XAddArgs{Stream: source, Values: e}).Err())
		return
	}
	text, err := json.Marshal(e)
	rig.Must(t, err)
	s.emitText(t, source, string(text))
}

func (s *system) emitText(t *testing.T, source, text string) {
	t.Helper()
	switch source {
	case "stream":
		s.do(t, "XADD", source, "*", "payload", text)
	case "channel":
		s.do(t, "PUBLISH", source, text)
	default:
		s.do(t, "LPUSH", source, text)
	}
}

// wantPurged warms a tenant's paths, acts, and checks that just the wanted ones go on both nodes.
func (s *system) wantPurged(t *testing.T, tenant string, want []string, act func()) {
	t.Helper()
	nodes := []*rig.Node{s.a, s.b}
	for _, path := range tenantPaths {
		for _, node := range nodes {
			node.WarmMemory(t, "/"+tenant+"/"+path)
		}
	}
	version := s.backend.Version.Add(1)
	act()
	for _, node := range nodes {
		for _, path := range want {
			node.AwaitVersion(t, version, "/"+tenant+"/"+path)
		}
		for _, path := range tenantPaths {
			if !slices.Contains(want, path) {
				node.Get(t, "/"+tenant+"/"+path).WantVersion(t, version-1)
			}
		}
	}
}

func TestEvents(t *testing.T) {
	t.Parallel()
	onFleets(t, eventSite, func(t *testing.T, s *system) {
		for _, source := range []string{"stream", "list", "channel"} {
			t.Run(source, func(t *testing.T) {
				s.eventsBindParams(t, source)
				s.malformedEventsAreSkipped(t, source)
			})
		}
		s.run(t, "type at another path", (*system).eventTypeAtAnotherPath)
		s.run(t, "a slow fill does not outlive an event", (*system).eventVoidsASlowFill)
		s.run(t, "a burst is drained and acknowledged", (*system).eventBurstIsDrained)
		s.run(t, "the purge is published", (*system).eventPurgeIsPublished)
	})
}

func (s *system) eventsBindParams(t *testing.T, source string) {
	allItems := tenantPaths[:3]
	for i, c := range []struct {
		name     string
		event    event
		want     []string
		jsonOnly bool // A stream entry's fields are flat.
	}{
		{name: "exact", event: event{"type": "Changed", "id": 2}, want: []string{"items/2"}},
		{name: "normalised", event: event{"type": "Changed", "id": "002"}, want: []string{"items/2"}},
		{name: "literal", event: event{"type": "First"}, want: []string{"items/1"}},
		{name: "missing value", event: event{"type": "Changed"}, want: allItems},
		{name: "empty value", event: event{"type": "Changed", "id": ""}, want: allItems},
		{name: "no integer", event: event{"type": "Changed", "id": "two"}, want: allItems},
		{name: "two routes", event: event{"type": "Everything"}, want: tenantPaths},
		{
			name:     "array",
			event:    event{"type": "Changed", "id": []int{1, 3}},
			want:     []string{"items/1", "items/3"},
			jsonOnly: true,
		},
		{
			name:     "array past the cap",
			event:    event{"type": "Changed", "id": numbers(4, 20000)},
			want:     allItems,
			jsonOnly: true,
		},
		{name: "object", event: event{"type": "Changed", "id": event{"a": 1}}, want: allItems, jsonOnly: true},
		{
			name:     "nested",
			event:    event{"type": "Nested", "data": event{"id": 3}},
			want:     []string{"items/3"},
			jsonOnly: true,
		},
	} {
		if c.jsonOnly && source == "stream" {
			continue
		}
		t.Run(c.name, func(t *testing.T) {
			tenant := fmt.Sprint(source, i)
			e := maps.Clone(c.event)
			e["tenant"] = tenant
			s.wantPurged(t, tenant, c.want, func() { s.emit(t, source, e) })
		})
	}
}

func numbers(from, to int) []int {
	var all []int
	for n := from; n <= to; n++ {
		all = append(all, n)
	}
	return all
}

func (s *system) malformedEventsAreSkipped(t *testing.T, source string) {
	t.Run("malformed", func(t *testing.T) {
		tenant := source + "-bad"
		s.wantPurged(t, tenant, []string{"total"}, func() {
			for _, text := range []string{
				"", "not json", "\xff\x00", "[]", "null", `"Changed"`, "{}", `{"type":{}}`,
				`{"type":"Changed","tenant":"` + tenant + `"`, strings.Repeat("[", 100000),
			} {
				s.emitText(t, source, text)
			}
			s.emit(t, source, event{"type": "Unheard", "tenant": tenant})
			s.emit(t, source, event{"type": "changed", "tenant": tenant})
			s.emit(t, source, event{"type": "Recounted", "tenant": tenant})
			s.emit(t, source, event{"type": "Recounted", "tenant": tenant})
		})
		s.awaitDrained(t)
	})
}

func (s *system) eventTypeAtAnotherPath(t *testing.T) {
	s.wantPurged(t, "typed", []string{"items/2"}, func() {
		s.emit(t, "typed", event{"type": "Everything", "meta": event{"kind": "Changed"}, "tenant": "typed", "id": 2})
	})
}

func (s *system) eventVoidsASlowFill(t *testing.T) {
	for tenant, e := range map[string]event{"slow-exact": {"id": 1}, "slow-wide": {}} {
		path := "/" + tenant + "/items/1"
		hold := s.backend.Hold("GET " + path)
		slow := s.a.Begin(http.MethodGet, path, nil)
		hold.AwaitReached(t)
		version := s.backend.Version.Add(1)
		e["type"] = "Changed"
		e["tenant"] = tenant
		s.emit(t, "stream", e)
		s.awaitDrained(t)
		hold.Release()
		slow.Reply(t).Want(t, "!stored")
		s.a.Get(t, path).WantVersion(t, version)
		s.b.Get(t, path).WantVersion(t, version)
	}
}

func (s *system) eventBurstIsDrained(t *testing.T) {
	s.wantPurged(t, "burst", []string{"items/1", "items/3"}, func() {
		_, err := s.redis.Pipelined(t.Context(), func(pipe redis.Pipeliner) error {
			for _, id := range slices.Concat(numbers(10, 300), []int{0}, numbers(301, 600)) {
				values := event{"type": "Changed", "tenant": "burst", "id": max(id, 1)}
				pipe.XAdd(t.Context(), &redis.XAddArgs{Stream: "stream", Values: values})
				pipe.LPush(t.Context(), "list", fmt.Sprintf(`{"type":"Changed","tenant":"burst","id":%d}`, max(id, 3)))
			}
			return nil
		})
		rig.Must(t, err)
		s.awaitDrained(t)
	})
}

// followPurges returns a function that waits for the next published purge of a key.
func (s *system) followPurges(t *testing.T) func(key string) gjson.Result {
	t.Helper()
	purges := s.redis.Subscribe(t.Context(), "cache:purges")
	t.Cleanup(func() { purges.Close() })
	_, err := purges.Receive(t.Context())
	rig.Must(t, err)
	return func(key string) gjson.Result {
		for {
			received, err := purges.ReceiveTimeout(t.Context(), rig.Patience)
			rig.Must(t, err)
			if purge := gjson.Parse(received.(*redis.Message).Payload); purge.Get(`keys.#(=="` + key + `")`).Exists() {
				return purge
			}
		}
	}
}

func (s *system) eventPurgeIsPublished(t *testing.T) {
	next := s.followPurges(t)
	s.emit(t, "stream", event{"type": "Changed", "tenant": "told", "id": 7})
	purge := next("item.told.7")
	if purge.Get("v").Int() != 1 || purge.Get("soft").Bool() || !strings.Contains(purge.Get("cause").Str, "Changed") {
		t.Errorf("published %s", purge.Raw)
	}
}

// awaitDrained waits until the stream is acknowledged and the list is empty.
func (s *system) awaitDrained(t *testing.T) {
	t.Helper()
	s.awaitAcknowledged(t, "stream")
	rig.Eventually(t, "the list is empty", func() bool { return s.redis.LLen(t.Context(), "list").Val() == 0 })
}

// awaitAcknowledged waits until the stream's one group has acknowledged every entry, and made up for every gap.
func (s *system) awaitAcknowledged(t *testing.T, name string) {
	t.Helper()
	rig.Eventually(t, "every event is acknowledged", func() bool {
		groups := s.redis.XInfoGroups(t.Context(), name).Val()
		stream, err := s.redis.XInfoStream(t.Context(), name).Result()
		if err != nil || len(groups) != 1 {
			return false
		}
		if groups[0].Pending > 0 || groups[0].LastDeliveredID != stream.LastGeneratedID {
			return false
		}
		consumers := s.redis.XInfoConsumers(t.Context(), name, groups[0].Name).Val()
		marksGap := func(c redis.XInfoConsumer) bool { return strings.HasPrefix(c.Name, "gap:") }
		return !slices.ContainsFunc(consumers, marksGap)
	})
}

func TestPurgeAgainRepeatsEventsAndWrites(t *testing.T) {
	t.Parallel()
	s := startOne(t, rig.Site{Options: "events stream stream", Directive: `
		route /items/:id {
			ttl 1h
			key item:{id}
			purge_again 200ms
			purge_on event Changed id={event.id}
			purge_on POST /items/:id/touch
		}`})
	next := s.followPurges(t)
	for key, act := range map[string]func(){
		"item:by-event": func() { s.emit(t, "stream", event{"type": "Changed", "id": "by-event"}) },
		"item:by-write": func() { s.a.Send(t, http.MethodPost, "/items/by-write/touch", nil) },
	} {
		act()
		causes := []string{next(key).Get("cause").Str, next(key).Get("cause").Str}
		if !slices.Contains(causes, "purge_again") {
			t.Errorf("%s was purged for %q", key, causes)
		}
	}
}
