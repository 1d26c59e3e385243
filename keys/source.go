package keys

import (
	"errors"
	"fmt"
	"net/textproto"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/caddyconfig/caddyfile"
	"github.com/caddyserver/caddy/v2/caddyconfig/httpcaddyfile"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
)

// Kind is where a Source takes its value from. Kinds combine as a set.
type Kind uint16

// The kinds of Source.
const (
	FromLiteral Kind = 1 << iota
	FromParam
	FromQuery
	FromHeader
	FromCookie
	FromCaddy
	FromBody
	FromSession
	FromGate
	FromResponse
	FromResponseHeader
	FromEvent
	FromItem
	FromRow
	FromJWT

	// FromRequest is all that is known before the backend answers.
	FromRequest = FromParam | FromQuery | FromHeader | FromCookie | FromCaddy | FromBody | FromLogin | FromGate
)

var namespaces = []struct {
	prefix string
	kind   Kind
}{
	{"param.", FromParam},
	{"query.", FromQuery},
	{"http.request.uri.query.", FromQuery},
	{"header.", FromHeader},
	{"http.request.header.", FromHeader},
	{"cookie.", FromCookie},
	{"http.request.cookie.", FromCookie},
	{"body.", FromBody},
	{"session.", FromSession},
	{"jwt.", FromJWT},
	{"gate.", FromGate},
	{"response.", FromResponse},
	{"response_header.", FromResponseHeader},
	{"event.", FromEvent},
	{"item.", FromItem},
	{"row.", FromRow},
}

// Caddy turns a placeholder that it does not know into nothing, so only these pass.
var (
	caddyFamilies = []string{
		"env.", "system.", "http.vars.", "http.auth.", "http.regexp.", "http.matchers.",
		"http.request.tls.", "http.request.host.labels.", "http.request.uri.path.",
		"http.request.orig_uri.", "http.request.remote.",
	}
	caddyRequestWords = []string{
		"host", "hostport", "port", "method", "orig_method", "scheme", "proto", "remote",
		"uri", "uri.path", "uri.query", "uri.prefixed_query", "orig_uri",
	}
)

var caddyShorthands = httpcaddyfile.NewShorthandReplacer()

// Source is a compiled placeholder, or a literal.
type Source struct {
	kind Kind
	text string        // as written
	name string        // of the param, header, cookie, gate or Caddy placeholder; or the literal
	path jsonpath.Path // within a document
}

// ParseSource reads one whole placeholder or a literal. It must be of an
// allowed kind; params lists the names that {name} may refer to.
func ParseSource(text string, allowed Kind, params []string) (Source, error) {
	s, err := ParseListSource(text, allowed, params)
	if err == nil && s.isList() {
		return s, fmt.Errorf("the * in %s gives many values, and one value is needed here: "+
			"write an index, as in data.items.0", text)
	}
	return s, err
}

// ParseListSource is ParseSource for a place that takes many values. A JSON path may then
// have * for each element, as in {body.items.*.id}; Value.Elements lists what it finds.
func ParseListSource(text string, allowed Kind, params []string) (Source, error) {
	s, err := parseSource(text, params)
	switch {
	case errors.Is(err, errUnknownPlaceholder) && allowed&FromParam == 0:
		return s, fmt.Errorf("%w %s: use one of %s", err, text, describeKinds(allowed))
	case errors.Is(err, errUnknownPlaceholder):
		return s, fmt.Errorf("%w %s: use %s, or one of %s",
			err, text, describeParams(params), describeKinds(allowed&^FromParam))
	case err != nil:
		return s, err
	case s.kind&allowed != 0:
		return s, nil
	case s.kind == FromLiteral:
		return s, fmt.Errorf("%q is not a placeholder: write one such as {query.%s}", text, text)
	}
	return s, fmt.Errorf("%s has no value here: use one of %s", text, describeKinds(allowed))
}

