package conf

import (
	"errors"
	"fmt"
	"maps"
	"slices"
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
	// Off, if set, is what the one argument "off" does.
	Off func()

	secret, mayBeEmpty bool
}

// Options are the words of one block.
type Options map[string]Option

// Text is an option with one argument.
func Text(usage string, into *string) Option {
	return Option{Usage: usage, Min: 1, Max: 1, Set: func(l Line) error { *into = l.Args[0]; return nil }}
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
	return Option{Set: func(Line) error { *into = true; return nil }}
}

// Parsed is an option with one argument that parse reads.
func Parsed[T any](usage string, into *T, parse func(string) (T, error)) Option {
	return Option{Usage: usage, Min: 1, Max: 1, Set: func(l Line) (err error) { *into, err = parse(l.Args[0]); return err }}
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
	return Option{Usage: "{ ... }", Block: true, Set: func(l Line) (err error) { *into, err = parse(l); return err }}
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

// Parse applies each line of l's block, and returns where they stood.
func (l Line) Parse(options Options) (Places, error) {
	places := Places{"": {l.place}}
	for _, line := range l.block() {
		if err := options.apply(line, l.Word, places); err != nil {
			return nil, at(line.place, err)
		}
		places[line.Word] = append(places[line.Word], line.place)
		for _, arg := range line.Args {
			places[argument(line.Word, arg)] = []string{line.place}
		}
	}
	return places, nil
}

func (options Options) apply(line Line, parent string, seen Places) error {
	option, known := options[line.Word]
	usage := strings.TrimSpace(line.Word + " " + option.Usage)
	switch {
	case !known || line.Word == "":
		return fmt.Errorf("unknown word %q in %s: write one of %s", withoutAddress(line.Tokens[0].Text), parent, strings.Join(slices.Sorted(maps.Keys(options)), ", "))
	case seen[line.Word] != nil && !option.Repeats:
		return fmt.Errorf("%s is given twice, first at %s: keep one", line.Word, seen[line.Word][0])
	case line.Off() && option.Off != nil:
		option.Off()
		return nil
	case len(line.Args) < option.Min:
		return fmt.Errorf("%s lacks an argument: write %s", line.Word, usage)
	case len(line.Args) > option.Max && option.secret:
		return fmt.Errorf("%s has too many arguments: write %s", line.Word, usage)
	case len(line.Args) > option.Max:
		return fmt.Errorf("%q is one argument too many: write %s", line.Args[option.Max], usage)
	case slices.Contains(line.Args, "") && !option.mayBeEmpty:
		return fmt.Errorf("%s has an empty argument: write %s", line.Word, usage)
	case !option.Block && len(line.block()) > 0:
		return fmt.Errorf("%s opens no block: write %s", line.Word, usage)
	}
	err := option.Set(line)
	if err != nil && !isPlaced(err) {
		return fmt.Errorf("%s: %w", line.Word, err)
	}
	return err
}

// withoutAddress cuts a URL short, as it may hold a password.
func withoutAddress(text string) string {
	if scheme, _, isURL := strings.Cut(text, "://"); isURL {
		return scheme + "://..."
	}
	return text
}

// Places maps each word of a block to the file and line of its occurrences.
// The block's own line is under "". A config that came as JSON has none.
type Places map[string][]string

// Wrap adds the place of a word's nth line to err, or else the block's.
func (p Places) Wrap(word string, nth int, err error) error {
	switch lines := p[word]; {
	case err == nil:
		return nil
	case len(lines) > 0:
		return at(lines[min(nth, len(lines)-1)], err)
	case p[""] != nil:
		return at(p[""][0], err)
	}
	return err
}

// Errorf is Wrap for a new error about a word's first line.
func (p Places) Errorf(word, format string, args ...any) error {
	return p.Wrap(word, 0, fmt.Errorf(format, args...))
}

// WrapArg is Wrap for the line of a repeatable word that has this argument.
func (p Places) WrapArg(word, arg string, err error) error {
	if exact := argument(word, arg); p[exact] != nil {
		word = exact
	}
	return p.Wrap(word, 0, err)
}

func argument(word, arg string) string { return word + " " + strings.ToLower(arg) }

type placedError struct{ error }

func isPlaced(err error) bool { return errors.As(err, new(placedError)) }

func at(place string, err error) error {
	if isPlaced(err) {
		return err
	}
	return placedError{fmt.Errorf("%w, at %s", err, place)}
}
