package purgereq

import (
	"slices"
	"strings"
	"unicode"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// operators mean something in a regexp wherever they stand. A dot does too, but Drupal's tags hold plain ones.
const operators = `\^$*+?()[]{}`

// wrappers are what senders put around a choice of quoted tags.
var wrappers = []struct{ before, after string }{
	{`(^|,)(`, `)(,|$)`}, // FOSHttpCache
	{`(`, `)($|\,)`},     // API Platform
}

// banned lists the tags of a BAN's header lines. It is nil unless each is such a list.
func banned(regexps, lists []string) (all []string) {
	for i, line := range slices.Concat(regexps, lists) {
		names := wrappedTags(line)
		if names == nil && i >= len(regexps) {
			names = plainTags(line)
		}
		if len(names) == 0 {
			return nil
		}
		all = append(all, names...)
	}
	return all
}

func wrappedTags(line string) []string {
	for _, wrapper := range wrappers {
		rest, opens := strings.CutPrefix(line, wrapper.before)
		choice, closes := strings.CutSuffix(rest, wrapper.after)
		if opens && closes {
			return quotedTags(choice)
		}
	}
	return nil
}

// quotedTags splits at unescaped bars, and undoes PHP's preg_quote. It is nil for any other regexp.
func quotedTags(choice string) []string {
	var names []string
	var name []byte
	escaped := false
	for _, c := range []byte(choice + "|") {
		switch {
		case escaped && (unicode.IsLetter(rune(c)) || unicode.IsDigit(rune(c))): // a class such as \d
			return nil
		case escaped:
			name = append(name, c)
			escaped = false
		case c == '\\':
			escaped = true
		case c == '|' && len(name) > 0:
			names = append(names, string(name))
			name = name[:0]
		case strings.IndexByte(operators+".|", c) >= 0:
			return nil
		default:
			name = append(name, c)
		}
	}
	if len(name) > 0 { // a last backslash has taken our bar
		return nil
	}
	return invalidate.SplitGroups(names...) // as a response's are
}

// plainTags reads tags between bars, spaces or commas. It is nil for what looks like a regexp.
func plainTags(line string) []string {
	names := invalidate.SplitGroups(strings.Split(line, "|")...)
	isWildcard := func(name string) bool { return strings.Trim(name, ".") == "" }
	if strings.ContainsAny(line, operators) || slices.ContainsFunc(names, isWildcard) {
		return nil
	}
	return names
}
