// Package cli is the command `caddy redis-cache`.
package cli

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
)

// Command is what Caddy registers.
func Command() caddycmd.Command {
	return caddycmd.Command{
		Name:  "redis-cache",
		Usage: "status|inspect|purge|explain|why|postgres|adapter",
		Short: "Inspects, purges and explains the redis_cache",
		Long: `status, inspect and purge talk to a running Caddy through its admin endpoint.
explain and why read a config alone: they need no Caddy, Redis or secret.
postgres check reads a config, and asks the database that it names.
adapter prints a file for the backend.`,
		CobraFunc: func(cmd *cobra.Command) {
			o := new(options)
			flags := cmd.PersistentFlags()
			flags.BoolVar(&o.json, "json", false, "Print JSON")
			flags.StringVarP(&o.config, "config", "c", "",
				"The config file (for explain, why and postgres, by default ./Caddyfile)")
			flags.StringVarP(&o.adapter, "adapter", "a", "", "The config's adapter, if its name does not tell")
			cmd.AddCommand(statusCommand(o), inspectCommand(o), purgeCommand(o), explainCommand(o), whyCommand(o))
			cmd.AddCommand(postgresCommand(o), adapterCommand())
			// Without these, cobra takes a mistyped subcommand for a success.
			cmd.Args = cobra.NoArgs
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		},
	}
}

// options are the flags that subcommands share.
type options struct {
	json                     bool
	config, adapter, address string
}

// print writes a value as JSON, or else as text has it.
func (o *options) print(cmd *cobra.Command, value any, text string) error {
	if !o.json {
		_, err := io.WriteString(cmd.OutOrStdout(), text)
		return err
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

// table aligns rows in columns.
func table(rows [][]string) string {
	var padded, text strings.Builder
	w := tabwriter.NewWriter(&padded, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		fmt.Fprintln(w, strings.Join(row, "\t"))
	}
	_ = w.Flush() // a builder takes it all
	for line := range strings.Lines(padded.String()) {
		text.WriteString(strings.TrimRight(line, " \n") + "\n")
	}
	return text.String()
}

// count spells a number of things.
func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
