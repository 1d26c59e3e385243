package personal

import (
	"encoding/binary"
	"math"
	"math/big"
	"regexp"

	"github.com/tidwall/gjson"
	"golang.org/x/text/collate"
	"golang.org/x/text/language"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
)

// The first byte of a column's key orders the types.
const (
	rankFalse = 1 + iota
	rankTrue
	rankNumber
	rankText
	rankNull = 0xFF // in either direction
)

var numberPattern = regexp.MustCompile(`^-?\d{1,100}(\.\d{1,100})?([eE][+-]?\d{1,2})?$`)

type column struct {
	path     jsonpath.Path
	descends bool
}

// sorter makes keys that order rows when compared as bytes, so that a hit merges without parsing.
type sorter struct {
	columns  []column
	collator *collate.Collator
	buffer   collate.Buffer
}

func newSorter(columns []column) *sorter {
	return &sorter{columns: columns, collator: collate.New(language.Und)}
}

func (s *sorter) key(row gjson.Result) (key []byte, ok bool) {
	for _, c := range s.columns {
		value, ambiguous := c.path.Find(row)
		if ambiguous || value.Type == gjson.JSON {
			return nil, false
		}
		start := len(key)
		key = s.appendValue(key, value)
		if c.descends && value.Type != gjson.Null {
			invert(key[start:])
		}
	}
	return key, true
}

func invert(key []byte) {
	for i := range key {
		key[i] = ^key[i]
	}
}

func (s *sorter) appendValue(key []byte, value gjson.Result) []byte {
	text := jsonpath.Text(value)
	switch {
	case value.Type == gjson.Null:
		return append(key, rankNull)
	case value.Type == gjson.False:
		return append(key, rankFalse)
	case value.Type == gjson.True:
		return append(key, rankTrue)
	case numberPattern.MatchString(text):
		// A float and what it misses, since 64-bit ids have more digits than one float.
		exact, _, _ := big.ParseFloat(text, 10, 192, big.ToNearestEven)
		near, _ := exact.Float64()
		rest, _ := exact.Sub(exact, big.NewFloat(near)).Float64()
		return appendNumber(key, near, rest)
	case value.Type == gjson.Number:
		return appendNumber(key, value.Num, 0)
	default:
		return s.appendText(key, text)
	}
}

func (s *sorter) appendText(key []byte, text string) []byte {
	s.buffer.Reset()
	key = append(key, rankText)
	for _, b := range s.collator.KeyFromString(&s.buffer, text) {
		key = append(key, b)
		if b == 0 {
			key = append(key, 1) // so that 0 0 ends the text, and sorts before any longer one
		}
	}
	return append(key, 0, 0)
}

func appendNumber(key []byte, near, rest float64) []byte {
	key = append(key, rankNumber)
	key = appendFloat(key, near)
	return appendFloat(key, rest)
}

func appendFloat(key []byte, f float64) []byte {
	bits := math.Float64bits(math.Abs(f)) | 1<<63
	if f < 0 {
		bits = ^bits
	}
	return binary.BigEndian.AppendUint64(key, bits)
}
