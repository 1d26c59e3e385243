package conf

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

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
		return options.unknown(line, parent)
	case seen[line.Word] != nil && !option.Repeats:
		return fmt.Errorf("%s is given twice, first at %s: keep one", line.Word, seen[line.Word][0])
	case line.Off() && option.Off != nil:
		option.Off()
		return nil
	case len(line.Args) < option.Min && !line.hasOnly(option.Alone):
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

func (options Options) unknown(line Line, parent string) error {
	words := strings.Join(slices.Sorted(maps.Keys(options)), ", ")
	if home := homeOf(line.Word); home != "" {
		return fmt.Errorf("%q is in the wrong block: move it to %s, or here write one of %s",
			line.Tokens[0].Text, home, words)
	}
	return fmt.Errorf("unknown word %q in %s: write one of %s", withoutAddress(line.Tokens[0].Text), parent, words)
}

// withoutAddress cuts a URL short, as it may hold a password.
func withoutAddress(text string) string {
	if scheme, _, isURL := strings.Cut(text, "://"); isURL {
		return scheme + "://..."
	}
	return text
}
