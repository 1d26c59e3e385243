// Package jwt verifies the JSON Web Token of a request, so that placeholders can read its claims.
package jwt

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
)

const defaultHeader = "Authorization"

// Config is a directive's jwt block. Each text but Header and Cookie may hold {env.X}.
type Config struct {
	// The URL of the issuer's JSON Web Key Set.
	JWKS string `json:"jwks,omitempty"`
	// Or else PEM files with public keys or certificates.
	Keys []string `json:"keys,omitempty"`
	// Or else HMAC secrets: of 32 bytes or more for HS256, 48 for HS384 and 64 for HS512.
	Secrets []string `json:"secrets,omitempty"`
	// What a token's iss must be. Default: anything.
	Issuer string `json:"issuer,omitempty"`
	// What a token's aud must be or hold. Default: anything.
	Audience string `json:"audience,omitempty"`
	// The request header that holds the token. Default: Authorization.
	Header string `json:"header,omitempty"`
	// Or else the cookie that does.
	Cookie string `json:"cookie,omitempty"`

	At conf.Places `json:"-"`
}

// Parse reads the block.
func Parse(block conf.Line) (c *Config, err error) {
	c = new(Config)
	c.At, err = block.Parse(conf.Options{
		"jwks":     conf.Text("URL", &c.JWKS).Secret(),
		"key":      conf.List("FILE...", &c.Keys),
		"secret":   conf.List("SECRET...", &c.Secrets).Secret(),
		"issuer":   conf.Text("ISSUER", &c.Issuer),
		"audience": conf.Text("AUDIENCE", &c.Audience),
		"from":     {Usage: "header NAME, or from cookie NAME", Min: 2, Max: 2, Set: c.setFrom},
	})
	return c, err
}

func (c *Config) setFrom(line conf.Line) error {
	switch strings.ToLower(line.Args[0]) {
	case "header":
		c.Header = line.Args[1]
	case "cookie":
		c.Cookie = line.Args[1]
	default:
		return fmt.Errorf("%q is unknown: write from header NAME, or from cookie NAME", line.Args[0])
	}
	return nil
}

// Compile checks all that does not need the environment. Open does the rest.
func (c *Config) Compile() (*Verifier, error) {
	if err := cmp.Or(c.checkKeySource(), c.checkFrom(), c.checkPlaceholders(), c.checkKeyFiles()); err != nil {
		return nil, err
	}
	for _, secret := range c.Secrets {
		if _, err := secretKeys(secret); err != nil && !conf.UsesEnvironment(secret) {
			return nil, c.At.WrapArg("secret", secret, fmt.Errorf("jwt secret: %w", err))
		}
	}
	if c.JWKS != "" && !conf.UsesEnvironment(c.JWKS) {
		if _, err := keySetURL(c.JWKS); err != nil {
			return nil, c.At.Errorf("jwks", "jwt jwks: %w", err)
		}
	}
	v := &Verifier{Config: *c}
	if c.Cookie == "" {
		v.Header = http.CanonicalHeaderKey(cmp.Or(c.Header, defaultHeader))
	}
	return v, nil
}

func (c *Config) checkKeySource() error {
	var words []string
	if c.JWKS != "" {
		words = append(words, "jwks")
	}
	if len(c.Keys) > 0 {
		words = append(words, "key")
	}
	if len(c.Secrets) > 0 {
		words = append(words, "secret")
	}
	switch len(words) {
	case 0:
		return c.At.Errorf("", "jwt has no key: add jwks URL, key FILE or secret {env.JWT_SECRET}")
	case 1:
		return nil
	}
	return c.At.Errorf(words[1], "jwt has both %s and %s: keep one", words[0], words[1])
}

func (c *Config) checkFrom() error {
	name := cmp.Or(c.Header, c.Cookie, defaultHeader)
	switch {
	case c.Header != "" && c.Cookie != "":
		return c.At.Errorf("from", "jwt reads a header or a cookie, not both: keep one")
	case !httpguts.ValidHeaderFieldName(name) || strings.Contains(name, "*"):
		return c.At.Errorf("from",
			"jwt from: %q is not the name of a header or cookie: write one such as X-Token", name)
	case strings.EqualFold(c.Header, "Cookie"):
		return c.At.Errorf("from", "jwt from: the Cookie header holds many cookies: write from cookie NAME")
	}
	return nil
}

// checkPlaceholders keeps a text such as {file./run/secret} from being taken for the secret itself.
func (c *Config) checkPlaceholders() error {
	settings := []struct {
		word  string
		texts []string
	}{{"secret", c.Secrets}, {"key", c.Keys}, {"issuer", []string{c.Issuer}}, {"audience", []string{c.Audience}}}
	for _, setting := range settings {
		if i := slices.IndexFunc(setting.texts, conf.UsesAnotherPlaceholder); i >= 0 {
			refusal := fmt.Errorf("jwt %s: of placeholders, only {env.X} works here", setting.word)
			return c.At.WrapArg(setting.word, setting.texts[i], refusal)
		}
	}
	return nil
}

// checkKeyFiles passes over a file that cannot be read, since the config may run elsewhere.
func (c *Config) checkKeyFiles() error {
	for _, path := range c.Keys {
		if _, err := fileKeys(path); errors.Is(err, errNoPublicKey) {
			return c.At.WrapArg("key", path, fmt.Errorf("jwt key %s: %w", path, err))
		}
	}
	return nil
}

// keySetURL quotes nothing in its error, since a URL may hold a password.
func keySetURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || strings.ContainsAny(text, "{}") {
		return nil, errors.New("this is not a fixed http:// or https:// URL: " +
			"write one such as https://id.example.com/.well-known/jwks.json")
	}
	return u, nil
}
