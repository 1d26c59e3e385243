package conf

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
)

// Many is an Option's Max when it has no limit.
const Many = 1 << 16

// Option is one word that a block allows.
type Option struct {
	Usage    string // its arguments, for error messages
	Min, Max int    // how many it takes
	Repeats  bool
	Block    bool // it may open a block
	Set      func(Line) error
	// Alone, if set, is an argument that needs no others, whatever Min says.
	Alone string
	// Off, if set, is what the one argument "off" does.
	Off func()

	secret, mayBeEmpty bool
}

// Options are the words of one block.
type Options map[string]Option

// Text is an option with one argument.
func Text(usage string, into *string) Option {
	return Option{Usage: usage, Min: 1, Max: 1, Set: func(l Line) error {
		*into = l.Args[0]
		return nil
	}}
}

// List is an option whose arguments add up over its lines.
func List(usage string, into *[]string) Option {
	return Option{Usage: usage, Min: 1, Max: Many, Repeats: true, Set: func(l Line) error {
		*into = append(*into, l.Args...)
		return Spaced(l.Args)
	}}
}

// Flag is an option without arguments.
func Flag(into *bool) Option {
	return Option{Set: func(Line) error {
		*into = true
		return nil
	}}
}

// Parsed is an option with one argument that parse reads.
func Parsed[T any](usage string, into *T, parse func(string) (T, error)) Option {
	return Option{Usage: usage, Min: 1, Max: 1, Set: func(l Line) (err error) {
		*into, err = parse(l.Args[0])
		return err
	}}
}

// Word is an option with one argument in any letter case.
func Word(usage string, into *string) Option {
	return Parsed(usage, into, func(text string) (string, error) { return strings.ToLower(text), nil })
}

// Count is an option with one positive whole number.
func Count(into *int) Option {
	return Parsed("NUMBER", into, func(text string) (int, error) {
		count, err := strconv.Atoi(text)
		if err != nil || count < 1 {
			return 0, fmt.Errorf("%q is not a count: write a whole number from 1 up", text)
		}
		return count, nil
	})
}

// Period is an option with one positive duration.
func Period(into *caddy.Duration) Option { return Parsed("DURATION", into, Positive) }

// Nested is an option that takes no arguments and opens a block.
func Nested[T any](into **T, parse func(Line) (*T, error)) Option {
	return Option{Usage: "{ ... }", Block: true, Set: func(l Line) (err error) {
		*into, err = parse(l)
		return err
	}}
}

// Each is a repeatable option; parse makes one element of each line.
func Each[T any](usage string, minArgs int, into *[]T, parse func(Line) (T, error)) Option {
	return Option{Usage: usage, Min: minArgs, Max: Many, Repeats: true, Set: func(l Line) error {
		element, err := parse(l)
		*into = append(*into, element)
		return err
	}}
}

// Words is List in any letter case.
func Words(usage string, into *[]string) Option {
	option := List(usage, into)
	option.Set = func(l Line) error {
		for _, word := range l.Args {
			*into = append(*into, strings.ToLower(word))
		}
		return Spaced(l.Args)
	}
	return option
}

// MaybeEmpty is Text for an argument that may be "".
func MaybeEmpty(usage string, into **string) Option {
	option := Parsed(usage, into, func(text string) (*string, error) { return &text, nil })
	option.mayBeEmpty = true
	return option
}

// Secret keeps the option's arguments out of error messages.
func (o Option) Secret() Option {
	o.secret = true
	return o
}

// WithBlock lets the option open a block.
func (o Option) WithBlock() Option {
	o.Block = true
	return o
}
