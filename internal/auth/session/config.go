// Package session reads the sessions that express-session keeps in Redis
// through connect-redis, and keeps an index to destroy them by.
package session

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	defaultCookie = "connect.sid"
	defaultPrefix = "sess:"
)

// Config is a directive's session block.
type Config struct {
	// The cookie's name. Default: connect.sid.
	Cookie string `json:"cookie,omitempty"`
	// The secrets that may have signed it; {env.X} is allowed.
	Secrets []string `json:"secrets,omitempty"`
	// What precedes a session's id in Redis; {env.X} is allowed. Default: "sess:".
	Prefix *string `json:"prefix,omitempty"`
	// The key, outside the cache's prefix, of a set of session ids.
	Index string `json:"index,omitempty"`
	// How a session is written into the index: "id", the default, or "key", with its prefix. Both are read.
	IndexAs string `json:"index_as,omitempty"`
	// The writes and events that delete the sessions of one index.
	DestroyOn []invalidate.Rule `json:"destroy_on,omitempty"`

	At conf.Places `json:"-"`
}

// Parse reads the block.
func Parse(block conf.Line) (c *Config, err error) {
	c = new(Config)
	c.At, err = block.Parse(conf.Options{
		"cookie":     conf.Text("NAME", &c.Cookie),
		"secret":     conf.List("SECRET...", &c.Secrets).Secret(),
		"prefix":     conf.MaybeEmpty("PREFIX", &c.Prefix),
		"index":      {Usage: "TEMPLATE [as=key]", Min: 1, Max: 2, Set: c.setIndex},
		"destroy_on": invalidate.RuleOption(&c.DestroyOn),
	})
	return c, err
}

func (c *Config) setIndex(line conf.Line) error {
	c.Index = line.Args[0]
	if strings.HasPrefix(strings.ToLower(c.Index), "as=") {
		return errors.New("the template comes first: write index TEMPLATE as=key")
	}
	if len(line.Args) == 1 {
		return nil
	}
	spelling, found := strings.CutPrefix(strings.ToLower(line.Args[1]), "as=")
	if !found || spelling == "" {
		return fmt.Errorf("%q cannot follow the template: write as=key, or nothing", line.Args[1])
	}
	c.IndexAs = spelling
	return nil
}

// Compile checks the config.
func (c *Config) Compile(expand conf.Expander) (_ *Sessions, err error) {
	s := &Sessions{Cookie: cmp.Or(c.Cookie, defaultCookie)}
	if s.Prefix, err = c.prefix(expand); err != nil {
		return nil, c.At.Errorf("prefix", "session prefix: %w", err)
	}
	if strings.ContainsAny(s.Cookie, "{}=; ") {
		return nil, c.At.Errorf("cookie",
			"session cookie %q is not a cookie's name: write one such as connect.sid", s.Cookie)
	}
	if s.secrets, err = c.secrets(expand); err != nil {
		return nil, err
	}
	if err := s.compileIndex(c); err != nil {
		return nil, c.At.Wrap("index", 0, err)
	}
	for i, rule := range c.DestroyOn {
		if err := s.addDestroyRule(rule); err != nil {
			return nil, c.At.Wrap("destroy_on", i, fmt.Errorf("destroy_on: %w", err))
		}
	}
	return s, nil
}

func (c *Config) prefix(expand conf.Expander) (string, error) {
	switch {
	case c.Prefix == nil:
		return defaultPrefix, nil
	case conf.UsesEnvironment(*c.Prefix):
		return expand(*c.Prefix)
	}
	return *c.Prefix, nil
}

func (c *Config) secrets(expand conf.Expander) (secrets [][]byte, _ error) {
	if len(c.Secrets) == 0 {
		return nil, c.At.Errorf("", "session has no secret: add secret {env.SESSION_SECRET}")
	}
	for _, text := range c.Secrets {
		if conf.UsesAnotherPlaceholder(text) {
			refusal := errors.New("session secret: of placeholders, only {env.X} works here")
			return nil, c.At.WrapArg("secret", text, refusal)
		}
		secret, err := expand(text)
		if err != nil {
			return nil, c.At.Errorf("secret", "session secret: %w", err)
		}
		if secret == "" {
			return nil, c.At.Errorf("secret", "session secret: it is empty: write the backend's")
		}
		secrets = append(secrets, []byte(secret))
	}
	return secrets, nil
}

func (s *Sessions) compileIndex(c *Config) (err error) {
	switch {
	case c.IndexAs != "" && c.IndexAs != "id" && c.IndexAs != "key":
		return fmt.Errorf("session index: as=%s is unknown: write as=key or as=id", c.IndexAs)
	case c.Index == "" && c.IndexAs != "":
		return errors.New("session has index_as but no index: add one")
	case c.Index == "":
		return nil
	}
	s.listsKeys = c.IndexAs == "key"
	if s.index, err = keys.ParseTemplate(c.Index, &s.params, keys.FromSession); err != nil {
		return fmt.Errorf("session index: %w", err)
	}
	if strings.Contains(c.Index, "[") {
		return fmt.Errorf("session index %q has an optional part: drop the brackets", c.Index)
	}
	return nil
}

func (s *Sessions) addDestroyRule(rule invalidate.Rule) error {
	if s.index == nil {
		return errors.New("there is no index to destroy: add a line such as index class_sessions:{session.classId}")
	}
	if rule.Events != nil { // its members stand where a write has path params
		bind := map[string]string{}
		for _, name := range s.params.Names() {
			bind[name] = "{event." + name + "}"
		}
		maps.Copy(bind, rule.Bind)
		rule.Bind = bind
	}
	trigger, err := invalidate.NewTrigger(rule, append([]string{}, s.params.Names()...))
	if err != nil {
		return err
	}
	for _, name := range s.params.Names() {
		if _, bound := trigger.Sources()[name]; !bound {
			return fmt.Errorf("%s gives no value for %q, and sessions are never destroyed widely: "+
				"add %s=PLACEHOLDER", rule, name, name)
		}
	}
	s.DestroyOn = append(s.DestroyOn, trigger)
	return nil
}