func parseSource(text string, params []string) (Source, error) {
	if !strings.ContainsAny(text, "{}") {
		return Source{kind: FromLiteral, text: text, name: text}, nil
	}
	inner := strings.TrimSuffix(strings.TrimPrefix(text, "{"), "}")
	if len(inner) != len(text)-2 || inner == "" || strings.ContainsAny(inner, "{} ") {
		return Source{}, fmt.Errorf("%q must be one whole placeholder, as in {body.id}, or plain text", text)
	}
	if slices.Contains(params, inner) {
		return Source{kind: FromParam, text: text, name: inner}, nil
	}
	for _, param := range params {
		if short := "{" + param + "}"; longForm(short) == text {
			return Source{}, fmt.Errorf("%s is Caddy's short form of %s: write {param.%s}", short, text, param)
		}
	}
	for _, namespace := range namespaces {
		if rest, ok := strings.CutPrefix(inner, namespace.prefix); ok && rest != "" {
			return namespaced(Source{kind: namespace.kind, text: text, name: rest}, params)
		}
	}
	return caddySource(text)
}

var errUnknownPlaceholder = errors.New("unknown placeholder")

func caddySource(text string) (Source, error) {
	name := strings.Trim(longForm(text), "{}")
	word, inRequest := strings.CutPrefix(name, "http.request.")
	if inRequest && slices.Contains(caddyRequestWords, word) ||
		slices.ContainsFunc(caddyFamilies, func(family string) bool { return strings.HasPrefix(name, family) }) {
		return Source{kind: FromCaddy, text: text, name: name}, nil
	}
	if word == "uuid" {
		return Source{}, errors.New("{uuid} is Caddy's request id, new each time: " +
			"for a param named uuid write {param.uuid}")
	}
	return Source{}, errUnknownPlaceholder
}

func namespaced(s Source, params []string) (_ Source, err error) {
	switch s.kind {
	case FromParam:
		if !slices.Contains(params, s.name) {
			err = fmt.Errorf("unknown param in %s: use %s", s.text, describeParams(params))
		}
	case FromHeader, FromResponseHeader:
		s.name = textproto.CanonicalMIMEHeaderKey(s.name)
	case FromGate:
		var member string
		s.name, member, _ = strings.Cut(s.name, ".")
		if member == "" {
			return s, fmt.Errorf("%s names no member: write {gate.NAME.member}", s.text)
		}
		s.path, err = jsonpath.ParseEach(member)
	case FromJWT:
		s.path, err = parseClaim(s.name)
	case FromBody, FromSession, FromResponse, FromEvent, FromItem:
		s.path, err = jsonpath.ParseEach(s.name)
	}
	return s, err
}

// longForm spells a placeholder as it arrives from a site block.
func longForm(placeholder string) string {
	segment := caddyfile.Segment{{Text: placeholder}}
	caddyShorthands.ApplyToSegment(&segment)
	return segment[0].Text
}

func describeParams(params []string) string {
	if len(params) == 0 {
		return "a param (there is none yet: add :name to the path, or a param line)"
	}
	return "a param ({" + strings.Join(params, "}, {") + "})"
}

func describeKinds(kinds Kind) string {
	var forms []string
	for _, namespace := range namespaces {
		if kinds&namespace.kind != 0 && !strings.HasPrefix(namespace.prefix, "http.") {
			forms = append(forms, "{"+namespace.prefix+"*}")
		}
	}
	return strings.Join(forms, ", ")
}

func (s Source) String() string { return s.text }

func (s Source) isList() bool { return slices.Contains(s.path, jsonpath.Every) }

// Kind says where the value comes from.
func (s Source) Kind() Kind { return s.kind }

// Name is the param, query name, header, cookie, gate or Caddy placeholder that is read, or the literal.
func (s Source) Name() string { return s.name }

// Identity is the same for each spelling of one source.
func (s Source) Identity() string {
	name := s.name
	if s.kind == FromGate {
		name += "." + strings.Join(s.path, ".")
	}
	for _, namespace := range namespaces {
		if namespace.kind == s.kind {
			return namespace.prefix + name
		}
	}
	return name
}

// lastWord is as it was typed: a header's is not in canonical case.
func (s Source) lastWord() string {
	inner := strings.Trim(s.text, "{}")
	return inner[strings.LastIndex(inner, ".")+1:]
}
