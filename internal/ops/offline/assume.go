package offline

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/jwt"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
	"github.com/caddyrediscache/caddy-redis-cache/internal/pipeline"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// assume makes up each value that only Redis or the backend knows: {session.a} is the text SESSION.a.
// The request has such a session if it has the cookie, whatever that holds.
func assume(d *directive.Directive, r *http.Request, given Given) pipeline.Assumptions {
	made := madeUp{}
	for _, trigger := range d.Triggers() {
		for _, source := range trigger.Sources() {
			made.add(source, "")
		}
	}
	for _, target := range d.Targets {
		for _, param := range target.Params {
			made.add(param.Source, param.As)
			for _, trigger := range slices.Concat(target.Triggers, d.Rules.Outside) {
				if source, bound := trigger.Sources()[param.Name]; bound && param.As == "int" {
					made.add(source, param.As)
				}
			}
		}
	}

	assumed := pipeline.Assumptions{
		Session:        keys.JSONDocument(given.Session),
		Gates:          map[string]*keys.Document{},
		Response:       made.below("response").document(),
		ResponseHeader: http.Header{},
	}
	if given.Session == nil && d.Sessions != nil && keys.Cookie(r.Header, d.Sessions.Cookie).State == keys.Present {
		assumed.Session = made.below("session").document()
	}
	assumed.Token = assumeToken(d, r, given)
	for _, g := range d.Gates {
		assumed.Gates[g.Config.Name] = made.below("gate").below(g.Config.Name).document()
	}
	for name, value := range made.below("response_header") {
		text, _ := value.(string)
		assumed.ResponseHeader.Set(name, text)
	}
	return assumed
}

// assumeToken takes the claims that are given for those of a valid token, or else reads the request's own.
func assumeToken(d *directive.Directive, r *http.Request, given Given) jwt.Token {
	switch {
	case d.Tokens == nil:
		return jwt.Token{}
	case given.Claims != nil:
		return jwt.Token{State: jwt.Valid, Claims: keys.JSONDocument(given.Claims)}
	}
	return d.Tokens.Assume(r.Header, time.Now())
}

// madeUp is a tree of values, by the words of their placeholders.
type madeUp map[string]any

func (m madeUp) below(word string) madeUp {
	if _, ok := m[word].(madeUp); !ok {
		m[word] = madeUp{}
	}
	return m[word].(madeUp)
}

func (m madeUp) add(source keys.Source, as string) {
	if source.Kind()&(keys.FromSession|keys.FromGate|keys.FromResponse|keys.FromResponseHeader) == 0 {
		return
	}
	words := strings.Split(source.Identity(), ".")
	last := len(words) - 1
	for _, word := range words[:last] {
		m = m.below(word)
	}
	if as == "int" {
		m[words[last]] = "0"
	} else if m[words[last]] == nil {
		m[words[last]] = strings.ToUpper(words[0]) + "." + strings.Join(words[1:], ".")
	}
}

// MarshalJSON makes an array of one element where a path has a *.
func (m madeUp) MarshalJSON() ([]byte, error) {
	if element, isList := m[jsonpath.Every]; isList {
		return json.Marshal([]any{element})
	}
	return json.Marshal(map[string]any(m))
}

func (m madeUp) document() *keys.Document {
	data, _ := json.Marshal(m)
	return keys.JSONDocument(data)
}
