package placement

import (
	"maps"
	"net/http"
	"slices"
	"strconv"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// enteredGroups is Caddy's key for the groups, such as that of handle blocks, in which a request has taken a route.
const enteredGroups = caddy.CtxKey("route_group")

// A trial takes a request through the steps, as Caddy will take its fill.
type trial struct {
	request *http.Request
	body    []byte
	forked  bool
	entered []string // groups
	variant keys.Variant
	least   gap // that counts
}

// run reports whether the request has come to its end.
func (t *trial) run(steps []step) (ended bool, _ error) {
	for i := range steps {
		s := &steps[i]
		enters, err := t.enters(s)
		if err != nil {
			return true, err
		}
		if !enters {
			continue
		}
		if s.turnsAway {
			return true, directive.ErrAccessRule
		}
		t.handle(s)
		if ended, err := t.run(s.inner); ended || s.last {
			return true, err
		}
	}
	return false, nil
}

func (t *trial) enters(s *step) (bool, error) {
	if s.group != "" && t.hasEntered(s.group) {
		return false, nil
	}
	holds, err := t.anyHolds(s.conditions)
	if holds && s.group != "" {
		t.entered = append(t.entered, s.group)
	}
	return holds, err
}

func (t *trial) hasEntered(group string) bool {
	groups, _ := t.request.Context().Value(enteredGroups).(map[string]struct{})
	_, before := groups[group]
	return before || slices.Contains(t.entered, group)
}

func (t *trial) anyHolds(conditions []condition) (bool, error) {
	for i := range conditions {
		holds, err := t.holds(&conditions[i].first)
		if holds {
			holds, err = t.holds(&conditions[i].rest)
		}
		if holds || err != nil {
			return holds, err
		}
	}
	return len(conditions) == 0, nil
}

// holds makes a test, and counts its outcome unless the variant covers it.
func (t *trial) holds(test *test) (bool, error) {
	if !test.pure {
		t.fork()
	}
	holds, err := test.matchers.MatchWithError(t.request)
	if test.gap >= t.least {
		t.variant = t.variant.With("matcher", test.name, strconv.FormatBool(holds), strconv.FormatBool(err == nil))
	}
	return holds && err == nil, err
}

func (t *trial) handle(s *step) {
	for _, value := range s.values {
		if value.gap >= t.least {
			t.fork()
			text, _ := replacerOf(t.request).GetString(value.placeholder)
			t.variant = t.variant.With("value", value.placeholder, text)
		}
	}
	for i := range s.maybe {
		_, _ = t.holds(&s.maybe[i]) // Caddy may never get to it, so an error is just one more outcome
	}
	if s.change != nil {
		t.fork()
		s.change(t.request)
	}
}

// fork goes on with a copy that may be changed, made as a fill would send it.
func (t *trial) fork() {
	if t.forked {
		return
	}
	t.forked = true
	t.request = backend.Again(t.request.Context(), t.request, t.body)
	if t.request.Method == http.MethodHead {
		t.request.Method = http.MethodGet
	}
	maps.DeleteFunc(t.request.Header, func(name string, _ []string) bool { return isFillHeader(name) })
	t.request.Header.Set("Accept-Encoding", "identity")
}
