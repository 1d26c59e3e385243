package route

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/textproto"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// The scopes.
const (
	Anonymous = "anonymous"
	Private   = "private"
	Shared    = "shared"
)

// The limits' defaults.
const (
	DefaultMaxBody     = 4 << 20
	DefaultMaxVariants = 256

	highestMaxBody     = 128 << 20 // with its encodings, an entry stays under Redis's 512 MB
	highestMaxVariants = 10_000
)

// defaultPrivateTTL is how long a session that has run out can go on hitting.
const defaultPrivateTTL = caddy.Duration(5 * time.Minute)

// CheckDefaults reports a mistake in a directive's defaults, even one that each route overrides.
func CheckDefaults(defaults Settings) error {
	s, err := defaults.over(Settings{})
	if err == nil {
		_, err = s.rules()
	}
	return err
}

// rules checks the settings, and makes the policy of them.
func (s *Settings) rules() (policy.Rules, error) {
	rules := policy.Rules{
		TTL:                  max(time.Duration(s.TTL), 0),
		StaleIfError:         time.Duration(s.StaleIfError),
		StaleWhileRevalidate: time.Duration(s.StaleWhileRevalidate),
		AllowSetCookie:       slices.Contains(s.Force, "set-cookie"),
		AllowNoStore:         slices.Contains(s.Force, "no-store"),
		AllowPrivate:         slices.Contains(s.Force, "private") || s.Scope == Private,
	}
	err := cmp.Or(
		s.oneOf("scope", []string{s.Scope}, Anonymous, Private, Shared),
		s.oneOf("force", s.Force, "set-cookie", "private", "no-store", "max-age"),
		s.oneOf("browser_cache", []string{cmp.Or(s.BrowserCache, "private")}, "public", "private"),
		s.oneOf("encode", s.Encode, "zstd", "gzip"),
		s.headerNames("credentials", s.Credentials),
		s.headerNames("vary", s.Vary),
		s.headerNames("strip", s.Strip),
		s.headerNames("ignore", s.Ignore.Header),
		s.checkIgnored(),
		s.checkRanges(),
		s.addSchedule(&rules),
		s.addStatuses(&rules),
		s.addConditions(&rules),
	)
	return rules, err
}

func (s *Settings) oneOf(word string, given []string, allowed ...string) error {
	for _, value := range given {
		if !slices.Contains(allowed, value) {
			return s.At.WrapArg(word,
				value, fmt.Errorf("%s %q is unknown: write %s", word, value, strings.Join(allowed, " or ")))
		}
	}
	return nil
}

func (s *Settings) headerNames(word string, names []string) error {
	for _, name := range names {
		if !httpguts.ValidHeaderFieldName(name) || word == "vary" && strings.Contains(name, "*") {
			err := fmt.Errorf("%s %q is not a header's name: write whole names with spaces between them", word, name)
			return s.At.WrapArg(word, name, err)
		}
	}
	return nil
}

// checkIgnored refuses what would match nothing, and so be passed over in silence.
func (s *Settings) checkIgnored() error {
	check := func(word string, names []string, arePaths bool) (err error) {
		for _, name := range names {
			if name == "" || strings.ContainsAny(name, ",={}") {
				err = fmt.Errorf("%q is not a name: write plain names with spaces between them", name)
			} else if arePaths {
				_, err = jsonpath.Parse(strings.ReplaceAll(name, "*", "any"))
			}
			if err != nil {
				return s.At.WrapArg(word, name, fmt.Errorf("%s: %w", word, err))
			}
		}
		return nil
	}
	return cmp.Or(
		check("ignore", s.Ignore.Query, false),
		check("ignore", s.Ignore.Cookie, false),
		check("ignore", s.Ignore.Body, true),
		check("verify", cmp.Or(s.Verify, new(Verify)).Ignore, true),
	)
}

// CheckDuration lets 0 pass, which means none. JSON's bare numbers are nanoseconds, and end up here.
func CheckDuration(word string, duration caddy.Duration) error {
	if d := time.Duration(duration); d != 0 && (d < time.Millisecond || d >= policy.Unlimited) {
		return fmt.Errorf("%s %s is out of range: write from 1ms to 68 years, with a unit", word, d)
	}
	return nil
}

