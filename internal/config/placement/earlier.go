package placement

import (
	"path"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/fileserver"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp/rewrite"
)

// Reach says which paths get to a place, as the directive's patterns see them.
type Reach struct {
	// taken are the path matchers of what is answered on the way.
	taken []string
	// required has the path matchers of each branch on the way.
	required [][]string
	// Stripped is a prefix that a handle_path block has taken off each path, which patterns must then leave out.
	Stripped string

	original  bool
	rewritten bool
}

// Reach follows the way to the place. With original, it is about the paths that clients send.
func (p *Place) Reach(original bool) *Reach {
	r := &Reach{original: original}
	for _, t := range p.way {
		for _, earlier := range t.list[:t.branch] {
			earlier.terminal = earlier.terminal || p.hasEntered(earlier.group)
			r.pass(earlier)
		}
		if paths := requiredBy[caddyhttp.MatchPath](t.entered().matchers); paths != nil && r.seesPath() {
			r.required = append(r.required, paths)
		}
		r.pass(branch{handlers: t.entered().handlers[:t.handler]})
	}
	return r
}

// seesPath reports whether matchers here see the same path as the patterns will, unless a rewrite follows.
func (r *Reach) seesPath() bool { return !r.original || !r.rewritten }

func (r *Reach) pass(b branch) {
	switch {
	case b.terminal || b.answersAll() || slices.ContainsFunc(b.handlers, handler.answers):
		if b.matchers == nil || r.seesPath() {
			r.taken = append(r.taken, pathsAlone(b.matchers)...)
		}
	case b.matchers == nil:
		for _, h := range b.handlers {
			r.passHandler(h)
		}
	case anyHandler([]branch{b}, handler.rewritesPath):
		r.rewrite()
	}
}

func (r *Reach) passHandler(h handler) {
	for _, inner := range h.inner {
		r.pass(inner)
	}
	if !h.rewritesPath() {
		return
	}
	r.rewrite()
	if !r.original {
		r.Stripped = h.module.(*rewrite.Rewrite).StripPathPrefix
	}
}

// rewrite forgets what was known of the old path.
func (r *Reach) rewrite() {
	r.rewritten = true
	if !r.original {
		r.taken = slices.DeleteFunc(r.taken, func(matcher string) bool { return matcher != "*" })
		r.required = nil
		r.Stripped = ""
	}
}

// Taken reports whether each request for a path pattern is answered before it gets here.
func (r *Reach) Taken(pattern string) bool {
	return slices.ContainsFunc(r.taken, func(matcher string) bool {
		prefix, open := strings.CutSuffix(matcher, "*")
		return open && strings.HasPrefix(strings.ToLower(pattern), prefix) || strings.EqualFold(pattern, matcher)
	})
}

// Outside returns the path matchers of a block around the directive that lets in no request for a pattern, or nil.
func (r *Reach) Outside(pattern string) []string {
	for _, matchers := range r.required {
		if !slices.ContainsFunc(matchers, func(matcher string) bool { return mayOverlap(matcher, pattern) }) {
			return matchers
		}
	}
	return nil
}

// mayOverlap compares a path matcher and a pattern up to the first wildcard of either.
func mayOverlap(matcher, pattern string) bool {
	matcher = strings.TrimSuffix(upTo(strings.ToLower(matcher), "*?[{%"), "/")
	pattern = strings.TrimSuffix(upTo(strings.ToLower(pattern), "*:%"), "/")
	return strings.HasPrefix(matcher, pattern) || strings.HasPrefix(pattern, matcher)
}

func upTo(text, stops string) string {
	if i := strings.IndexAny(text, stops); i >= 0 {
		return text[:i]
	}
	return text
}

func pathOfURI(uri string) string { return upTo(uri, "?#") }

// pathsAlone lists the paths that matchers take whatever else the request holds.
func pathsAlone(sets caddyhttp.MatcherSets) (paths []string) {
	if len(sets) == 0 {
		return []string{"*"}
	}
	for _, set := range sets {
		if len(set) == 1 {
			paths = append(paths, requiredBy[caddyhttp.MatchPath](caddyhttp.MatcherSets{set})...)
		}
	}
	return paths
}

// requiredBy lists the values of one kind of matcher. It is nil if some set does without that kind.
func requiredBy[M ~[]string](sets caddyhttp.MatcherSets) (values []string) {
	for _, set := range sets {
		i := slices.IndexFunc(set, func(matcher any) bool {
			_, ok := matcher.(*M)
			return ok
		})
		if i < 0 {
			return nil
		}
		values = append(values, *set[i].(*M)...)
	}
	return values
}

// Admits reports whether the matchers on the way let in some method that passes a test.
func (p *Place) Admits(test func(method string) bool) bool {
	for _, t := range p.way {
		required := requiredBy[caddyhttp.MatchMethod](t.entered().matchers)
		if required != nil && !slices.ContainsFunc(required, test) {
			return false
		}
	}
	return true
}

// BehindAuth reports whether an auth handler stands before the place, if only for some requests.
func (p *Place) BehindAuth() bool {
	return anyHandler(passed(p.before()), func(h handler) bool { return h.authWord() != "" })
}

// FrontController is the script, such as /index.php, to which many paths are rewritten on the way; or empty.
func (p *Place) FrontController() string {
	for h := range handlersIn(passed(p.before())) {
		r, ok := h.module.(*rewrite.Rewrite)
		if !ok || slices.ContainsFunc(h.guards, namesEachPath) {
			continue
		}
		for _, target := range targetsOf(r, h.guards) {
			if isFrontController(target, h.guards) {
				return upTo(target, "{")
			}
		}
	}
	return ""
}

func namesEachPath(matcher any) bool {
	paths, ok := matcher.(*caddyhttp.MatchPath)
	return ok && !strings.Contains(strings.Join(*paths, ""), "*")
}

// targetsOf lists the paths that a rewrite may set. That of try_files takes them from its matcher.
func targetsOf(r *rewrite.Rewrite, guards []any) []string {
	target := pathOfURI(r.URI)
	if !strings.HasPrefix(target, "{"+fileFamily) {
		return []string{target}
	}
	var targets []string
	for _, matcher := range guards {
		if files, ok := matcher.(*fileserver.MatchFile); ok {
			targets = append(targets, files.TryFiles...)
		}
	}
	return targets
}

var scriptExtensions = []string{".php", ".cgi", ".fcgi", ".pl", ".py", ".aspx"}

func isFrontController(target string, guards []any) bool {
	fixed := upTo(target, "{")
	isScript := slices.Contains(scriptExtensions, path.Ext(strings.TrimSuffix(fixed, "/")))
	isIndex := strings.HasPrefix(path.Base(fixed), "index.")
	takesAll := guards == nil && fixed == target && target != ""
	return isScript || isIndex || takesAll
}
