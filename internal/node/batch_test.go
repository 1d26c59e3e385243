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

// batchOfRows is a batch of inserts into products, whose route is purged by id.
func batchOfRows(t *testing.T, rows int, idOf func(row int) int) *batch {
	rule := invalidate.Rule{Tables: []string{"products"}, Bind: map[string]string{"id": "{row.id}"}}
	products := route.Config{Code: "products", Path: "/products/:id", PurgeOn: []invalidate.Rule{rule}}
	d, err := directive.Compile(directive.Config{Routes: []route.Config{products}}, false, conf.Unexpanded)
	if err != nil {
		t.Fatal(err)
	}
	b := newBatch(&Node{Directives: []*directive.Directive{d}})
	for i := range rows {
		b.Add(&postgres.Change{
			Table:     catalog.Name{Schema: "public", Name: "products"},
			Operation: postgres.Insert,
			Rows:      []postgres.Row{rowWithID(idOf(i))},
		})
	}
	return b
}

func TestMergedBatchesKeepTheirKeysUntilTheyAreTooMany(t *testing.T) {
	merged := batchOfRows(t, 0, nil)
	for round, wantKeys := range []int{maxBatchNames, 2 * maxBatchNames, 0} {
		other := batchOfRows(t, maxBatchNames, func(row int) int { return round*maxBatchNames + row })
		merged.Merge(other)
		purge := merged.plan.Whole("", false)
		if len(purge.Keys) != wantKeys || wantKeys == 0 && !slices.Contains(purge.Routes(), "products") {
			t.Errorf("%d batches purge %d keys and the routes %q", round+1, len(purge.Keys), purge.Routes())
		}
		if other.size() != maxBatchNames {
			t.Errorf("the other batch is left with %d names", other.size())
		}
	}
}

func TestALargeBatchWidensToTheRoute(t *testing.T) {
	for _, c := range []struct {
		rows, ids int
		wide      bool
	}{
		{maxBatchNames, maxBatchNames, false},
		{maxBatchRows, 50, false},
		{3 * maxBatchNames, 3 * maxBatchNames, true},
		{maxBatchRows + 1, 50, true},
	} {
		b := batchOfRows(t, c.rows, func(row int) int { return row % c.ids })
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
