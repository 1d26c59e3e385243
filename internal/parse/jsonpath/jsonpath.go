// Package jsonpath finds a member of a JSON document by a dotted path.
//
// gjson's own paths take the first of two members with one name, where most
// backends take the last, and give meaning to characters such as * and #.
package jsonpath

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"
)

// Path is a list of member names and array indexes. The empty path is the whole document.
type Path []string

// foreign finds an empty name, a placeholder, or the syntax of other path languages, which would never match.
var foreign = regexp.MustCompile(`(^|\.)[*#]?(\.|$)|[{}]|^\$\.|\[[^\]]`)

// Parse reads a path such as "data.items.0".
func Parse(text string) (Path, error) {
	if text == "" {
		return nil, nil
	}
	if foreign.MatchString(text) {
		return nil, notAPath(text)
	}
	return strings.Split(text, "."), nil
}

func notAPath(text string) error {
	return fmt.Errorf("%q is not a JSON path: write member names and indexes joined by dots, as in data.items.0", text)
}

// Document parses data, if it is whole and valid JSON.
func Document(data []byte) (gjson.Result, bool) {
	if !json.Valid(data) {
		return gjson.Result{}, false
	}
	return gjson.Parse(string(data)), true
}

// Find returns the value at the path; its Index is its offset in the document.
// It is ambiguous when a name on the way occurs twice, in any letter case,
// since parsers disagree on which one counts.
func (p Path) Find(document gjson.Result) (found gjson.Result, ambiguous bool) {
	found = document
	for _, name := range p {
		var twice bool
		found, twice = Member(found, name)
		ambiguous = ambiguous || twice
	}
	return found, ambiguous
}

// Miscased reports whether a name on the path occurs only in another letter case, which some parsers accept.
func (p Path) Miscased(document gjson.Result) bool {
	for _, name := range p {
		member, _ := Member(document, name)
		for key := range document.ForEach {
			if !member.Exists() && strings.EqualFold(key.Str, name) {
				return true
			}
		}
		document = member
	}
	return false
}

// Member is Find for a path of one name.
func Member(parent gjson.Result, name string) (found gjson.Result, ambiguous bool) {
	if parent.IsArray() {
		if index, err := strconv.Atoi(name); err == nil && index >= 0 {
			found = element(parent, index)
		}
		return found, false
	}
	if !parent.IsObject() {
		return found, false
	}
	alike := 0
	for key, value := range parent.ForEach {
		if strings.EqualFold(key.Str, name) {
			alike++
		}
		if key.Str == name {
			found = value
		}
	}
	return found, alike > 1
}

func element(array gjson.Result, index int) gjson.Result {
	for _, value := range array.ForEach {
		if index == 0 {
			return value
		}
		index--
	}
	return gjson.Result{}
}

// Around returns the text of data before and after a value found in it.
func Around(data []byte, value gjson.Result) (before, after []byte) {
	// A whole document's Raw runs on to the end of the data.
	end := value.Index + len(strings.TrimRight(value.Raw, " \t\r\n"))
	return data[:value.Index], data[end:]
}

// Text is a string's content, or any other value as it is written.
func Text(value gjson.Result) string {
	if value.Type == gjson.String {
		return value.Str
	}
	return strings.TrimSpace(value.Raw)
}
