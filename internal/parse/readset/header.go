package readset

import (
	"net/url"
	"regexp"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// The cache asks for a read set with WantHeader, and the backend gives it in Header.
const (
	WantHeader = "Want-Cache-Reads"
	Header     = "Cache-Reads"
)

const maxHeaderBytes = 8 << 10

// item is TABLE or TABLE:COLUMN=HASH[.HASH...]. A name has only the characters that percent-encoding leaves.
var item = regexp.MustCompile(`^([\w.~$%-]+)(?::([\w.~$%-]+)=([[:xdigit:]]{8}(?:\.[[:xdigit:]]{8})*))?$`)

// Parse reads the lines of the header. One that is missing, malformed or too long means Everything.
func Parse(lines []string) []Tag {
	text := strings.Join(lines, ",")
	if len(text) > maxHeaderBytes {
		return []Tag{Everything}
	}
	var tags []Tag
	for written := range strings.SplitSeq(text, ",") {
		ofItem, ok := parseItem(strings.Trim(written, " \t"))
		tags = append(tags, ofItem...)
		if !ok || len(tags) > invalidate.MaxGroups {
			return []Tag{Everything}
		}
	}
	return tags
}

func parseItem(written string) (tags []Tag, ok bool) {
	parts := item.FindStringSubmatch(written)
	// A dot that is not encoded is most likely that of schema.table, which no change would ever purge.
	if parts == nil || strings.Contains(parts[1], ".") {
		return nil, false
	}
	table, badTable := url.PathUnescape(parts[1])
	column, badColumn := url.PathUnescape(parts[2])
	if badTable != nil || badColumn != nil {
		return nil, false
	}
	if column == "" {
		return []Tag{Table(table)}, true
	}
	tags = []Tag{AnyRow(table), AnyValue(table, column)}
	for hash := range strings.SplitSeq(strings.ToLower(parts[3]), ".") {
		tags = append(tags, hashed(table, column, hash))
	}
	return tags, true
}
