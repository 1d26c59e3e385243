package invalidate

import (
	"net/http"
	"slices"
	"strings"

	"github.com/dunglas/httpsfv"

	"github.com/caddyrediscache/caddy-redis-cache/internal/tags"
)

// maxNames bounds the work on a response that names its groups many times over.
const maxNames = 8 * tags.Max

// NamedGroups lists the marks of the groups that a backend put its response in,
// by Cache-Groups (RFC 9875 section 2) or Surrogate-Key. It reports false if it
// cannot tell them all: such a response could miss its purge.
func NamedGroups(header http.Header) (marks []string, ok bool) { return NamedGroupsWith(header, nil) }

// NamedGroupsWith also reads further headers, named in canonical case, which it splits at commas and spaces.
func NamedGroupsWith(header http.Header, further []string) (marks []string, ok bool) {
	groups, ok := groupList(header["Cache-Groups"])
	surrogateKeys := header[tags.SurrogateKey]
	groups = slices.Concat(groups, tags.Split(surrogateKeys...), tags.Split(tags.Lines(header, further)...))
	// Fastly separates names by spaces alone, so that one may hold a comma.
	bySpaces := strings.Fields(strings.Join(surrogateKeys, " "))
	if !ok || max(len(groups), len(bySpaces)) > maxNames {
		return nil, false
	}
	groups = distinct(groups)
	if len(groups) > tags.Max {
		return nil, false
	}
	purge := Purge{Groups: append(groups, bySpaces...)}
	return distinct(purge.GroupMarks()), true
}

// InvalidatedGroups reads Cache-Group-Invalidation (RFC 9875 section 3). It
// reports false if it cannot tell them all.
func InvalidatedGroups(header http.Header) (groups []string, ok bool) {
	groups, ok = groupList(header["Cache-Group-Invalidation"])
	return groups, ok && len(groups) <= tags.Max
}

// groupList also takes tokens, which is what a name without its quotes is.
func groupList(lines []string) (groups []string, ok bool) {
	if len(lines) == 0 {
		return nil, true
	}
	list, err := httpsfv.UnmarshalList(lines)
	for _, member := range list {
		item, _ := member.(httpsfv.Item)
		switch name := item.Value.(type) {
		case string:
			groups = append(groups, name)
		case httpsfv.Token:
			groups = append(groups, string(name))
		default:
			return nil, false
		}
	}
	return groups, err == nil
}
