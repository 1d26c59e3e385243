package cli

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddyrediscache/caddy-redis-cache/adapters"
)

func adapterCommand() *cobra.Command {
	names := slices.Sorted(maps.Keys(adapters.Files))
	return &cobra.Command{
		Use:   "adapter " + strings.Join(names, "|"),
		Short: "Prints the file that makes a backend say what each response read",
		Long: `Prints an adapter for purge_on reads: one file with no dependency of its own.
Its first lines say how to install it.`,
		Example: `  caddy redis-cache adapter django > cache_reads.py
  caddy redis-cache adapter node > cache-reads.cjs`,
		RunE: func(cmd *cobra.Command, args []string) error {
			name := strings.Join(args, " ")
			file, found := adapters.Files[strings.ToLower(name)]
			if !found {
				return fmt.Errorf("there is no adapter %q: name %s", name, strings.Join(names, " or "))
			}
			_, err := io.WriteString(cmd.OutOrStdout(), file)
			return err
		},
	}
}
