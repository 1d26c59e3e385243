package postgres

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func settingsOf(text string) (Settings, error) {
	var config *Config
	line := conf.Read(caddyfile.NewTestDispenser("redis_cache {\n" + text + "\n}"))
	if _, err := line.Parse(conf.Options{"postgres": Option(&config)}); err != nil {
		return Settings{}, err
	}
	return config.Settings(conf.Unexpanded)
}

func TestSettings(t *testing.T) {
	plain, err := settingsOf("postgres postgres://cache@127.0.0.1/shop?pool_max_conns=4")
	rig.Must(t, err)
	rig.WantEqual(t, "publication", plain.Publication, "redis_cache")
	rig.WantEqual(t, "max_lag", plain.MaxLag, 2*time.Second)

	slower, err := settingsOf("postgres postgres://cache@127.0.0.1/shop?pool_max_conns=4 {\nMAX_LAG 5s\n}")
	rig.Must(t, err)
	rig.WantEqual(t, "max_lag", slower.MaxLag, 5*time.Second)
	rig.WantEqual(t, "the fingerprint under another max_lag", slower.Fingerprint(), plain.Fingerprint())

	other, err := settingsOf("postgres {env.DATABASE_URL} {\npublication Shop\n}")
	rig.Must(t, err)
	rig.WantEqual(t, "publication", other.Publication, "Shop")
}

func TestOptionsOfOtherDriversAreDropped(t *testing.T) {
	const options = "schema=public&serverVersion=16&charset=utf8&connection_limit=5&pool_max_conns=4&replication=1" +
		"&sslaccept=strict&sslmode=require&connect_timeout=7&application_name=shop&options=endpoint%3Dep"
	config, err := parseURL("postgresql://cache@127.0.0.1/shop?" + options)
	rig.Must(t, err)
	rig.WantEqual(t, "what the server is sent", fmt.Sprint(config.RuntimeParams),
		"map[application_name:shop client_encoding:UTF8 options:endpoint=ep]")
	rig.WantEqual(t, "connect_timeout", config.ConnectTimeout, 7*time.Second)
	rig.WantEqual(t, "uses TLS", config.TLSConfig != nil, true)

	_, err = parseURL("postgresql://cache@127.0.0.1/shop?schema=public&ssl=false")
	rig.Must(t, err)
}

func TestRefusalsNameTheLineAndNoPassword(t *testing.T) {
	const url = "postgres://cache:s3cret@127.0.0.1/shop"
	for text, want := range map[string]string{
		"postgres":                    "lacks an argument",
		"postgres " + url + " " + url: "too many arguments",
		"postgres mysql://cache:s3cret@127.0.0.1/shop":                           "the URL cannot be read",
		"postgres postgres://cache:s3cret@127.0.0.1:port":                        "the URL cannot be read",
		"postgres postgres://cache:12/s3cret@127.0.0.1/a":                        "percent-encoded",
		"postgres postgres://cache:s3cret%zz@127.0.0.1/a":                        "percent-encoded",
		"postgres " + url + "?sslmode=verify-full&sslrootcert=/absent":           "file",
		"postgres " + url + "?ssl=require":                                       "add sslmode",
		"postgres " + url + " {\nmax_lag 0\n}":                                   "too short",
		"postgres " + url + " {\nmax_lag 2ms\n}":                                 "10ms or more",
		"postgres " + url + " {\nslot mine\n}":                                   "max_lag, publication",
		"postgres " + url + " {\npublication " + strings.Repeat("x", 64) + "\n}": "63 bytes",
	} {
		_, err := settingsOf(text)
		if err == nil {
			t.Errorf("%s was accepted", text)
			continue
		}
		rig.WantText(t, err.Error(), want, "Testfile:")
		rig.WantEqual(t, "the password is in "+err.Error(), strings.Contains(err.Error(), "s3cret"), false)
	}
}
