package conf

import (
	"errors"
	"fmt"
	"strings"
)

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
	if strings.HasSuffix(err.Error(), ", at "+place) { // Caddy's own parsers say it too
		return placedError{err}
	}
	return placedError{fmt.Errorf("%w, at %s", err, place)}
}
