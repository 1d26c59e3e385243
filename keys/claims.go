package keys

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
)

// claimStep is the first name of a path of claims, in brackets or plain, and the dot after it.
var claimStep = regexp.MustCompile(`^(?:\[([^\[\]]+)\]|([^.\[\]]+))(\.|$)`)

// parseClaim reads a path such as [https://example.com/org].id, in which brackets hold a name with dots.
func parseClaim(text string) (path jsonpath.Path, _ error) {
	if !strings.ContainsAny(text, "[]") {
		if _, address, isURL := strings.Cut(text, "://"); isURL && strings.Contains(address, ".") {
			return nil, fmt.Errorf("%q would be split at its dots: put it in brackets, as in {jwt.[%s]}", text, text)
		}
		return jsonpath.ParseEach(text)
	}
	for rest := text; ; {
		step := claimStep.FindStringSubmatch(rest)
		if step == nil {
			return nil, fmt.Errorf("%q is not a claim: join names by dots, "+
				"and put one that has dots in brackets, as in {jwt.[https://example.com/org].id}", text)
		}
		path = append(path, step[1]+step[2])
		if step[3] == "" {
			return path, nil
		}
		rest = rest[len(step[0]):]
	}
}
