package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres"
	"github.com/caddyrediscache/caddy-redis-cache/internal/events/postgres/catalog"
)

var errFeedCannotWork = errors.New("the feed cannot work until each error above is mended")

func postgresCommand(o *options) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "postgres",
		Short: "Helps to set up the feed from PostgreSQL",
		Args:  cobra.NoArgs,
		RunE:  func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(checkCommand(o))
	return cmd
}

func checkCommand(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "check",
		Short: "Compares the database with a config, and prints the SQL that it lacks",
		Long: `Connects as the config's postgres line says, and checks the version, wal_level,
the role, free slots, the publication, the event trigger, and the tables, columns
and replica identities that the rules need. It changes nothing.

What it prints is a script for psql: each finding is a comment, followed by the
SQL that mends it. Read it, then run it as a superuser.
To remove the event trigger again:

  ` + catalog.RemoveTrigger + `

The exit code is 1 if the feed could not work, or a route would always bypass.`,
		Example: "  caddy redis-cache postgres check --config Caddyfile",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			findings, err := o.checkPostgres(cmd.Context())
			if err != nil {
				return err
			}
			report := checkReport{
				Works:    !slices.ContainsFunc(findings, func(f catalog.Finding) bool { return f.Fatal }),
				Findings: append([]catalog.Finding{}, findings...),
			}
			if err := o.print(cmd, report, report.script()); err != nil || report.Works {
				return err
			}
			return errFeedCannotWork
		},
	}
}

func (o *options) checkPostgres(ctx context.Context) ([]catalog.Finding, error) {
	config, err := o.load()
	if err != nil {
		return nil, err
	}
	database, needs := config.Postgres()
	if database == nil {
		return nil, errors.New("the config names no database: add postgres URL to the global option redis_cache")
	}
	settings, err := database.Settings(conf.FromEnvironment)
	if err != nil {
		return nil, err
	}
	return postgres.Check(ctx, settings, needs)
}

// checkReport is what postgres check prints.
type checkReport struct {
	Works    bool              `json:"works"`
	Findings []catalog.Finding `json:"findings"`
}

// commentLines keeps a line break in a table's name from ending a comment.
var commentLines = strings.NewReplacer("\n", "\n-- ", "\r", "\n-- ")

func (r checkReport) script() string {
	var script strings.Builder
	for _, finding := range r.Findings {
		level := "warning"
		if finding.Fatal {
			level = "error"
		}
		fmt.Fprintf(&script, "-- %s: %s\n", level, commentLines.Replace(finding.Text))
		for _, statement := range finding.SQL {
			fmt.Fprintln(&script, statement)
		}
		script.WriteString("\n")
	}
	if r.Works {
		fmt.Fprintf(&script, "-- The feed can work, with %s.\n", count(len(r.Findings), "warning"))
	}
	return script.String()
}
