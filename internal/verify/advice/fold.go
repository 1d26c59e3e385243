package advice

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// ID stands in a folded name for a segment that is no word.
const ID = ":id"

// MaxFoldedPath is the length of the longest folded path.
const MaxFoldedPath = maxSegments*(1+maxNameBytes) + len("/*")

const (
	maxSegments  = 12 // of a folded path; a * stands for the rest
	maxNameBytes = 32
	maxWordBytes = 16
	// Shorter words may be abbreviations, such as xmlrpc, and are too short to be secrets.
	leastRandomBytes = 7
	separators       = "-_."
)

// These words have digits and are no ids.
var (
	version    = regexp.MustCompile(`^v\d{1,2}(\.\d)?((alpha|beta)\d?)?$`)
	withDigits = []string{"oauth2", "2fa", "s3", "i18n", "ipv4", "ipv6", "md5", "sha1", "sha256"}
)

// FoldedName names a write by its method and its escaped path, with all that may be an id or a secret
// folded: POST /tracking/:id. The result is safe to print, and to paste into a Caddyfile.
func FoldedName(method, path string) string {
	name := append(make([]byte, 0, 128), foldedMethod(method)...)
	name = append(name, ' ')
	return string(AppendFoldedPath(name, path))
}

// AppendFoldedPath appends the path alone, folded as in FoldedName. That takes MaxFoldedPath bytes at most, and
// allocates nothing, since each hit on a route with spot checks comes here.
func AppendFoldedPath(dst []byte, path string) []byte {
	segments := 0
	for segment := range strings.SplitSeq(strings.TrimPrefix(path, "/"), "/") {
		dst = append(dst, '/')
		segments++
		switch {
		case segments > maxSegments:
			return append(dst, '*')
		case IsName(segment):
			dst = append(dst, segment...)
		default:
			dst = append(dst, ID...)
		}
	}
	return dst
}

func foldedMethod(method string) string {
	if method == "" || len(method) > maxWordBytes || !IsName(strings.ToLower(method)) {
		return "OTHER"
	}
	return strings.ToUpper(method)
}

// IsName reports whether a text looks like a name that a programmer chose, and not like an id, a token or
// what a user typed: a few words in ASCII, joined by separators or capitals.
func IsName(text string) bool {
	if len(text) > maxNameBytes {
		return false
	}
	capitals := 0
	start := 0 // of the word in hand
	for i, c := range text {
		switch {
		case c >= 'a' && c <= 'z':
			continue
		case c >= 'A' && c <= 'Z':
			capitals++
		case strings.ContainsRune(separators, c):
		default:
			return text[0] == 'v' && version.MatchString(text) || slices.Contains(withDigits, text)
		}
		if looksRandom(text[start:i]) {
			return false
		}
		start = i
	}
	manyCapitals := len(text) > len("JSON") && capitals*5 > len(text)*2
	return !manyCapitals && !looksRandom(text[start:])
}

// looksRandom judges one word by its length, and by how it could be spoken.
func looksRandom(word string) bool {
	word = strings.Trim(word, separators)
	if len(word) < leastRandomBytes {
		return false
	}
	var vowels, rare, run, longestRun int
	for _, c := range word {
		run++
		switch unicode.ToLower(c) {
		case 'a', 'e', 'i', 'o', 'u', 'y':
			vowels++
			run = 0
		case 'j', 'q', 'x', 'z':
			rare++
		}
		longestRun = max(longestRun, run)
	}
	hexadecimal := strings.Trim(word, "abcdefABCDEF") == ""
	return len(word) > maxWordBytes || hexadecimal || vowels*7 < len(word) || longestRun > 4 || rare > 1
}
