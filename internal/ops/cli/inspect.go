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
			heading := fmt.Sprintf("%s: %s, %s in progress\n\n",
				entry.Key, count(len(entry.Variants), "variant"), count(entry.Fills, "fill"))
			return o.print(cmd, entry, heading+variantTable(&entry)+unlisted(&entry))
		},
	})
}

func variantTable(entry *admin.Entry) string {
	rows := [][]string{{"STATUS", "AGE", "SIZE", "TYPE", "ETAG", "ENCODINGS", "VARY", "GROUPS", "READS"}}
	for _, v := range entry.Variants {
		rows = append(rows, []string{
			fmt.Sprint(v.Status),
			explain.Duration(time.Duration(v.AgeSeconds) * time.Second),
			humanize.IBytes(uint64(v.Bytes)),
			cmp.Or(v.ContentType, "-"),
			v.ETag,
			list(v.Encodings),
			list(v.Vary),
			list(v.Groups),
			list(v.Reads),
		})
	}
	return table(rows)
}

func unlisted(entry *admin.Entry) string {
	if entry.UnlistedUsers == 0 {
		return ""
	}
	return fmt.Sprintf("\nThe variants of %s are not listed.\n", count(entry.UnlistedUsers, "more user"))
}

func list(texts []string) string { return cmp.Or(strings.Join(texts, ","), "-") }
