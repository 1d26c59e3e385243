package route

import (
	"fmt"
	"maps"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// CompileContext is what the directive around a route or gate offers it.
type CompileContext struct {
	Expand     conf.Expander
	HasSession bool
	HasJWT     bool
	// TokenCookie is the cookie that holds the JWT, if one does.
	TokenCookie string
	// TakesPurges says that a PURGE may name a URL.
	TakesPurges bool
	// HasOutsideRules says that purge_on lines stand outside the routes.
	HasOutsideRules bool
	// OriginalPaths says that patterns see the path that the client sent.
	OriginalPaths bool
	// Gates maps each gate's name to whether a placeholder reads its answer.
	Gates map[string]bool
	// GateCredentials, if set, lists the headers that the token and the gates of a pattern take for credentials.
	GateCredentials func(*keys.Pattern) []string
}

// Check refuses a placeholder whose session, token or gate does not exist.
func (cc *CompileContext) Check(source keys.Source) error {
	_, known := cc.Gates[source.Name()]
	switch {
	case source.Kind() == keys.FromSession && !cc.HasSession:
		return fmt.Errorf("%s needs a session block in this directive: add one", source)
	case source.Kind() == keys.FromJWT && !cc.HasJWT:
		return fmt.Errorf("%s needs a jwt block in this directive: add one", source)
	case source.Kind() == keys.FromGate && !known:
		return fmt.Errorf("%s names no gate that runs before it: define gate %s, or use one of %v",
			source, source.Name(), slices.Sorted(maps.Keys(cc.Gates)))
	case source.Kind() == keys.FromGate:
		cc.Gates[source.Name()] = true
	}
	return nil
}

// CheckParams is Check for each param. It also refuses an {env.X} that would leave one without a value.
func (cc *CompileContext) CheckParams(params keys.Params) error {
	for _, param := range params {
		err := cc.Check(param.Source)
		if err == nil && param.Default == "" && conf.UsesEnvironment(param.Source.String()) {
			_, err = cc.Expand(param.Source.String())
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// CheckTrigger is Check for each binding.
func (cc *CompileContext) CheckTrigger(trigger *invalidate.Trigger) error {
	for _, source := range trigger.Sources() {
		if err := cc.Check(source); err != nil {
			return err
		}
	}
	return nil
}

// Declare adds the params of param lines, which read the request.
func (cc *CompileContext) Declare(params *keys.Params, lines []Param, at conf.Places) error {
	return cc.declare(params, lines, keys.FromRequest, at)
}

func (cc *CompileContext) declare(params *keys.Params, lines []Param, allowed keys.Kind, at conf.Places) error {
	for i, line := range lines {
		err := params.Declare(line.Name, line.From, line.Default, line.As, allowed)
		if err == nil && slices.ContainsFunc(lines[:i], func(p Param) bool { return p.Name == line.Name }) {
			err = fmt.Errorf("param %q has two lines: join them", line.Name)
		}
		if err == nil {
			err = cc.CheckParams(*params)
		}
		if err != nil {
			return at.Wrap("param", i, err)
		}
	}
	return nil
}

// pathPlaceholder gives the path as patterns see it.
func (cc *CompileContext) pathPlaceholder() string {
	if cc.OriginalPaths {
		return "{http.request.orig_uri.path}"
	}
	return "{path}"
}

// Template reads a key or group whose placeholders become params.
func (cc *CompileContext) Template(text string, params *keys.Params) (*keys.Template, error) {
	template, err := keys.ParseTemplate(text, params, keys.FromRequest)
	if err == nil {
		err = cc.CheckParams(*params)
	}
	return template, err
}

// AddRules adds purge_on rules to a target.
func (cc *CompileContext) AddRules(target *invalidate.Target, rules []invalidate.Rule, at conf.Places) error {
	for i, rule := range rules {
		trigger, err := target.AddRule(rule)
		if err == nil {
			err = cc.CheckTrigger(trigger)
		}
		if err != nil {
			return at.Wrap("purge_on", i, fmt.Errorf("purge_on: %w", err))
		}
	}
	return nil
}
