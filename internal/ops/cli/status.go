package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/admin"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/explain"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/internal/verify/advice"
)

func statusCommand(o *options) *cobra.Command {
	return o.online(&cobra.Command{
		Use:   "status",
		Short: "Shows the store's state, and each route's hits, and which line to write next",
		Long: `Shows the state of the store, and for each route its TTL, its requests on this
node and the measured time between changes of its responses. Then it says what
purges each route, what verify and observe have found, and which line would help.

The exit code is 1 while the cache is out of use because Redis is away, and while
the Postgres feed is down.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var s admin.Status
			if err := o.call("status", nil, &s); err != nil {
				return err
			}
			text := storeTable(&s) + feedLines(&s) + readSetLines(s.ReadSets)
			text += "\n" + routeTable(s.Routes) + findings(s.Routes)
			text += unroutedFindings(s.Suggestions) + tokenFindings(s.Tokens)
			if err := o.print(cmd, s, text); err != nil {
				return err
			}
			if s.State != "ok" {
				return fmt.Errorf("the store is %s: requests go to the backend", s.State)
			}
			if s.Feed != nil && s.Feed.IsDown() {
				return errors.New("the Postgres feed is down: routes with table rules go to the backend")
			}
			return nil
		},
	})
}

func storeTable(s *admin.Status) string {
	memory := humanize.IBytes(uint64(s.MemoryBytes)) + " of " + humanize.IBytes(uint64(s.MemoryLimit))
	if s.MemoryLimit == 0 {
		memory = "off"
	} else if !s.MemoryServing {
		memory += ", not serving"
	}
	return table([][]string{
		{"store", s.Store + ", " + s.State},
		{"prefix", cmp.Or(s.Prefix, `""`)},
		{"nodes", fmt.Sprint(s.Nodes)},
		{"memory", memory},
		{"redis", redisMemory(s.RedisMemory)},
		{"owed", count(s.OwedPurges, "purge") + ", " + count(s.OwedJobs, "job")},
		{"events", cmp.Or(strings.Join(s.Events, ", "), "-")},
	})
}

func redisMemory(m *store.RedisMemory) string {
	if m == nil {
		return "-"
	}
	text := humanize.IBytes(uint64(m.Used))
	if m.Limit > 0 {
		text += " of the " + humanize.IBytes(uint64(m.Limit)) + " that the cache may fill"
	}
	switch {
	case m.Full:
		text += ", full: hits go on, but nothing new is stored"
	case m.Freeing:
		text += ", full: old entries are freed for new ones"
	}
	return text
}

func feedLines(s *admin.Status) string {
	if s.Feed == nil {
		return ""
	}
	return "\n" + s.Feed.String()
}

func readSetLines(r *advice.ReadSetsReport) string {
	if r == nil {
		return ""
	}
	text := fmt.Sprintf("\nread sets: %d%% of %d fills read everything\n", 100*r.Everything/max(r.Fills, 1), r.Fills)
	if r.Fills > 0 && r.Everything == r.Fills {
		text += "  the backend sends no read set: install its adapter, and the SQL of postgres check\n"
	}
	if r.Tables != nil {
		text += "  tables that purge most: " + counted(r.Tables) + "\n"
	}
	return text
}

func routeTable(routes []admin.RouteStatus) string {
	rows := [][]string{{"ROUTE", "HIT", "MISS", "STALE", "BYPASS", "TTL", "CHANGES EVERY", "ADVICE"}}
	for _, r := range routes {
		row := []string{r.Code}
		for _, result := range []string{"hit", "miss", "stale", "bypass"} {
			row = append(row, fmt.Sprint(r.Requests[result]))
		}
		row = append(row, r.TTL, changesEvery(&r), r.Advice)
		rows = append(rows, row)
	}
	return table(rows)
}

func changesEvery(r *admin.RouteStatus) string {
	if r.Changes == 0 {
		return "-"
	}
	between := time.Duration(r.SecondsBetweenChanges * float64(time.Second))
	return fmt.Sprintf("%s (%d seen)", explain.Duration(admin.Rounded(between)), r.Changes)
}
