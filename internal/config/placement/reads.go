package placement

import (
	"encoding/json"
	"maps"
	"net/textproto"
	"regexp"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/fileserver"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/headers"
	maphandler "github.com/caddyserver/caddy/v2/modules/caddyhttp/map"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/reverseproxy"
)

// What a matcher or handler reads of a request goes by the name of Caddy's placeholder for it.
const (
	readsUnknown = "unknown"
	readsHost    = "http.request.host"
	readsScheme  = "http.request.scheme"
	readsMethod  = "http.request.method"
	readsPath    = "http.request.uri.path"
	readsQuery   = "http.request.uri.query"
	readsAddress = "http.request.remote"
	readsBody    = "http.request.body"

	queryPrefix  = "http.request.uri.query."
	headerPrefix = "http.request.header."
	cookiePrefix = "http.request.cookie."
	varsPrefix   = "http.vars."

	// Matchers set the placeholders of these two families.
	regexpFamily = "http.regexp"
	fileFamily   = "http.matchers.file"
	// A proxy sets those of this one, from the header of its backend's answer.
	answerFamily = "http.reverse_proxy.header"
)

var placeholderPattern = regexp.MustCompile(`\{([A-Za-z][^{}\s"]*)\}`)

// placeholdersIn lists those in any text of a config value.
func placeholdersIn(config any) (names []string) {
	text, _ := json.Marshal(config) // it was read from JSON
	for _, match := range placeholderPattern.FindAllSubmatch(text, -1) {
		names = append(names, string(match[1]))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// canonical gives all spellings of one value the same name.
func canonical(read string) string {
	if name, ok := strings.CutPrefix(read, headerPrefix); ok {
		return headerPrefix + textproto.CanonicalMIMEHeaderKey(name)
	}
	for _, family := range []string{regexpFamily, fileFamily, answerFamily} {
		if strings.HasPrefix(read, family+".") {
			return family
		}
	}
	return read
}

// readsOf lists what matchers read.
func readsOf(matchers ...any) (reads []string) {
	for _, matcher := range matchers {
		reads = slices.Concat(reads, subjectsOf(matcher), placeholdersOf(matcher))
	}
	return reads
}

// subjectsOf lists what a matcher tests, besides its placeholders.
func subjectsOf(matcher any) []string {
	switch m := matcher.(type) {
	case *caddyhttp.MatchHost:
		return []string{readsHost}
	case *caddyhttp.MatchPath, *caddyhttp.MatchPathRE, *fileserver.MatchFile:
		return []string{readsPath}
	case *caddyhttp.MatchMethod:
		return []string{readsMethod}
	case *caddyhttp.MatchRemoteIP, *caddyhttp.MatchClientIP:
		return []string{readsAddress}
	case *caddyhttp.MatchProtocol:
		if *m == "http" || *m == "https" {
			return []string{readsScheme}
		}
	case *caddyhttp.MatchQuery:
		if len(*m) == 0 {
			return []string{readsQuery}
		}
		return namesIn(*m, queryPrefix)
	case *caddyhttp.MatchHeader:
		return namesIn(*m, headerPrefix)
	case *caddyhttp.MatchHeaderRE:
		return namesIn(*m, headerPrefix)
	case *caddyhttp.VarsMatcher:
		return namesIn(*m, varsPrefix)
	case *caddyhttp.MatchVarsRE:
		return namesIn(*m, varsPrefix)
	case *caddyhttp.MatchNot:
		return readsOf(slices.Concat(m.MatcherSets...)...)
	case *caddyhttp.MatchExpression:
		if callsOnlyPlainFunctions(m.Expr) {
			return nil
		}
	}
	return []string{readsUnknown}
}

// namesIn lists the keys of a matcher. That of a vars matcher may be a placeholder.
func namesIn[M ~map[string]V, V any](matcher M, prefix string) (reads []string) {
	for _, name := range slices.Sorted(maps.Keys(matcher)) {
		switch {
		case !strings.Contains(name, "{"):
			reads = append(reads, prefix+name)
		case prefix == varsPrefix:
			reads = append(reads, placeholdersIn(name)...)
		default:
			reads = append(reads, readsUnknown)
		}
	}
	return reads
}

func placeholdersOf(matcher any) []string {
	switch matcher.(type) {
	case *caddyhttp.MatchPathRE, *caddyhttp.MatchHeaderRE, *caddyhttp.MatchVarsRE:
		return nil // their braces are the regexp's
	}
	return placeholdersIn(matcher)
}

var (
	celStrings = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'`)
	celWords   = regexp.MustCompile(`[A-Za-z_]\w*`)
	// plainWords read nothing of a request but its host, path and method.
	plainWords = strings.Fields(`true false null in path path_regexp host method size int double string
		startsWith endsWith contains matches lowerAscii upperAscii`)
)

func callsOnlyPlainFunctions(expression string) bool {
	code := placeholderPattern.ReplaceAllString(celStrings.ReplaceAllString(expression, ""), "")
	isOther := func(word string) bool { return !slices.Contains(plainWords, word) }
	return !slices.ContainsFunc(celWords.FindAllString(code, -1), isOther)
}

// isPure reports whether a matcher is known to leave the request and its replacer alone.
func isPure(matcher any) bool {
	switch m := matcher.(type) {
	case *caddyhttp.MatchNot:
		isImpure := func(inner any) bool { return !isPure(inner) }
		return !slices.ContainsFunc(slices.Concat(m.MatcherSets...), isImpure)
	case *caddyhttp.MatchHost, *caddyhttp.MatchPath, *caddyhttp.MatchMethod, *caddyhttp.MatchQuery,
		*caddyhttp.MatchHeader, *caddyhttp.MatchProtocol, *caddyhttp.MatchTLS, *caddyhttp.VarsMatcher,
		*caddyhttp.MatchRemoteIP, *caddyhttp.MatchClientIP:
		return placeholdersIn(matcher) == nil
	}
	return false
}

// definitions maps each value that the config sets to what that value depends on.
type definitions map[string][]string

func (p *Place) definitions() definitions {
	defined := definitions{}
	defined.addAll(passed(p.before()), nil, false)
	for _, t := range p.way {
		defined.addCaptures(slices.Concat(t.entered().matchers...))
	}
	for _, reads := range defined {
		for i, read := range reads {
			if strings.HasPrefix(read, readsQuery) { // a rewrite may have changed it since
				reads[i] = readsUnknown
			}
		}
	}
	defined.addAll(p.after(), nil, true)
	return defined
}

func (d definitions) add(name string, reads ...[]string) {
	name = canonical(name)
	d[name] = slices.Concat(d[name], slices.Concat(reads...))
}

// addAll adds what some branches set. Headers matter only after the directive, which sees them as they are by then.
func (d definitions) addAll(list []branch, outer []string, isAfter bool) {
	byGroup := map[string][]string{}
	for _, b := range list {
		matchers := slices.Concat(b.matchers...)
		d.addCaptures(matchers)
		guards := slices.Concat(byGroup[b.group], readsOf(matchers...))
		if b.group != "" {
			byGroup[b.group] = guards
		}
		guards = slices.Concat(outer, guards)
		for _, h := range b.handlers {
			d.addSetBy(h.module, guards, isAfter)
			d.addAll(h.inner, guards, isAfter)
		}
	}
}

func (d definitions) addSetBy(module any, guards []string, isAfter bool) {
	switch module := module.(type) {
	case *caddyhttp.VarsMiddleware:
		for name, value := range *module {
			d.add(varsPrefix+name, guards, placeholdersIn(value))
		}
	case *reverseproxy.Handler:
		if !isAfter { // it is forward_auth or the like, whose answer may depend on anything
			d.add(answerFamily, []string{readsUnknown})
		}
	case *maphandler.Handler:
		for _, name := range module.Destinations {
			d.add(name, guards, placeholdersIn(module))
		}
	case *headers.Handler:
		if ops := module.Request; ops != nil && isAfter {
			for _, name := range slices.Concat(
				namesIn(ops.Add, headerPrefix), namesIn(ops.Set, headerPrefix), namesIn(ops.Replace, headerPrefix),
			) {
				d.add(name, placeholdersIn(ops))
			}
		}
	}
}

func (d definitions) addCaptures(matchers []any) {
	for _, matcher := range matchers {
		name := caddy.GetModuleName(matcher)
		if expression, ok := matcher.(*caddyhttp.MatchExpression); ok {
			name = celStrings.ReplaceAllString(expression.Expr, "")
		}
		if strings.Contains(name, "_regexp") {
			d.add(regexpFamily, readsOf(matcher))
		}
		if name == "file" || strings.Contains(name, "file(") {
			d.add(fileFamily, readsOf(matcher))
		}
	}
}
