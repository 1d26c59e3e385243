package events

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/jsonpath"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Source is where events come from.
type Source struct {
	// "stream", "list" or "channel".
	Kind string `json:"kind"`
	// The key or channel, outside the cache's prefix; {env.X} is allowed.
	Name string `json:"name"`
	// The path of the member that names an event. Default: type.
	Type string `json:"type,omitempty"`
}

// SourceOption is the Caddyfile word for a source.
func SourceOption(into *[]Source) conf.Option {
	return conf.Each("stream|channel|list NAME [type=PATH]", 2, into, func(line conf.Line) (Source, error) {
		options, err := conf.Pairs(line.Args[2:], "type")
		return Source{Kind: strings.ToLower(line.Args[0]), Name: line.Args[1], Type: options["type"]}, err
	})
}

// Expanded checks the source, and returns it with its name expanded.
func (s Source) Expanded(expand conf.Expander) (_ Source, err error) {
	if !slices.Contains([]string{"stream", "list", "channel"}, s.Kind) {
		return s, fmt.Errorf("%q is not a kind of source: write stream, list or channel", s.Kind)
	}
	if _, err = jsonpath.Parse(s.Type); err != nil {
		return s, err
	}
	s.Name, err = conf.KeyName(s.Name, expand)
	return s, err
}

func (s Source) String() string { return s.Kind + ":" + s.Name }

// Event is something that has happened, as a JSON object.
type Event struct {
	Type    string
	Members *keys.Document
}

// Parse reads an event of this source.
func (s Source) Parse(data []byte) (Event, error) {
	members := keys.JSONDocument(data)
	if !members.IsObject() {
		return Event{}, errors.New("the event is not a JSON object")
	}
	path := cmp.Or(s.Type, "type")
	name := members.Member(strings.Split(path, ".")...)
	if name.State != keys.Present {
		return Event{}, fmt.Errorf("the event has no single %q member to name it", path)
	}
	return Event{name.Text, members}, nil
}
