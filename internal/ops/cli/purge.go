package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/admin"
)

// keysAtOnce keeps a call within the admin API's limits, and lets a long purge show its progress.
const keysAtOnce = 500

func purgeCommand(o *options) *cobra.Command {
	var asked admin.Purge
	cmd := o.online(&cobra.Command{
		Use:   "purge [KEY...]",
		Short: "Purges keys, groups, routes or everything, on every node",
		Long: `Purges entries, and returns once no node serves them any more. A key is named
whole and without the prefix; it is not a pattern. The key - stands for those on
standard input, one on each line.

The exit code is 1 if the purge is not final. If Redis is away, the node keeps
the purge and applies it before it uses the cache again.`,
		Example: `  caddy redis-cache purge product:1 product:2
  caddy redis-cache purge --route products --group shop:7
  caddy redis-cache purge --all --soft
  caddy redis-cache purge - < keys.txt`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if asked.Keys, err = withInput(append(asked.Keys, args...), cmd.InOrStdin()); err != nil {
				return err
			}
			if len(asked.Keys)+len(asked.Groups)+len(asked.Routes) == 0 && !asked.All {
				return errors.New("nothing to purge: name a KEY, or give --group, --route or --all")
			}
			if err := o.purge(asked, cmd.ErrOrStderr()); err != nil {
				return err
			}
			return o.print(cmd, asked, summary(asked))
		},
	})
	flags := cmd.Flags()
	flags.StringArrayVarP(&asked.Keys, "key", "k", nil, "A key; may be repeated")
	flags.StringArrayVarP(&asked.Groups, "group", "g", nil, "A group; may be repeated")
	flags.StringArrayVarP(&asked.Routes, "route", "r", nil, "A route's code; may be repeated")
	flags.BoolVar(&asked.All, "all", false, "Everything under the prefix")
	flags.BoolVar(&asked.Soft, "soft", false, "Keep the entries for stale_if_error")
	return cmd
}

// withInput replaces the key - by the keys of the input. No key holds a space.
func withInput(keys []string, input io.Reader) ([]string, error) {
	i := slices.Index(keys, "-")
	if i < 0 {
		return keys, nil
	}
	text, err := io.ReadAll(input)
	given := strings.Fields(strings.TrimPrefix(string(text), "\uFEFF"))
	return slices.Replace(keys, i, i+1, given...), err
}

// purge sends the wide names with the first keys, and then the other keys in steps.
func (o *options) purge(asked admin.Purge, progress io.Writer) error {
	step := asked
	total := len(asked.Keys)
	for done := 0; done == 0 || done < total; done += keysAtOnce {
		step.Keys = asked.Keys[done:min(done+keysAtOnce, total)]
		slow := time.AfterFunc(time.Second, func() { fmt.Fprintln(progress, "waiting for each node to confirm") })
		err := o.call("purge", step, new(admin.Purge))
		slow.Stop()
		if err != nil && total > keysAtOnce {
			return fmt.Errorf("after %d of %d keys: %w", done, total, err)
		}
		if err != nil {
			return err
		}
		if total > keysAtOnce {
			fmt.Fprintf(progress, "%d of %d keys\n", done+len(step.Keys), total)
		}
		step = admin.Purge{Soft: asked.Soft}
	}
	return nil
}

func summary(p admin.Purge) string {
	var parts []string
	add := func(names []string, noun string) {
		if len(names) > 0 {
			parts = append(parts, count(len(names), noun))
		}
	}
	add(p.Keys, "key")
	add(p.Groups, "group")
	add(p.Routes, "route")
	if p.All {
		parts = []string{"everything"}
	}
	if p.Soft {
		parts = append(parts, "softly")
	}
	return "purged " + strings.Join(parts, ", ") + "\n"
}
