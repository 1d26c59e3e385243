// Package session reads the sessions that express-session keeps in Redis
// through connect-redis, and keeps an index to destroy them by.
package session

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/conf"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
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
	// The writes and events that delete the sessions of one index.
	DestroyOn []invalidate.Rule `json:"destroy_on,omitempty"`

	At conf.Places `json:"-"`
}

// Parse reads the block.
func Parse(block conf.Line) (c *Config, err error) {
	c = new(Config)
	c.At, err = block.Parse(conf.Options{
		"cookie":     conf.Text("NAME", &c.Cookie),
		"secret":     conf.List("SECRET...", &c.Secrets),
		"prefix":     conf.MaybeEmpty("PREFIX", &c.Prefix),
		"index":      conf.Text("TEMPLATE", &c.Index),
		"destroy_on": invalidate.RuleOption(&c.DestroyOn),
	})
	return c, err
}

// Compile checks the config.
func (c *Config) Compile(expand conf.Expander) (*Sessions, error) {
	s := &Sessions{Cookie: cmp.Or(c.Cookie, "connect.sid"), Prefix: *cmp.Or(c.Prefix, new("sess:"))}
	if conf.UsesEnvironment(s.Prefix) {
		var err error
		if s.Prefix, err = expand(s.Prefix); err != nil {
			return nil, c.At.Errorf("prefix", "session prefix: %w", err)
		}
	}
	if strings.ContainsAny(s.Cookie, "{}=; ") {
		return nil, c.At.Errorf("cookie", "session cookie %q is not a cookie's name: write one such as connect.sid", s.Cookie)
	}
	if len(c.Secrets) == 0 {
		return nil, c.At.Wrap("", 0, errors.New("session has no secret: add secret {env.SESSION_SECRET}"))
	}
	for _, text := range c.Secrets {
		secret, err := expand(text)
		if err != nil || secret == "" {
			return nil, c.At.Wrap("secret", 0, fmt.Errorf("session secret: %w", cmp.Or(err, errors.New("it is empty: write the backend's"))))
		}
		s.secrets = append(s.secrets, []byte(secret))
	}
	if c.Index != "" {
		var err error
		if s.index, err = keys.ParseTemplate(c.Index, &s.params, keys.FromSession); err != nil {
			return nil, c.At.Wrap("index", 0, fmt.Errorf("session index: %w", err))
		}
		if strings.Contains(c.Index, "[") {
			return nil, c.At.Errorf("index", "session index %q has an optional part: drop the brackets", c.Index)
		}
	}
	for i, rule := range c.DestroyOn {
		if err := s.addDestroyRule(rule); err != nil {
			return nil, c.At.Wrap("destroy_on", i, fmt.Errorf("destroy_on: %w", err))
		}
	}
	return s, nil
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
			return fmt.Errorf("%s gives no value for %q, and sessions are never destroyed widely: add %s=PLACEHOLDER", rule, name, name)
		}
	}
	s.DestroyOn = append(s.DestroyOn, trigger)
	return nil
}
