package invalidate

import (
	"net/http"
	"slices"
	"strings"

	"github.com/dunglas/httpsfv"
)

const (
	maxGroupsOfEntry = 256
	maxGroupsOfWrite = 1000
)

// NamedGroups lists the marks of the groups that a backend put its response in,
// by Cache-Groups (RFC 9875 section 2) or Surrogate-Key. It reports false if it
// cannot tell them all: such a response could miss its purge.
func NamedGroups(header http.Header) (marks []string, ok bool) {
	groups, ok := groupList(header["Cache-Groups"])
	line := strings.Join(header["Surrogate-Key"], " ")
	// Fastly separates names by spaces, so that one may hold a comma. Others separate them by commas.
	bySpaces := strings.Fields(line)
	byBoth := strings.Fields(strings.ReplaceAll(line, ",", " "))
	if !ok || len(groups)+max(len(bySpaces), len(byBoth)) > maxGroupsOfEntry {
		return nil, false
	}
	purge := Purge{Groups: slices.Concat(groups, bySpaces, byBoth)}
	return distinct(purge.GroupMarks()), true
}

// InvalidatedGroups reads Cache-Group-Invalidation (RFC 9875 section 3). It
// reports false if it cannot tell them all.
func InvalidatedGroups(header http.Header) (groups []string, ok bool) {
	groups, ok = groupList(header["Cache-Group-Invalidation"])
	return groups, ok && len(groups) <= maxGroupsOfWrite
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
