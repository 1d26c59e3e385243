package route

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/filter"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/personal"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/prefetch"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Parse reads a route line and its block.
func Parse(line conf.Line) (c Config, err error) {
	var rest []string
	if c.Methods, c.Path, rest, err = conf.MethodsAndPath(line.Args); err != nil {
		return c, err
	}
	if len(rest) > 0 {
		return c, fmt.Errorf("%q follows the path: write route [METHODS] PATH, one path to a route", rest[0])
	}
	purgeOn := invalidate.RuleOption(&c.PurgeOn)
	purgeOn.Off = func() { c.Off = append(c.Off, "purge_on") }
	options := c.Options()
	maps.Copy(options, conf.Options{
		"code":     conf.Text("CODE", &c.Code),
		"param":    ParamOption(&c.Params),
		"key":      conf.Text("TEMPLATE", &c.Key),
		"when":     whenOption(&c.When),
		"group":    conf.List("TEMPLATE...", &c.Groups),
		"purge_on": purgeOn,
		"personal": conf.Nested(&c.Personal, personal.Parse),
		"filter":   conf.Nested(&c.Filter, filter.Parse),
		"prefetch": conf.Nested(&c.Prefetch, prefetch.Parse),
		"match":    matchOption(&c.MatchRaw),
	})
	c.At, err = line.Parse(options)
	return c, err
}

// whenOption reads the tests of all its lines together, so that a name is refused the second time.
func whenOption(into *map[string]string) conf.Option {
	var tests []string
	set := func(l conf.Line) (err error) {
		tests = append(tests, l.Args...)
		*into, err = conf.Pairs(tests)
		return err
	}
	return conf.Option{Usage: "NAME=VALUE...", Min: 1, Max: conf.Many, Repeats: true, Set: set}
}

func matchOption(into *caddy.ModuleMap) conf.Option {
	set := func(l conf.Line) (err error) {
		d := caddyfile.NewDispenser(l.Tokens)
		d.Next()
		*into, err = caddyhttp.ParseCaddyfileNestedMatcherSet(d)
		if err == nil && len(*into) == 0 {
			return errors.New("there is no matcher: write one, as in match header X-Version 2")
		}
		return err
	}
	return conf.Option{Usage: "{ MATCHERS }", Max: conf.Many, Block: true, Set: set}
}

// ParamOption is the Caddyfile word for a param.
func ParamOption(into *[]Param) conf.Option {
	return conf.Each("NAME [PLACEHOLDER] [default=V] [as=int|lower]", 1, into, func(line conf.Line) (Param, error) {
		p := Param{Name: line.Args[0]}
		rest := line.Args[1:]
		if len(rest) > 0 && (strings.HasPrefix(rest[0], "{") || !strings.Contains(rest[0], "=")) {
			p.From = rest[0]
			rest = rest[1:]
		}
		options, err := conf.Pairs(rest, "default", "as")
		p.Default = options["default"]
		p.As = strings.ToLower(options["as"])
		return p, err
	})
}

// zeroIsOff lets "stale_if_error 0" override a default.
func (s *Settings) zeroIsOff(into *caddy.Duration) conf.Option {
	return conf.Option{Usage: "DURATION", Min: 1, Max: 1, Set: func(l conf.Line) (err error) {
		*into, err = conf.Duration(l.Args[0])
		if *into == 0 {
			s.Off = append(s.Off, l.Word)
		}
		return err
	}}
}

func parseTTL(text string) (TTL, error) {
	if strings.EqualFold(text, "origin") {
		return Origin, nil
	}
	ttl, err := conf.Positive(text)
	return TTL(ttl), err
}

func parsePeak(line conf.Line) (p Peak, err error) {
	// The days are all before the first digit, and the window all from there, however they are spaced.
	last := len(line.Args) - 1
	when := strings.Join(line.Args[:last], " ")
	split := strings.IndexAny(when, "0123456789")
	if split < 0 {
		split = strings.LastIndex(when, " ")
	}
	p.Days = strings.TrimSpace(when[:split])
	p.Window = strings.ReplaceAll(when[split:], " ", "")
	p.TTL, err = conf.Positive(line.Args[last])
	return p, err
}

func parseStatus(line conf.Line) (s Status, err error) {
	for _, arg := range line.Args {
		if text, isTTL := strings.CutPrefix(strings.ToLower(arg), "ttl="); isTTL && s.TTL == 0 {
			if s.TTL, err = conf.Positive(arg[len(arg)-len(text):]); err != nil {
				return s, err
			}
		} else if code, err := strconv.Atoi(arg); err == nil {
			s.Codes = append(s.Codes, code)
		} else {
			return s, fmt.Errorf("%q is not a status code: write numbers with spaces between them, "+
				"as in status 404 410 ttl=30s", arg)
		}
	}
	return s, nil
}

func (i *Ignore) parse(line conf.Line) error {
	var names *[]string
	switch strings.ToLower(line.Args[0]) {
	case "query":
		names = &i.Query
	case "body":
		names = &i.Body
	case "cookie":
		names = &i.Cookie
	case "header":
		names = &i.Header
	default:
		return fmt.Errorf("%q cannot be ignored: write query, body, cookie or header, then names", line.Args[0])
	}
	*names = append(*names, line.Args[1:]...)
	return nil
}

func (s *Settings) parseVerify(line conf.Line) error {
	s.Verify = &Verify{Auto: strings.EqualFold(line.Args[0], "auto")}
	if !s.Verify.Auto {
		number, hasSign := strings.CutSuffix(line.Args[0], "%")
		percent, err := strconv.ParseFloat(number, 64)
		if err != nil || !hasSign {
			return fmt.Errorf("%q is not a share: write auto, or a percentage, as in 1%% or 0.5%%", line.Args[0])
		}
		s.Verify.Percent = percent
	}
	if rest := line.Args[1:]; len(rest) > 1 && strings.EqualFold(rest[0], "ignore") {
		s.Verify.Ignore = slices.Clone(rest[1:])
	} else if len(rest) > 0 {
		return fmt.Errorf("%q is unexpected: write verify %s ignore PATH", rest[0], line.Args[0])
	}
	return nil
}
