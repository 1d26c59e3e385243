package invalidate

import (
	"net/http"
	"slices"
	"strings"

	"github.com/dunglas/httpsfv"
)

// maxNames bounds the work on a response that names its groups many times over.
const maxNames = 8 * MaxGroups

// NamedGroups lists the marks of the groups that a backend put its response in,
// by Cache-Groups (RFC 9875 section 2) or Surrogate-Key. It reports false if it
// cannot tell them all: such a response could miss its purge.
// It also reads further headers, named in canonical case, which it splits at commas and spaces.
func NamedGroups(header http.Header, further []string) (marks []string, ok bool) {
	groups, ok := groupList(header["Cache-Groups"])
	surrogateKeys := header[SurrogateKey]
	groups = slices.Concat(groups, SplitGroups(surrogateKeys...), SplitGroups(HeaderLines(header, further)...))
	// Fastly separates names by spaces alone, so that one may hold a comma.
	bySpaces := strings.Fields(strings.Join(surrogateKeys, " "))
	if !ok || max(len(groups), len(bySpaces)) > maxNames {
		return nil, false
	}
	groups = distinct(groups)
	if len(groups) > MaxGroups {
		return nil, false
	}
	return distinct(Spell(GroupMarks(append(groups, bySpaces...)...))), true
}

// InvalidatedGroups reads Cache-Group-Invalidation (RFC 9875 section 3). It
// reports false if it cannot tell them all.
func InvalidatedGroups(header http.Header) (groups []string, ok bool) {
	groups, ok = groupList(header["Cache-Group-Invalidation"])
	return groups, ok && len(groups) <= MaxGroups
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
