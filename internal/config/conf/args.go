package conf

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"
	"github.com/dustin/go-humanize"
)

// Duration reads a length of time that is not negative.
func Duration(text string) (caddy.Duration, error) {
	duration, err := caddy.ParseDuration(strings.ToLower(text))
	// 1M could be a month.
	if err != nil || duration < 0 || strings.HasSuffix(text, "M") {
		return 0, fmt.Errorf("%q is not a duration: write a number and a unit, as in 250ms, 30s, 10m, 1h or 7d", text)
	}
	return caddy.Duration(duration), nil
}

// Positive reads a duration of at least a millisecond.
func Positive(text string) (caddy.Duration, error) {
	duration, err := Duration(text)
	if err == nil && time.Duration(duration) < time.Millisecond {
		err = fmt.Errorf("%q is too short: write 1ms or more", text)
	}
	return duration, err
}

// Size reads a number of bytes.
func Size(text string) (int64, error) {
	size, err := humanize.ParseBytes(text)
	// 1,5MB would be read as 15MB.
	if err != nil || size == 0 || size > 1<<50 || strings.Contains(text, ",") {
		return 0, fmt.Errorf("%q is not a size: write one such as 512KiB or 64MiB", text)
	}
	return int64(size), nil
}

// Spaced refuses arguments that are written as "a, b". It quotes none, since they may be secrets.
func Spaced(args []string) error {
	for _, arg := range args[:max(len(args)-1, 0)] {
		if strings.HasSuffix(arg, ",") {
			return errors.New("a comma would be part of the argument before it: " +
				"separate arguments with spaces alone")
		}
	}
	return nil
}

// Pairs reads NAME=VALUE arguments. If names are given, no others are allowed.
func Pairs(args []string, names ...string) (map[string]string, error) {
	if len(args) == 0 {
		return nil, nil
	}
	if err := Spaced(args); err != nil {
		return nil, err
	}
	pairs := map[string]string{}
	for _, arg := range args {
		name, value, _ := strings.Cut(arg, "=")
		if names != nil {
			name = strings.ToLower(name)
		}
		switch {
		case name == "" || value == "":
			return nil, fmt.Errorf("%q is not NAME=VALUE: write both, with no spaces around the =", arg)
		case strings.HasPrefix(value, `"`) || strings.HasPrefix(value, "'"):
			return nil, fmt.Errorf("%s would take the quotes for part of the value: "+
				"leave them out, or put them around the whole argument", arg)
		case names != nil && !slices.Contains(names, name):
			return nil, fmt.Errorf("%q is unknown: write %s=VALUE", arg, strings.Join(names, "=VALUE or "))
		case pairs[name] != "":
			return nil, fmt.Errorf("%q is given twice: keep one", name)
		}
		pairs[name] = value
	}
	return pairs, nil
}

// MethodsAndPath splits arguments such as "GET POST /a x=1" or "GET|POST /a" at the path.
func MethodsAndPath(args []string) (methods []string, path string, rest []string, err error) {
	for i, arg := range args {
		if strings.Contains(arg, "/") || arg == "*" {
			return methods, arg, args[i+1:], nil
		}
		isSeparator := func(r rune) bool { return r == '|' || r == ',' }
		methods = append(methods, strings.FieldsFunc(strings.ToUpper(arg), isSeparator)...)
	}
	return nil, "", nil, fmt.Errorf("%q holds no path: write one that starts with a slash", strings.Join(args, " "))
}
