package cli

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/admin"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/explain"
)

func statusCommand(o *options) *cobra.Command {
	return o.online(&cobra.Command{
		Use:   "status",
		Short: "Shows the store's state, and each route's hits and time between changes",
		Long: `Shows the state of the store, and for each route its TTL, its requests on this
node and the measured time between changes of its responses.

The exit code is 1 while the cache is out of use because Redis is away.`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var s admin.Status
			if err := o.call("status", nil, &s); err != nil {
				return err
			}
			if err := o.print(cmd, s, storeTable(&s)+"\n"+routeTable(s.Routes)); err != nil || s.State == "ok" {
				return err
			}
			return fmt.Errorf("the store is %s: requests go to the backend", s.State)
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
		{"owed", count(s.OwedPurges, "purge") + ", " + count(s.OwedJobs, "job")},
		{"events", cmp.Or(strings.Join(s.Events, ", "), "-")},
	})
}

func routeTable(routes []admin.RouteStatus) string {
	rows := [][]string{{"ROUTE", "HIT", "MISS", "STALE", "BYPASS", "TTL", "CHANGES EVERY", "ADVICE"}}
	for _, r := range routes {
		row, between := []string{r.Code}, "-"
		for _, result := range []string{"hit", "miss", "stale", "bypass"} {
			row = append(row, fmt.Sprint(r.Requests[result]))
		}
		if r.Changes > 0 {
			between = fmt.Sprintf("%s (%d seen)", explain.Duration(admin.Rounded(time.Duration(r.SecondsBetweenChanges*float64(time.Second)))), r.Changes)
		}
		rows = append(rows, append(row, r.TTL, between, r.Advice))
	}
	return table(rows)
}

func inspectCommand(o *options) *cobra.Command {
	return o.online(&cobra.Command{
		Use:   "inspect KEY",
		Short: "Lists the responses stored at a key",
		Long: `Lists the variants stored at a key, which is named without the prefix.
` + "`why URL`" + ` tells a request's key.

The exit code is 1 if the key holds nothing.`,
		Example: "  caddy redis-cache inspect product:1",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var entry admin.Entry
			if err := o.call("entry?key="+url.QueryEscape(args[0]), nil, &entry); err != nil {
				return err
			}
			rows := [][]string{{"STATUS", "AGE", "SIZE", "TYPE", "ETAG", "ENCODINGS", "VARY", "GROUPS"}}
			for _, v := range entry.Variants {
				rows = append(rows, []string{
					fmt.Sprint(v.Status), explain.Duration(time.Duration(v.AgeSeconds) * time.Second), humanize.IBytes(uint64(v.Bytes)),
					cmp.Or(v.ContentType, "-"), v.ETag, list(v.Encodings), list(v.Vary), list(v.Groups),
				})
			}
			heading := fmt.Sprintf("%s: %s, %s in progress\n\n", entry.Key, count(len(entry.Variants), "variant"), count(entry.Fills, "fill"))
			return o.print(cmd, entry, heading+table(rows))
		},
	})
}

func list(texts []string) string { return cmp.Or(strings.Join(texts, ","), "-") }
