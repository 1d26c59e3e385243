package admin

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/readset"
	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

// Entry is the answer to GET entry. It holds no body, which may be one user's.
type Entry struct {
	Key      string    `json:"key"`
	Variants []Variant `json:"variants"`
	// Fills are the fetches in progress.
	Fills int `json:"fills"`
	// UnlistedUsers counts those whose variants are left out, where very many share the key.
	UnlistedUsers int `json:"unlisted_users,omitempty"`
}

// Variant is one stored response.
type Variant struct {
	Status      int      `json:"status"`
	AgeSeconds  int64    `json:"age_seconds"`
	Bytes       int      `json:"bytes"`
	ContentType string   `json:"content_type,omitempty"`
	ETag        string   `json:"etag"`
	Encodings   []string `json:"encodings,omitempty"`
	Vary        []string `json:"vary,omitempty"`
	Groups      []string `json:"groups,omitempty"`
	// Reads is its read set: *, or each TABLE and TABLE:COLUMN=HASH.
	Reads []string `json:"reads,omitempty"`
}

func getEntry(n *node.Node, r *http.Request) (any, error) {
	key := r.URL.Query().Get("key")
	if key == "" {
		return nil, refuse(http.StatusBadRequest,
			"entry needs a key: write entry?key=KEY, percent-encoded and without the prefix")
	}
	if err := checkKey(key); err != nil {
		return nil, err
	}
	contents, err := n.Store.Inspect(key)
	entry := Entry{
		Key:           key,
		Variants:      variantsOf(contents, n.Now()),
		Fills:         contents.Fills,
		UnlistedUsers: contents.UnlistedOwners,
	}
	switch {
	case errors.Is(err, store.ErrForeign):
		return nil, refuse(http.StatusConflict, "%q: %w", key, err)
	case err != nil:
		return nil, refuse(http.StatusServiceUnavailable, "%w", err)
	case len(entry.Variants)+entry.Fills > 0:
		return entry, nil
	case n.Prefix != "" && strings.HasPrefix(key, n.Prefix):
		return nil, refuse(http.StatusNotFound,
			"nothing is stored at %q: name the key without the prefix %q", key, n.Prefix)
	}
	return nil, refuse(http.StatusNotFound, "nothing is stored at %q", key)
}

func variantsOf(contents store.Contents, now time.Time) []Variant {
	variants := []Variant{}
	for _, e := range contents.Entries {
		if e.IsSignpost() {
			continue
		}
		v := Variant{
			Status:      e.Status,
			AgeSeconds:  int64(e.Age(now) / time.Second),
			Bytes:       len(e.Body),
			ContentType: strings.Join(e.Header.Values("Content-Type"), ", "),
			ETag:        e.ETag,
			Vary:        e.Vary,
			Reads:       readset.Items(e.Groups),
		}
		for _, encoding := range e.Encodings {
			v.Encodings = append(v.Encodings, encoding.Name)
		}
		for _, group := range e.Groups {
			if mark, _ := invalidate.ParseMark(group); !mark.IsOfReadSet() {
				v.Groups = append(v.Groups, mark.Name)
			}
		}
		variants = append(variants, v)
	}
	slices.SortFunc(variants, func(a, b Variant) int {
		return cmp.Or(cmp.Compare(a.AgeSeconds, b.AgeSeconds), cmp.Compare(a.ETag, b.ETag))
	})
	return variants
}
