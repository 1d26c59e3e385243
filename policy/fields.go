package policy

import (
	"net/http"
	"net/textproto"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dunglas/httpsfv"
)

// directives is a Cache-Control field: lower-case names, and their arguments.
type directives map[string]string

// parseDirectives reads Cache-Control (RFC 9111 section 5.2). The first of two
// directives with one name counts (section 4.2.1), and a bad one spoils no other.
func parseDirectives(lines []string) directives {
	if len(lines) == 0 {
		return nil
	}
	found := directives{}
	for _, line := range lines {
		for _, item := range splitList(line) {
			name, argument, _ := strings.Cut(item, "=")
			name = strings.ToLower(strings.TrimSpace(name))
			if !found.has(name) {
				found[name] = strings.Trim(argument, `"`)
			}
			found.addMisspelled(item)
		}
	}
	return found
}

// addMisspelled finds the bans in an item such as "private; max-age=60", whose
// writer forgot the comma. Such an item can forbid, but never permit.
func (d directives) addMisspelled(item string) {
	unquoted, _, _ := strings.Cut(item, `"`)
	isSeparator := func(r rune) bool { return r == ';' || r == ' ' || r == '\t' }
	for word := range strings.FieldsFuncSeq(strings.ToLower(unquoted), isSeparator) {
		if (word == "private" || word == "no-store" || word == "no-cache") && !d.has(word) {
			d[word] = ""
		}
	}
}

// splitList splits at the commas outside quoted strings (RFC 9110 section 5.6.1).
func splitList(line string) (items []string) {
	start := 0
	quoted := false
	for i := 0; i < len(line); i++ {
		switch {
		case line[i] == '"':
			quoted = !quoted
		case line[i] == '\\' && quoted:
			i++
		case line[i] == ',' && !quoted:
			items = append(items, strings.TrimSpace(line[start:i]))
			start = i + 1
		}
	}
	if quoted { // an open quote must not hide a no-store
		return append(items, strings.FieldsFunc(line[start:], func(r rune) bool { return r == ',' || r == ' ' })...)
	}
	return append(items, strings.TrimSpace(line[start:]))
}

// parseTargeted reads CDN-Cache-Control. It is nil if the field is absent,
// empty or no dictionary, and must then be ignored (RFC 9213 section 2.1).
func parseTargeted(lines []string) directives {
	dictionary, err := httpsfv.UnmarshalDictionary(lines)
	if err != nil || len(dictionary.Names()) == 0 {
		return nil
	}
	found := directives{}
	for _, name := range dictionary.Names() {
		member, _ := dictionary.Get(name)
		item, _ := member.(httpsfv.Item)
		if number, ok := item.Value.(int64); ok {
			found[name] = strconv.FormatInt(number, 10)
		} else if item.Value != false {
			found[name] = ""
		}
	}
	return found
}

// SaysNoStore reports whether a header's Cache-Control has no-store.
func SaysNoStore(header http.Header) bool {
	return parseDirectives(header["Cache-Control"]).has("no-store")
}

func (d directives) has(name string) bool {
	_, ok := d[name]
	return ok
}

// seconds is a directive's argument; a bad one is zero, which makes a response stale (RFC 9111 section 4.2.1).
func (d directives) seconds(name string) time.Duration {
	return deltaSeconds(d[name])
}

// deltaSeconds follows RFC 9111 section 1.2.2, which caps a number that is too large.
func deltaSeconds(text string) time.Duration {
	if text == "" || strings.Trim(text, "0123456789") != "" {
		return 0
	}
	seconds, _ := strconv.ParseUint(text, 10, 64)
	return time.Duration(min(seconds, 1<<31)) * time.Second
}

// ageValue reads the first member of Age, and ignores a bad one (RFC 9111 section 5.1).
func ageValue(header http.Header) time.Duration {
	first, _, _ := strings.Cut(header.Get("Age"), ",")
	return deltaSeconds(strings.TrimSpace(first))
}

// time.Parse alone takes one-digit hours, runs of spaces and any zone name.
var dateForms = []struct {
	shape  *regexp.Regexp
	layout string
}{
	{regexp.MustCompile(`^[A-Z]{3}, \d\d [A-Z]{3} \d{4} \d\d:\d\d:\d\d GMT$`), http.TimeFormat},
	{regexp.MustCompile(`^[A-Z]{6,9}, \d\d-[A-Z]{3}-\d\d \d\d:\d\d:\d\d GMT$`), "Monday, 02-Jan-06 15:04:05 GMT"},
	{regexp.MustCompile(`^[A-Z]{3} [A-Z]{3} [ \d]\d \d\d:\d\d:\d\d \d{4}$`), time.ANSIC},
}

// parseDate reads a field that holds one HTTP-date (RFC 9110 section 5.6.7),
// in any letter case (RFC 9111 section 4.2).
func parseDate(lines []string) (time.Time, bool) {
	if len(lines) != 1 {
		return time.Time{}, false
	}
	text := strings.ToUpper(lines[0])
	for _, form := range dateForms {
		if form.shape.MatchString(text) {
			date, err := time.Parse(form.layout, text)
			return date, err == nil
		}
	}
	return time.Time{}, false
}

// Vary lists the request headers that select a response (RFC 9111 section 4.1),
// sorted. Accept-Encoding is left out, since a fill asks for no encoding.
func Vary(header http.Header) (names []string) {
	for _, line := range header["Vary"] {
		for _, item := range splitList(line) {
			if name := textproto.CanonicalMIMEHeaderKey(item); name != "" && name != "Accept-Encoding" {
				names = append(names, name)
			}
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// Transformable reports whether a cache may compress the response (RFC 9111 section 5.2.2.6).
// A digest of the body would be false for the compressed one.
func Transformable(header http.Header) bool {
	for _, name := range []string{"Content-Encoding", "Content-Digest", "Repr-Digest", "Digest", "Content-Md5"} {
		if header[name] != nil {
			return false
		}
	}
	return !parseDirectives(header["Cache-Control"]).has("no-transform")
}

// AsksForBytes reports whether a request has a Range in the one unit that a cache knows (RFC 9110 section 14.1).
func AsksForBytes(request http.Header) bool {
	lines := request["Range"]
	return len(lines) > 0 && strings.HasPrefix(lines[0], "bytes=")
}
