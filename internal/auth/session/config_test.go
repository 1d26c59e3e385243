package session

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
)

// adapt returns the JSON of a block with one more line.
func adapt(line string) (string, error) {
	config, err := Parse(conf.Read(caddyfile.NewTestDispenser("session {\nsecret s\n" + line + "\n}")))
	if err != nil {
		return "", err
	}
	if _, err := config.Compile(conf.FromEnvironment); err != nil {
		return "", err
	}
	text, err := json.Marshal(config)
	return string(text), err
}

func TestIndexAs(t *testing.T) {
	for line, want := range map[string]string{
		"index i:{session.id}":        `{"secrets":["s"],"index":"i:{session.id}"}`,
		"index i:{session.id} AS=Key": `{"secrets":["s"],"index":"i:{session.id}","index_as":"key"}`,
	} {
		if got, err := adapt(line); got != want {
			t.Errorf("%s gives %s and %v, want %s", line, got, err, want)
		}
	}
	for _, line := range []string{"index i as=name", "index i key", "index i as=", "index i as=key x", "index as=key"} {
		_, err := adapt(line)
		if err == nil || !strings.Contains(err.Error(), "as=key") || !strings.Contains(err.Error(), ":3") {
			t.Errorf("%s gives %v, want a refusal with its line and the cure", line, err)
		}
	}
}

func TestASecretThatIsAPlaceholderIsRefused(t *testing.T) {
	for _, secret := range []string{"{file./run/secret}", "a{vars.s}", "{SECRET}", "{ENV.SECRET}", "{env.}"} {
		_, err := adapt("secret " + secret)
		if err == nil || !strings.Contains(err.Error(), "only {env.X}") || !strings.Contains(err.Error(), ":3") {
			t.Errorf("%s gives %v, want a refusal with its line and the cure", secret, err)
		}
	}
	if _, err := adapt("secret a{b}c"); err != nil {
		t.Errorf("a secret with braces in it gives %v", err)
	}
}
