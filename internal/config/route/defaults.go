package route

import (
	"cmp"
	"maps"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
)

// setting is one word of Settings: how it is read, and how its field takes a default.
type setting struct {
	option conf.Option
	field  inheritor
}

// table has a row for each field of Settings that a word sets.
func (s *Settings) table() map[string]setting {
	ignore := conf.Option{
		Usage:   "query|body|cookie|header NAME...",
		Min:     2,
		Max:     conf.Many,
		Repeats: true,
		Set:     s.Ignore.parse,
	}
	ignored := sums{&s.Ignore.Query, &s.Ignore.Body, &s.Ignore.Cookie, &s.Ignore.Header}
	force := conf.Words("set-cookie|private|no-store|max-age...", &s.Force)
	verify := conf.Option{Usage: "auto|N% [ignore PATH...]", Min: 1, Max: conf.Many, Set: s.parseVerify}
	return map[string]setting{
		"ttl":                    {conf.Parsed("DURATION|origin", &s.TTL, parseTTL), one(&s.TTL)},
		"private_ttl":            {conf.Period(&s.PrivateTTL), one(&s.PrivateTTL)},
		"peak":                   {conf.Each("DAYS HH:MM-HH:MM DURATION", 3, &s.Peaks, parsePeak), list(&s.Peaks)},
		"timezone":               {conf.Text("ZONE", &s.Timezone), one(&s.Timezone)},
		"stale_if_error":         {s.zeroIsOff(&s.StaleIfError), one(&s.StaleIfError)},
		"stale_while_revalidate": {s.zeroIsOff(&s.StaleWhileRevalidate), one(&s.StaleWhileRevalidate)},
		"status":                 {conf.Each("CODE... [ttl=DURATION]", 1, &s.Statuses, parseStatus), list(&s.Statuses)},
		"store_if":               {conf.List("PATH=V|PATH!=V|PATH|!PATH...", &s.StoreIf), list(&s.StoreIf)},
		"scope":                  {conf.Word("anonymous|private|shared", &s.Scope), one(&s.Scope)},
		"credentials":            {conf.List("HEADER...", &s.Credentials), sums{&s.Credentials}},
		"vary":                   {conf.List("HEADER...", &s.Vary), sums{&s.Vary}},
		"ignore":                 {ignore, ignored},
		"force":                  {force, list(&s.Force)},
		"strip":                  {conf.List("HEADER...", &s.Strip), sums{&s.Strip}},
		"browser_cache":          {conf.Word("public|private", &s.BrowserCache), one(&s.BrowserCache)},
		"encode":                 {conf.Words("zstd|gzip...", &s.Encode), list(&s.Encode)},
		"max_body":               {conf.Parsed("SIZE", &s.MaxBody, conf.Size), one(&s.MaxBody)},
		"max_variants":           {conf.Count(&s.MaxVariants), one(&s.MaxVariants)},
		"purge_again":            {s.zeroIsOff(&s.PurgeAgain), one(&s.PurgeAgain)},
		"fence":                  {conf.Flag(&s.Fence), one(&s.Fence)},
		"verify":                 {verify, one(&s.Verify)},
		"observe":                {conf.Flag(&s.Observe), one(&s.Observe)},
		"debug":                  {conf.Flag(&s.Debug), one(&s.Debug)},
	}
}

// Options are the words that can be defaults. Each also takes "off".
func (s *Settings) Options() conf.Options {
	options := conf.Options{}
	for word, setting := range s.table() {
		setting.option.Off = func() { s.Off = append(s.Off, word) }
		options[word] = setting.option
	}
	return options
}

// over lays a route's own settings over the directive's defaults, and those over the built-in ones.
func (s Settings) over(defaults Settings) (Settings, error) {
	own := s.table()
	for _, word := range s.Off {
		if _, known := own[word]; !known {
			return s, s.At.Errorf("", "%q cannot be turned off: write one of %v", word, slices.Sorted(maps.Keys(own)))
		}
	}
	for word, fallback := range defaults.table() {
		if !slices.Contains(s.Off, word) {
			own[word].field.inherit(fallback.field)
		}
	}
	s.TTL = cmp.Or(s.TTL, Origin)
	s.PrivateTTL = cmp.Or(s.PrivateTTL, defaultPrivateTTL)
	s.Scope = cmp.Or(s.Scope, Anonymous)
	s.MaxBody = cmp.Or(s.MaxBody, DefaultMaxBody)
	s.MaxVariants = cmp.Or(s.MaxVariants, DefaultMaxVariants)
	s.Off = nil

	at := conf.Places{}
	maps.Copy(at, defaults.At)
	maps.Copy(at, s.At)
	s.At = at
	return s, nil
}

// inheritor is a field that takes a default from the same field of other Settings.
type inheritor interface{ inherit(fallback inheritor) }

// replaced is a field whose own value, if it has one, replaces the default.
type replaced[T any] struct {
	field *T
	isSet bool
}

func one[T comparable](field *T) replaced[T] {
	var unset T
	return replaced[T]{field: field, isSet: *field != unset}
}

func list[T any](field *[]T) replaced[[]T] {
	return replaced[[]T]{field: field, isSet: len(*field) > 0}
}

func (r replaced[T]) inherit(fallback inheritor) {
	if !r.isSet {
		*r.field = *fallback.(replaced[T]).field
	}
}

// sums are lists whose own names add to the default's.
type sums []*[]string

func (s sums) inherit(fallback inheritor) {
	for i, names := range fallback.(sums) {
		*s[i] = slices.Concat(*names, *s[i])
	}
}
