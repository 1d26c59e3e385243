package node

import (
	"slices"
	"strconv"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

type rowWithID int

func (r rowWithID) Value(string) keys.Value {
	return keys.Value{State: keys.Present, Text: strconv.Itoa(int(r))}
}

func TestALargeBatchWidensToTheRoute(t *testing.T) {
	rule := invalidate.Rule{Tables: []string{"products"}, Bind: map[string]string{"id": "{row.id}"}}
	products := route.Config{Code: "products", Path: "/products/:id", PurgeOn: []invalidate.Rule{rule}}
	d, err := directive.Compile(directive.Config{Routes: []route.Config{products}}, false, conf.Unexpanded)
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		rows, ids int
		wide      bool
	}{
		{maxBatchNames, maxBatchNames, false},
		{maxBatchRows, 50, false},
		{3 * maxBatchNames, 3 * maxBatchNames, true},
		{maxBatchRows + 1, 50, true},
	} {
		b := newBatch(&Node{Directives: []*directive.Directive{d}})
		for i := range c.rows {
			b.Add(&postgres.Change{
				Table:     catalog.Name{Schema: "public", Name: "products"},
				Operation: postgres.Insert,
				Rows:      []postgres.Row{rowWithID(i % c.ids)},
			})
		}
		purge := b.plan.Whole("", false)
		purge.Tidy()
		wantKeys := c.ids
		if c.wide {
			wantKeys = 0
		}
		if len(purge.Keys) != wantKeys || c.wide && !slices.Contains(purge.Routes(), "products") {
			t.Errorf("%+v purges %d keys and the routes %q", c, len(purge.Keys), purge.Routes())
		}
	}
}
