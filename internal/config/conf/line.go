// Package conf reads Caddyfile blocks from tables of options, and lets an
// error found later still name the line that caused it.
package conf

import (
	"fmt"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
)

const maxNesting = 8

// Line is one line of a Caddyfile, with the block that it opens.
type Line struct {
	Word   string // the first, in lower case
	Args   []string
	Tokens []caddyfile.Token // the whole line and its block
	place  string
	depth  int
}

// Read takes the dispenser's next line.
func Read(d *caddyfile.Dispenser) Line {
	d.Next()
	return newLine(d.NextSegment(), 0)
}

func newLine(tokens []caddyfile.Token, depth int) Line {
	d := caddyfile.NewDispenser(tokens)
	d.Next()
	line := Line{
		Word:   strings.ToLower(d.Val()),
		Tokens: tokens,
		place:  fmt.Sprintf("%s:%d", d.File(), d.Line()),
		depth:  depth,
	}
	line.Args = d.RemainingArgs()
	return line
}

func (l Line) block() (lines []Line) {
	d := caddyfile.NewDispenser(l.Tokens)
	d.Next()
	d.RemainingArgs()
	for l.depth < maxNesting && d.NextBlock(0) {
		lines = append(lines, newLine(d.NextSegment(), l.depth+1))
	}
	return lines
}

// Off reports whether the line's one argument is "off".
func (l Line) Off() bool { return l.hasOnly("off") }

func (l Line) hasOnly(arg string) bool { return len(l.Args) == 1 && strings.EqualFold(l.Args[0], arg) }