func (s *Settings) checkRanges() error {
	durations := map[string]caddy.Duration{
		"private_ttl":            s.PrivateTTL,
		"stale_if_error":         s.StaleIfError,
		"stale_while_revalidate": s.StaleWhileRevalidate,
		"purge_again":            s.PurgeAgain,
	}
	if s.TTL != Origin {
		durations["ttl"] = caddy.Duration(s.TTL)
	}
	for _, word := range slices.Sorted(maps.Keys(durations)) {
		if err := CheckDuration(word, durations[word]); err != nil {
			return s.At.Wrap(word, 0, err)
		}
	}
	switch {
	case s.MaxBody < 1 || s.MaxBody > highestMaxBody:
		return s.At.Errorf("max_body", "max_body of %d bytes is out of range: write up to 128MiB", s.MaxBody)
	case s.MaxVariants < 1 || s.MaxVariants > highestMaxVariants:
		return s.At.Errorf("max_variants",
			"max_variants %d is out of range: write 1 to %d", s.MaxVariants, highestMaxVariants)
	case s.Verify != nil && s.Verify.Auto && s.Verify.Percent != 0:
		return s.At.Errorf("verify", "verify has both auto and a percent: keep one")
	case s.Verify != nil && !(s.Verify.Percent >= 0 && s.Verify.Percent <= 100):
		return s.At.Errorf("verify", "verify %v%% is out of range: write 0%% to 100%%", s.Verify.Percent)
	}
	return nil
}

func (s *Settings) addSchedule(rules *policy.Rules) (err error) {
	if rules.Schedule.Zone, err = policy.ParseZone(s.Timezone); err != nil {
		return s.At.Errorf("timezone", "timezone %w", err)
	}
	for i, config := range s.Peaks {
		peak, err := policy.ParsePeak(config.Days, config.Window, time.Duration(config.TTL))
		if err == nil && config.TTL == 0 {
			err = fmt.Errorf("%s %s has no TTL: give it 1ms or more", config.Days, config.Window)
		}
		if err := cmp.Or(err, CheckDuration("ttl", config.TTL)); err != nil {
			return s.At.Wrap("peak", i, fmt.Errorf("peak: %w", err))
		}
		rules.Schedule.Peaks = append(rules.Schedule.Peaks, peak)
	}
	return nil
}

func (s *Settings) addStatuses(rules *policy.Rules) error {
	if len(s.Statuses) > 0 {
		rules.Statuses = map[int]time.Duration{}
	}
	for i, line := range s.Statuses {
		if len(line.Codes) == 0 {
			return s.At.Wrap("status", i, errors.New("status needs a code: write one such as status 404 ttl=30s"))
		}
		if err := CheckDuration("status ttl", line.TTL); err != nil {
			return s.At.Wrap("status", i, err)
		}
		for _, code := range line.Codes {
			if _, twice := rules.Statuses[code]; twice || !policy.Storable(code) {
				return s.At.Wrap("status", i, fmt.Errorf("status %d cannot be listed here: "+
					"write each of 200 to 599 at most once, and neither 206 nor 304", code))
			}
			rules.Statuses[code] = time.Duration(line.TTL)
		}
	}
	return nil
}

func (s *Settings) addConditions(rules *policy.Rules) error {
	for _, text := range s.StoreIf {
		condition, err := policy.ParseCondition(text)
		if err != nil {
			return s.At.WrapArg("store_if", text, fmt.Errorf("store_if: %w", err))
		}
		rules.StoreIf = append(rules.StoreIf, condition)
	}
	return nil
}

// coverage is what the settings make a variant cover.
func (s *Settings) coverage() keys.Coverage {
	c := keys.Coverage{
		IgnoreQuery: sorted(s.Ignore.Query, nil),
		IgnoreBody:  sorted(s.Ignore.Body, nil),
		Private:     s.Scope == Private,
		Vary:        sorted(s.Vary, textproto.CanonicalMIMEHeaderKey),
		Credentials: keys.Credentials{
			Headers:        sorted(s.Credentials, strings.ToLower),
			IgnoredCookies: sorted(s.Ignore.Cookie, nil),
		},
		UnknownHeaders: s.TTL != Origin, // under ttl origin, the backend's Vary is trusted
		IgnoreHeaders:  sorted(s.Ignore.Header, strings.ToLower),
	}
	// A fill asks for no encoding.
	c.Vary = slices.DeleteFunc(c.Vary, func(name string) bool { return name == "Accept-Encoding" })
	c.Credentials.Covered = slices.Clone(c.Vary)
	return c
}

// sorted lists each name once, after an optional change of spelling.
func sorted(names []string, spell func(string) string) []string {
	names = slices.Clone(names)
	for i := 0; spell != nil && i < len(names); i++ {
		names[i] = spell(names[i])
	}
	slices.Sort(names)
	return slices.Compact(names)
}
