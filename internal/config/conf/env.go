package conf

import (
	"fmt"
	"os"
	"regexp"
	"strings"
)

var envPattern = regexp.MustCompile(`\{env\.[^{}]+\}`)

// Expander replaces each {env.X} in a setting.
type Expander func(text string) (string, error)

// FromEnvironment is the Expander of a config that is about to run. It refuses a variable that is empty.
func FromEnvironment(text string) (expanded string, err error) {
	expanded = envPattern.ReplaceAllStringFunc(text, func(placeholder string) string {
		name := placeholder[len("{env.") : len(placeholder)-1]
		value := os.Getenv(name)
		if value == "" {
			err = fmt.Errorf("%s is unset or empty: set %s in Caddy's environment", placeholder, name)
		}
		return value
	})
	return expanded, err
}

// Unexpanded is the Expander for checking a config that may run elsewhere.
// Its stand-ins pass for a secret, a host or the start of a URL.
func Unexpanded(text string) (string, error) {
	if strings.HasPrefix(text, "{env.") {
		text = "http://" + text
	}
	return envPattern.ReplaceAllString(text, "0"), nil
}

// UsesEnvironment reports whether a setting holds an {env.X}.
func UsesEnvironment(text string) bool { return envPattern.MatchString(text) }

// placeholderPattern finds a name with a dot in braces anywhere, and any name in braces that is the whole text.
// Other braces may be part of a random secret.
var placeholderPattern = regexp.MustCompile(`\{[A-Za-z_]+\.[^{}]*\}|^\{\$?\w+\}$`)

// UsesAnotherPlaceholder reports whether a setting holds one such as {file.X}, which no Expander replaces.
func UsesAnotherPlaceholder(text string) bool {
	return placeholderPattern.MatchString(envPattern.ReplaceAllString(text, ""))
}

var tagPattern = regexp.MustCompile(`^[^{}]*(\{[^{}.]+\}[^{}]*)?$`)

// KeyName expands the name of a Redis key that belongs to the user. It may hold one Cluster hash tag.
func KeyName(text string, expand Expander) (string, error) {
	name, err := expand(text)
	if err == nil && (name == "" || !tagPattern.MatchString(name)) {
		err = fmt.Errorf("%q is not a fixed name: of placeholders, only {env.X} works here", text)
	}
	return name, err
}
