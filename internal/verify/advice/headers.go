package advice

import (
	"hash/maphash"
	"iter"
	"regexp"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	maxFills            = 256 // the variants of one route whose latest fill is remembered
	maxFillHeaders      = 32  // a fill with more unknown headers is passed over
	maxHeaderNames      = 64  // of one route
	leastUnchanged      = 5
	unchangedPerChanged = 100 // the data may change between two fills, so a rare new body is no proof against a header
)

// plainHeaderName is a name that is short, and that means only itself on a line of a Caddyfile.
var plainHeaderName = regexp.MustCompile(`^[\w.-]{1,64}$`)

var digestSeed = maphash.MakeSeed()

// fill holds the digests of one response's body, and of each unknown header of its request.
type fill struct {
	body    uint64
	headers map[string]uint64
}

// splits records how unknown request headers have split one route's entries.
type splits struct {
	latest  map[keys.Variant]fill
	headers *table[split]
}

// split counts the pairs of fills that differed in one header, by whether their bodies differed too.
type split struct{ unchanged, changed uint64 }

// Filled notes a response that a route has stored. The variant is the one that the request would have without its
// unknown headers, so two fills that share it were kept apart by those alone.
func (r *Recorder) Filled(code string, variant keys.Variant, unknown iter.Seq2[string, []string], body []byte) {
	var headers map[string]uint64
	for name, lines := range unknown {
		if len(headers) == maxFillHeaders || !plainHeaderName.MatchString(name) {
			return
		}
		if headers == nil {
			headers = map[string]uint64{}
		}
		headers[name] = maphash.String(digestSeed, strings.Join(lines, "\n"))
	}
	s := r.splitsOf(code, headers != nil)
	if s == nil {
		return
	}
	now := fill{body: maphash.Bytes(digestSeed, body), headers: headers}
	r.mu.Lock()
	defer r.mu.Unlock()
	s.add(variant, now)
}

// splitsOf is nil for a route that has never seen an unknown header, whose fills then cost no digest.
func (r *Recorder) splitsOf(code string, start bool) *splits {
	r.mu.Lock()
	defer r.mu.Unlock()
	if start && r.splits[code] == nil {
		r.splits[code] = &splits{latest: map[keys.Variant]fill{}, headers: newTable[split](maxHeaderNames)}
	}
	return r.splits[code]
}

func (s *splits) add(variant keys.Variant, now fill) {
	if last, known := s.latest[variant]; known {
		s.compare(last, now)
	} else if len(s.latest) == maxFills {
		for other := range s.latest {
			delete(s.latest, other)
			break
		}
	}
	s.latest[variant] = now
}

// compare credits an unchanged body to each header that differs. It blames a changed one on those of them with the
// least credit, so that a request id is not blamed for what a tenant's header beside it does.
func (s *splits) compare(last, now fill) {
	var differing []*split
	for name, value := range last.headers {
		if other, sent := now.headers[name]; !sent || other != value {
			differing = append(differing, s.headers.add(name))
		}
	}
	for name := range now.headers {
		if _, sent := last.headers[name]; !sent {
			differing = append(differing, s.headers.add(name))
		}
	}
	leastCredit := ^uint64(0)
	for _, header := range differing {
		leastCredit = min(leastCredit, header.unchanged)
	}
	for _, header := range differing {
		if last.body == now.body {
			header.unchanged++
		} else if header.unchanged == leastCredit {
			header.changed++
		}
	}
}

// NeedlessHeaders lists the unknown headers that split a route's entries without changing them, each with the
// fills that it has cost. Those for which counts is false are left out, since the config has dealt with them.
func (r *Recorder) NeedlessHeaders(code string, counts func(name string) bool) []Count {
	r.mu.Lock()
	defer r.mu.Unlock()
	needless := newTable[struct{}](maxHeaderNames)
	if s := r.splits[code]; s != nil {
		for name, header := range s.headers.rows {
			unchanged := header.value.unchanged
			if counts(name) && unchanged >= max(leastUnchanged, header.value.changed*unchangedPerChanged) {
				needless.rows[name] = &row[struct{}]{count: unchanged}
			}
		}
	}
	return needless.top(strings.Compare)
}
