// Package keyreader reads the values of params back from a key.
package keyreader

import (
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Reader reads one target's keys.
type Reader struct {
	// A key on which these two disagree can be read in several ways.
	greedy, lazy *regexp.Regexp
	// any takes the keys of accounts' parts too.
	any *regexp.Regexp
	// params has the name of the param in each group of the regexps.
	params []string
}

var (
	templatePiece = regexp.MustCompile(`\{[^{}]*\}|\[|\]|[^{}\[\]]+`)
	hashedValue   = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// New makes the reader of a target's keys.
func New(target *invalidate.Target) *Reader {
	reader := new(Reader)
	pattern := templatePiece.ReplaceAllStringFunc(target.Key.String(), func(piece string) string {
		switch piece[0] {
		case '[':
			return "(?:"
		case ']':
			return ")?"
		case '{':
			param := paramOf(piece, target.Params)
			reader.params = append(reader.params, param.Name)
			if param.As == "path" {
				return `([\w.@%/-]+)`
			}
			return `([\w.@%-]+)`
		}
		return regexp.QuoteMeta(strings.ToValidUTF8(piece, "\uFFFD"))
	})
	reader.greedy = regexp.MustCompile("^" + pattern + "$")
	reader.lazy = regexp.MustCompile("(?U)^" + pattern + "$")
	reader.any = regexp.MustCompile("^" + pattern + accountSuffix(target) + "$")
	return reader
}

func accountSuffix(target *invalidate.Target) string {
	if target.Account < 0 {
		return ""
	}
	return "(?::.+)?"
}

// Owns reports whether the key may be one of the target's.
func (r *Reader) Owns(key string) bool {
	return r.any.MatchString(strings.TrimPrefix(key, invalidate.ObservePrefix))
}

// paramOf finds the param that a placeholder of a key stands for.
func paramOf(placeholder string, params keys.Params) keys.Param {
	scratch := slices.Clone(params)
	template, err := keys.ParseTemplate(placeholder, &scratch, keys.FromRequest)
	for i := 0; err == nil && i < len(params); i++ {
		if used, _ := template.Uses(i); used {
			return params[i]
		}
	}
	return keys.Param{}
}

// Read reports whether the key may be the target's and no account's, and returns the values that are beyond doubt.
func (r *Reader) Read(key string) (values map[string]string, ok bool) {
	key = strings.TrimPrefix(key, invalidate.ObservePrefix)
	groups := r.greedy.FindStringSubmatch(key)
	if groups == nil || !slices.Equal(groups, r.lazy.FindStringSubmatch(key)) {
		return nil, groups != nil
	}
	values = map[string]string{}
	for i, spelled := range groups[1:] {
		value, err := url.PathUnescape(spelled)
		if err == nil && value != "" && !hashedValue.MatchString(value) && !strings.ContainsAny(value, "{}") {
			values[r.params[i]] = value
		}
	}
	return values, true
}
