package cli

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	"github.com/spf13/cobra"
	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/admin"
)

// online gives a subcommand the flag that says which Caddy it talks to.
func (o *options) online(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringVar(&o.address, "address", "",
		"The admin endpoint (by default that of --config, or else Caddy's own default)")
	cmd.PreRunE = func(*cobra.Command, []string) (err error) {
		o.address, err = caddycmd.DetermineAdminAPIAddress(o.address, nil, o.config, o.adapter)
		return err
	}
	return cmd
}

// call makes an admin call, a POST if it has a body, and decodes its answer.
func (o *options) call(name string, body, answer any) error {
	method := http.MethodGet
	payload := new(bytes.Buffer)
	if body != nil {
		method = http.MethodPost
		_ = json.NewEncoder(payload).Encode(body) // it is plain data
	}
	response, err := caddycmd.AdminAPIRequest(o.address, method, admin.Root+name, nil, payload)
	if err != nil {
		return o.describe(err)
	}
	defer response.Body.Close()
	return json.NewDecoder(response.Body).Decode(answer)
}

// describe says why a call failed, in the cache's own words if it has answered.
func (o *options) describe(err error) error {
	_, refusal, answered := strings.Cut(err.Error(), "responded with error: ")
	if !answered {
		return fmt.Errorf("cannot reach Caddy's admin endpoint at %s (name another with --address or --config): %w",
			o.address, err)
	}
	if message := gjson.Get(refusal, "error").Str; message != "" {
		return errors.New(message)
	}
	return fmt.Errorf("the Caddy at %s has no redis_cache module: %s", o.address, strings.TrimSpace(refusal))
}
