package caddyfile

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"flag"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddyrediscache/caddy-redis-cache"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

var rewriteGolden = flag.Bool("rewrite-golden", false, "write testdata/*.json anew")

func adapt(caddyfile string) ([]byte, error) {
	options := map[string]any{"filename": "Caddyfile"}
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(caddyfile), options)
	return config, err
}

func mustAdapt(t *testing.T, caddyfile string) []byte {
	t.Helper()
	config, err := adapt(caddyfile)
	if err != nil {
		t.Fatalf("%v\n%s", err, caddyfile)
	}
	return config
}

// validate provisions a JSON config as "caddy validate" does. It neither listens nor dials.
func validate(data []byte) error {
	var config caddy.Config
	if err := caddy.StrictUnmarshalJSON(data, &config); err != nil {
		return err
	}
	errorsOnly := &caddy.CustomLog{BaseLog: caddy.BaseLog{Level: "ERROR"}}
	config.Logging = &caddy.Logging{Logs: map[string]*caddy.CustomLog{"default": errorsOnly}}
	return caddy.Validate(&config)
}

// site puts lines, with " ; " between them, into the global option and the directive.
func site(options, directive string) string {
	lines := "{ ; redis_cache { ; " + options + " ; } ; } ; :8080 { ; redis_cache { ; " + directive + " ; } ; }"
	return strings.ReplaceAll(lines, " ; ", "\n")
}

