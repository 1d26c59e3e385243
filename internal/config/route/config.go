// Package route is one route block: its config, and what that compiles to.
package route

import (
	"encoding/json"
	"fmt"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/filter"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/personal"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/prefetch"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Config is one route.
type Config struct {
	// GET, which brings HEAD along, or POST. Default: GET.
	Methods []string `json:"methods,omitempty"`
	// A pattern with :name segments and perhaps a final * or *name.
	Path string `json:"path"`
	// Names the route in keys, metrics and purges. Default: the path's words joined by "-".
	Code string `json:"code,omitempty"`
	// Named values of the request, besides those of the path.
	Params []Param `json:"params,omitempty"`
	// The key's template. Default: the code, then "." and each param.
	Key string `json:"key,omitempty"`
	// The values that params must have, or the next route is tried.
	When map[string]string `json:"when,omitempty"`
	// Caddy matchers that must hold, or the next route is tried.
	MatchRaw caddy.ModuleMap `json:"match,omitempty" caddy:"namespace=http.matchers"`
	// Templates of further names to purge by.
	Groups []string `json:"groups,omitempty"`
	// The writes and events that purge the route.
	PurgeOn []invalidate.Rule `json:"purge_on,omitempty"`

	Settings

	Personal *personal.Config `json:"personal,omitempty"`
	Filter   *filter.Config   `json:"filter,omitempty"`
	Prefetch *prefetch.Config `json:"prefetch,omitempty"`
}

// Param is a named value of the request.
type Param struct {
	Name string `json:"name"`
	// A placeholder of the request, or of the response as in {response.items.*.id}; empty for a param of the path.
	From    string `json:"from,omitempty"`
	Default string `json:"default,omitempty"`
	// "int" or "lower": normalises the value, for reads and purges alike.
	As string `json:"as,omitempty"`
}

// Settings may stand in a route, or be the defaults of all routes.
type Settings struct {
	// How long an entry is fresh, or "origin", the default, to follow the backend's headers.
	TTL TTL `json:"ttl,omitempty"`
	// Caps that TTL under scope private, for a request with credentials that may run out unseen. Default: 5m.
	PrivateTTL caddy.Duration `json:"private_ttl,omitempty"`
	// Windows with a TTL of their own; the first that applies wins.
	Peaks []Peak `json:"peaks,omitempty"`
	// The IANA name of the peaks' zone. Default: the machine's.
	Timezone string `json:"timezone,omitempty"`
	// How long past its TTL an entry may stand in for a failure.
	StaleIfError caddy.Duration `json:"stale_if_error,omitempty"`
	// How long past its TTL an entry may serve while it is refreshed.
	StaleWhileRevalidate caddy.Duration `json:"stale_while_revalidate,omitempty"`
	// What is stored. Default: 200, 203 and 204, or under "origin" what RFC 9111 allows.
	Statuses []Status `json:"statuses,omitempty"`
	// Tests of the JSON body: PATH=V, PATH!=V, PATH or !PATH.
	StoreIf []string `json:"store_if,omitempty"`
	// What credentials mean: "anonymous", the default, "private" or "shared".
	Scope string `json:"scope,omitempty"`
	// Further headers that are credentials.
	Credentials []string `json:"credentials,omitempty"`
	// Request headers that the variant covers.
	Vary []string `json:"vary,omitempty"`
	// What the variant leaves out.
	Ignore Ignore `json:"ignore,omitzero"`
	// Store despite "set-cookie", "private" or "no-store"; or keep the whole TTL despite a shorter "max-age".
	Force []string `json:"force,omitempty"`
	// Further response headers that hits do not replay.
	Strip []string `json:"strip,omitempty"`
	// "public" or "private": send a Cache-Control that ends with our copy.
	BrowserCache string `json:"browser_cache,omitempty"`
	// "zstd" or "gzip": the compressed forms to keep.
	Encode []string `json:"encode,omitempty"`
	// The most bytes of a request or response body. Default: 4 MiB.
	MaxBody int64 `json:"max_body,omitempty"`
	// The most variants of one key. Default: 256.
	MaxVariants int `json:"max_variants,omitempty"`
	// Repeat each purge after this long.
	PurgeAgain caddy.Duration `json:"purge_again,omitempty"`
	// Send reads to the backend while a write that could purge them is under way.
	Fence bool `json:"fence,omitempty"`
	// Compare hits with the backend. Default: spot checks on a catch-all with its own TTL and a fall-back.
	Verify *Verify `json:"verify,omitempty"`
	// A dry run: the backend answers every request.
	Observe bool `json:"observe,omitempty"`
	// Add the key to Cache-Status.
	Debug bool `json:"debug,omitempty"`

	// The Caddyfile words whose defaults this route does not take.
	Off []string `json:"off,omitempty"`

	At conf.Places `json:"-"`
}

// Peak is a weekly window with a TTL of its own.
type Peak struct {
	// Such as "Mon-Fri", "Sat,Sun" or "daily".
	Days string `json:"days"`
	// Such as "22:00-06:00"; the end is excluded.
	Window string         `json:"window"`
	TTL    caddy.Duration `json:"ttl"`
}

// Status is a list of codes that are stored, perhaps with a TTL of their own.
type Status struct {
	Codes []int          `json:"codes"`
	TTL   caddy.Duration `json:"ttl,omitempty"`
}

// Ignore lists names, in which * stands for any text.
type Ignore struct {
	Query  []string `json:"query,omitempty"`
	Body   []string `json:"body,omitempty"`
	Cookie []string `json:"cookie,omitempty"`
	Header []string `json:"header,omitempty"`
}

// Verify says which hits to compare with the backend.
type Verify struct {
	// Make spot checks, and act on what they find.
	Auto bool `json:"auto,omitempty"`
	// Or else compare this share of the hits.
	Percent float64 `json:"percent,omitempty"`
	// JSON paths that may differ. They hold for observe too.
	Ignore []string `json:"ignore,omitempty"`
}

// TTL is a duration, or Origin.
type TTL caddy.Duration

// Origin leaves freshness to the backend's headers.
const Origin TTL = -1

const originJSON = `"origin"`

// MarshalJSON implements json.Marshaler.
func (t TTL) MarshalJSON() ([]byte, error) {
	if t == Origin {
		return []byte(originJSON), nil
	}
	return json.Marshal(int64(t))
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *TTL) UnmarshalJSON(data []byte) error {
	if string(data) == originJSON {
		*t = Origin
		return nil
	}
	if err := (*caddy.Duration)(t).UnmarshalJSON(data); err != nil {
		return fmt.Errorf(`ttl %s is not a duration: write one such as "10m", or "origin"`, data)
	}
	return nil
}
