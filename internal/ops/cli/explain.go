package cli

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
	"golang.org/x/net/http/httpguts"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/explain"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func (o *options) load() (*offline.Config, error) {
	caddy.BufferedLog() // never flushed: the lines of a server that loads a config are noise here
	configJSON, _, _, err := caddycmd.LoadConfig(o.config, o.adapter)
	if err != nil {
		return nil, err
	}
	if configJSON == nil {
		return nil, errors.New("there is no Caddyfile here: name a config with --config")
	}
	return offline.Load(configJSON)
}

func explainCommand(o *options) *cobra.Command {
	return &cobra.Command{
		Use:   "explain",
		Short: "Prints a config's cache as a Markdown document, with its risks",
		Long: `Prints each route's key, TTL, triggers and worst staleness, then which trigger
purges which keys, then the risks: scope shared with no gate, a rule that always
purges a whole route, a header that the variant lacks, and each mistake that Caddy
warns of as it loads the config.

The exit code is 1 if the config has a mistake. A risk is none.`,
		Example: "  caddy redis-cache explain --config Caddyfile > CACHE.md",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			config, err := o.load()
			if err != nil {
				return err
			}
			document := explain.Config(config)
			return o.print(cmd, document, document.Markdown())
		},
	}
}

func whyCommand(o *options) *cobra.Command {
	var asked request
	cmd := &cobra.Command{
		Use:   "why [-X METHOD] [-H HEADER]... [-d BODY] URL",
		Short: "Says what the cache would do with a request",
		Long: `Takes a request through the config's matchers and rewrites and the handler's own
matching, and sends it nowhere. For a read it prints the route, key and TTL, or
the reason for a bypass; for a write, the rules that fire, what a 200 purges and
what is fenced meanwhile. Auth is taken to pass.

A value that only Redis or the backend knows is shown by its name, as in
SESSION.userId or RESPONSE.id. A request has such a session if it has the
session's cookie; --session gives it a real record.

A token in -H gives its claims. Its signature is checked only if the config
itself holds the secret or names a key file that is here. --claims stands for
a valid token.`,
		Example: `  caddy redis-cache why https://api.example.com/products/1
  caddy redis-cache why -H 'Cookie: a=b' /products/1
  caddy redis-cache why -X PUT -d '{"price":25}' /products/1`,
		Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			verdicts, err := o.why(&asked, args[0])
			if err != nil {
				return err
			}
			var tables []string
			for _, verdict := range verdicts {
				tables = append(tables, table(verdict.Lines()))
			}
			return o.print(cmd, verdicts, strings.Join(tables, "\n"))
		},
	}
	flags := cmd.Flags()
	flags.StringVarP(&asked.method, "request", "X", "", "The method (by default GET, or POST with a body)")
	flags.StringArrayVarP(&asked.headers, "header", "H", nil, "A header, as 'Name: value'; may be repeated")
	flags.StringVarP(&asked.body, "data", "d", "",
		"The body: JSON if it starts with { or [, else a form, unless -H names a Content-Type")
	flags.StringVar(&asked.session, "session", "", "The session's record, as JSON")
	flags.StringVar(&asked.claims, "claims", "", "The claims of a valid token, as JSON")
	return cmd
}

func (o *options) why(asked *request, target string) ([]explain.Verdict, error) {
	r, err := asked.to(target)
	if err != nil {
		return nil, err
	}
	var given offline.Given
	if given.Session, err = objectFlag("session", asked.session, `{"userId":7}`); err != nil {
		return nil, err
	}
	if given.Claims, err = objectFlag("claims", asked.claims, `{"sub":"ann"}`); err != nil {
		return nil, err
	}
	config, err := o.load()
	if err != nil {
		return nil, err
	}
	return explain.Why(config, r, given, time.Now())
}

// objectFlag is nil for a flag that is not given.
func objectFlag(name, text, example string) ([]byte, error) {
	if text == "" {
		return nil, nil
	}
	if !keys.JSONDocument([]byte(text)).IsObject() {
		return nil, fmt.Errorf("--%s is not a JSON object: write one such as '%s'", name, example)
	}
	return []byte(text), nil
}

// request is the flags that why shares with curl.
type request struct {
	method, body, session, claims string
	headers                       []string
}

func (a *request) to(target string) (*http.Request, error) {
	if !strings.HasPrefix(target, "/") && !strings.Contains(target, "://") {
		target = "http://" + target
	}
	method := http.MethodGet
	if a.body != "" {
		method = http.MethodPost
	}
	contentType := "application/x-www-form-urlencoded"
	if start := strings.TrimSpace(a.body); strings.HasPrefix(start, "{") || strings.HasPrefix(start, "[") {
		contentType = "application/json"
	}
	r, err := http.NewRequest(cmp.Or(strings.ToUpper(a.method), method), target, strings.NewReader(a.body))
	if err != nil {
		return nil, err
	}
	for _, line := range a.headers {
		name, value, found := strings.Cut(line, ":")
		if !found || !httpguts.ValidHeaderFieldName(name) {
			return nil, fmt.Errorf("-H %q is not a header: write 'Name: value'", line)
		}
		r.Header.Add(name, strings.TrimSpace(value))
	}
	if a.body != "" && r.Header["Content-Type"] == nil {
		r.Header.Set("Content-Type", contentType)
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	r.Header.Del("Host")
	return r, nil
}
