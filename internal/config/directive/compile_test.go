package directive_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
)

func parse(t *testing.T, configJSON string) (config directive.Config) {
	t.Helper()
	if err := json.Unmarshal([]byte(configJSON), &config); err != nil {
		t.Fatal(err)
	}
	return config
}

func compile(t *testing.T, configJSON string) *directive.Directive {
	t.Helper()
	d, err := directive.Compile(parse(t, configJSON), false, conf.Unexpanded)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestADirectiveWithoutRoutesHasOneForEachURL(t *testing.T) {
	d := compile(t, `{}`)
	if len(d.Routes) != 1 || d.Routes[0].Config.Path != "/*" || len(d.Targets) != 1 {
		t.Errorf("got %d routes and %d targets", len(d.Routes), len(d.Targets))
	}
}

func TestADirectiveGathersWhatItsRoutesAndGatesSay(t *testing.T) {
	d := compile(t, `{
		"defaults": {"credentials": ["X-Org"], "max_body": 1000},
		"purge_on": [{"methods": ["ANY"]}],
		"gates": [{"name": "member", "paths": ["/private/*"], "check": "/me", "credentials": ["X-Member"]}],
		"routes": [
			{"code": "inbox", "path": "/private/inbox", "credentials": ["x-org", "X-Box"], "max_body": 5000},
			{"code": "news", "path": "/news", "off": ["purge_on"]}
		]
	}`)
	if want := []string{"x-box", "x-member", "x-org"}; !slices.Equal(d.Credentials.Headers, want) {
		t.Errorf("the credentials are %q, want %q", d.Credentials.Headers, want)
	}
	if d.MaxBody != 5000 {
		t.Errorf("the largest body is %d, want 5000", d.MaxBody)
	}
	inbox, news := d.Routes[0], d.Routes[1]
	if len(d.GatesOf(inbox.Route)) != 1 || d.GatesOf(news.Route) != nil {
		t.Error("the gate must guard the inbox alone")
	}
	if d.Rules.ClassOf(&inbox.Target) == nil || d.Rules.ClassOf(&d.Gates[0].Target) == nil {
		t.Error("the inbox and the gate must take the fall-back")
	}
	if d.Rules.ClassOf(&news.Target) != nil {
		t.Error("a route with purge_on off takes the fall-back")
	}
}

func TestCompileRefusesMistakes(t *testing.T) {
	for want, configJSON := range map[string]string{
		`code "a" is taken`:     `{"routes": [{"path": "/a"}, {"path": "/b", "code": "a"}]}`,
		`paths "raw"`:           `{"paths": "raw"}`,
		"session needs Redis":   `{"session": {}}`,
		"enqueue needs Redis":   `{"enqueue": [{}]}`,
		"anyone could purge":    `{"purge_requests": {}}`,
		"any needs a path":      `{"harmless": [{"methods": ["ANY"]}]}`,
		"start with a slash":    `{"purge_on": [{"methods": ["GET"]}]}`,
		"no route or gate has":  `{"purge_on": [{"methods": ["PUT"], "path": "/a", "bind": {"id": "1"}}]}`,
		"browser_cache private": `{"gates": [{"name": "g", "check": "/me"}], "defaults": {"browser_cache": "public"}}`,
	} {
		_, err := directive.Compile(parse(t, configJSON), false, conf.Unexpanded)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", configJSON, err, want)
		}
	}
}

func TestATableNeedsADatabase(t *testing.T) {
	for _, configJSON := range []string{
		`{"purge_on": [{"tables": ["*"]}]}`,
		`{"routes": [{"path": "/a", "purge_on": [{"tables": ["a"]}]}]}`,
		`{"gates": [{"name": "g", "purge_on": [{"tables": ["a"]}]}]}`,
		`{"harmless": [{"tables": ["a"]}]}`,
	} {
		config := parse(t, configJSON)
		if directive.CheckPostgres(config, false) == nil || directive.CheckPostgres(config, true) != nil {
			t.Errorf("%s must be refused without a database, and only then", configJSON)
		}
	}
}