func readFile(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func setCertificate(t *testing.T) {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	cert, err := x509.CreateCertificate(rand.Reader, new(x509.Certificate), new(x509.Certificate), key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	der, _ := x509.MarshalPKCS8PrivateKey(key)
	public, _ := x509.MarshalPKIXPublicKey(key.Public())
	for variable, block := range map[string]*pem.Block{
		"TEST_CERT":       {Type: "CERTIFICATE", Bytes: cert},
		"TEST_KEY":        {Type: "PRIVATE KEY", Bytes: der},
		"TEST_PUBLIC_KEY": {Type: "PUBLIC KEY", Bytes: public},
	} {
		t.Setenv(variable, filepath.Join(t.TempDir(), variable))
		if err := os.WriteFile(os.Getenv(variable), pem.EncodeToMemory(block), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

func goldenCaddyfiles(t *testing.T) []string {
	t.Helper()
	names, _ := filepath.Glob("testdata/*.caddyfile")
	if names == nil {
		t.Fatal("there are no Caddyfiles in testdata")
	}
	return names
}

func TestCaddyfilesAdaptToJSONThatLoads(t *testing.T) {
	for _, name := range goldenCaddyfiles(t) {
		t.Run(filepath.Base(name), func(t *testing.T) {
			// The environment is set only afterwards: a Caddyfile may be adapted on another machine.
			var got bytes.Buffer
			if err := json.Indent(&got, append(mustAdapt(t, readFile(t, name)), '\n'), "", "\t"); err != nil {
				t.Fatal(err)
			}
			golden := strings.TrimSuffix(name, "caddyfile") + "json"
			if *rewriteGolden {
				if err := os.WriteFile(golden, got.Bytes(), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if got.String() != readFile(t, golden) {
				t.Errorf("the JSON differs from %s; see how with -rewrite-golden and git diff", golden)
			}
			t.Setenv("TEST_SECRET", "secret")
			t.Setenv("TEST_DATABASE", "postgres://cache@127.0.0.1:1/shop")
			t.Setenv("TEST_AUTH", "http://127.0.0.1:8083")
			setCertificate(t)
			if err := validate(got.Bytes()); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestCaddyfileLayoutDoesNotMatter(t *testing.T) {
	for _, name := range append(goldenCaddyfiles(t), filepath.Join(rig.Root(), "Caddyfile.example")) {
		text := readFile(t, name)
		for layout, other := range map[string]string{
			"CRLF and a byte order mark": "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n"),
			"tabs between words":         strings.ReplaceAll(text, " ", "\t"),
			"spaces to indent":           strings.ReplaceAll(text, "\t", "  "),
			"comments and empty lines":   strings.ReplaceAll(text, "\n", " # ttl 1s {\n\n"),
		} {
			if !bytes.Equal(mustAdapt(t, other), mustAdapt(t, text)) {
				t.Errorf("%s with %s means something else", name, layout)
			}
		}
	}
}

func TestCaddyfileSpellings(t *testing.T) {
	for usual, others := range map[string][]string{
		"ttl 90m":                     {"TTL 1.5H", `"ttl" "1h30m"`},
		"ttl origin ; debug off":      {"Ttl Origin ; DEBUG OFF"},
		"scope shared ; encode gzip":  {"scope Shared ; encode GZIP"},
		"status 404 ttl=30s":          {"status TTL=30S 404"},
		"ignore query a b":            {"ignore QUERY a ; ignore query b"},
		"max_body 1KiB":               {"max_body 1024", `max_body "1 kib"`},
		"peak Mon-Fri 06:00-09:00 1m": {"peak Mon-Fri 06:00 - 09:00 1m"},
		"route GET POST /a":           {"route GET|POST /a", "ROUTE get, post /a", "route GET POST /a { ; }"},

		"route /a { ; key a:{query.b}:{header.C}:{cookie.d} ; }": {
			"route /a { ; key a:{http.request.uri.query.b}:{http.request.header.C}:{http.request.cookie.d} ; }",
		},
		"route /:a { ; param a as=int ; purge_on event E ; }": {"route /:a { ; PARAM a AS=INT ; Purge_On EVENT E ; }"},
		"route /a { ; match method GET ; }":                   {"route /a { ; match { ; method GET ; } ; }"},
	} {
		for _, other := range others {
			got := mustAdapt(t, site("", other))
			want := mustAdapt(t, site("", usual))
			if !bytes.Equal(got, want) {
				t.Errorf("%s\n\tgot  %s\n\twant %s", other, got, want)
			}
		}
	}
	if err := validate(mustAdapt(t, site("", "timezone europe/berlin ; peak SAT, sunday 6:00-9:00 1m"))); err != nil {
		t.Error(err)
	}
}

func TestEnvironmentIsReadWhenTheConfigRuns(t *testing.T) {
	for _, c := range []struct{ options, directive, value string }{
		{"url {env.TEST_VALUE}", "", "redis://127.0.0.1:6379"},
		{"url redis://:{env.TEST_VALUE}@127.0.0.1:6379", "", "password"},
		{"cluster redis://127.0.0.1:{env.TEST_VALUE}", "", "7000"},
		{"prefix {env.TEST_VALUE}:", "", "staging"},
		{someRedis + " ; events stream {env.TEST_VALUE} ; events stream {env.TEST_OTHER}", "", "orders"},
		{someRedis, "session { ; secret old {env.TEST_VALUE} ; }", "new"},
		{someRedis, "enqueue {env.TEST_VALUE} POST /a kind=a", "jobs"},
		{"", "gate g { ; check {env.TEST_VALUE} ; }", "/internal/me"},
		{"", "gate g /:id { ; check http://127.0.0.1:{env.TEST_VALUE}/{id} ; }", "8083"},
		{"", "route /a { ; key a:{env.TEST_VALUE} ; }", "eu"},
		{"", "route /a { ; prefetch { ; request {env.TEST_VALUE}/a ; every 1m ; } ; }", "http://127.0.0.1:8080"},
	} {
		t.Setenv("TEST_OTHER", "other")
		t.Setenv("TEST_VALUE", "")
		config := mustAdapt(t, site(c.options, c.directive))
		if err := validate(config); err == nil || !strings.Contains(err.Error(), "set TEST_VALUE") {
			t.Errorf("%s%s without the variable: got error %v", c.options, c.directive, err)
		}
		t.Setenv("TEST_VALUE", c.value)
		if err := validate(config); err != nil {
			t.Errorf("%s%s: %v", c.options, c.directive, err)
		}
		if !bytes.Equal(mustAdapt(t, site(c.options, c.directive)), config) {
			t.Errorf("%s%s: the JSON holds the variable's value", c.options, c.directive)
		}
	}
}

func FuzzDirective(f *testing.F) {
	f.Add("ttl 1m ; peak Mon 1:00-2:00 1s ; status 404 ttl=1s ; verify 1% ignore a")
	f.Add("route POST /:a/*b { ; param c {body.c} default=1 as=int ; when c=1 ; " +
		"key k:{a}[{c}] ; purge_on PUT /:a c=* ; }")
	f.Fuzz(func(t *testing.T, lines string) {
		// These read files and the environment.
		if strings.Contains(lines, "import") || strings.Contains(lines, "{$") {
			return
		}
		if config, err := adapt(site("", lines)); err == nil && !json.Valid(config) {
			t.Fatalf("%q gives %s", lines, config)
		}
	})
}
