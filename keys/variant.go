package keys

import (
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
)

// orderCounts narrows the variant of a request in which a backend can see an order.
const orderCounts = "order"

// The reasons that a request has no variant.
var (
	errAmbiguous = errors.New("the request is ambiguous")
	ErrTooLarge  = errors.New("the request is past a limit")
)

// Variant is the identity of one response: 160 bits of a SHA-256.
type Variant [20]byte

// fields is what a variant is the hash of. Each text follows its length and
// each list its count, so that two different requests never read alike.
type fields []byte

func (f fields) count(n int) fields { return binary.AppendUvarint(f, uint64(n)) }

func (f fields) text(text string) fields { return append(f.count(len(text)), text...) }

func (f fields) list(texts []string) fields {
	f = f.count(len(texts))
	for _, text := range texts {
		f = f.text(text)
	}
	return f
}

func (f fields) pairs(pairs []pair) fields {
	f = f.count(len(pairs))
	for _, p := range sortPairs(pairs) {
		f = f.text(p.name).text(p.raw)
	}
	return f
}

func (f fields) sum() Variant {
	sum := sha256.Sum256(f)
	return Variant(sum[:])
}

// With returns the variant narrowed by further texts.
func (v Variant) With(texts ...string) Variant {
	var space [256]byte
	return fields(append(space[:0], v[:]...)).list(texts).sum()
}

// Varying returns the variant narrowed by some request headers.
func (v Variant) Varying(names []string, header http.Header) Variant {
	return new(Credentials).Varying(v, names, header)
}

// Varying narrows a variant by the request headers that a response's Vary names. Ignored cookies do not count.
func (c *Credentials) Varying(v Variant, names []string, header http.Header) Variant {
	var space [256]byte
	f := fields(append(space[:0], v[:]...)).text("vary")
	for _, name := range names {
		lines := header[name]
		if name == "Cookie" {
			lines = c.cookieLines(header)
		}
		f = f.header(name, lines)
	}
	return f.sum()
}

// header adds a header, normalised as RFC 9111 section 4.1 allows.
func (f fields) header(name string, lines []string) fields {
	value := strings.Join(lines, ",")
	if strings.Contains(value, ",") && !strings.Contains(value, `"`) && kindOf(name) != secretHeader {
		items := strings.Split(value, ",")
		for i := range items {
			items[i] = strings.Trim(items[i], " \t")
		}
		value = strings.Join(items, ",")
	}
	if name == "Accept-Language" {
		value = strings.ToLower(value)
	}
	return f.text(name).count(min(len(lines), 1)).text(value)
}

// Coverage is what the variants of one route cover.
type Coverage struct {
	Vary        []string // in canonical case
	ParamQuery  []string // query names that count through a param instead
	IgnoreQuery Globs
	IgnoreBody  Globs // dotted paths
	Credentials Credentials
	Private     bool // the credentials count

	// UnknownHeaders count, but for those that IgnoreHeaders match in lower case. Variant leaves them to UnknownDigest.
	UnknownHeaders bool
	IgnoreHeaders  Globs
}

// Variant identifies the response to a request. The seed stands for the route,
// and values are its params'.
func (c *Coverage) Variant(seed Variant, r *Request, values []string) (Variant, error) {
	var space [512]byte
	f := fields(append(space[:0], seed[:]...)).origin(r.HTTP).list(values)
	for _, name := range c.Vary {
		f = f.header(name, r.HTTP.Header[name])
	}
	if r.HTTP.Method == http.MethodPost {
		f = f.count(1)
	} else {
		f = f.count(0)
	}
	original, _ := r.HTTP.Context().Value(caddyhttp.OriginalRequestCtxKey).(http.Request)
	f = f.path(original.URL).path(r.HTTP.URL)

	var pairSpace [8]pair
	query, ok := appendPairs(pairSpace[:0], r.HTTP.URL.RawQuery, c.ParamQuery, c.IgnoreQuery)
	if !ok {
		return Variant{}, ErrTooLarge
	}
	f = f.pairs(query)
	if c.Private {
		f = c.Credentials.appendTo(f, r)
	}
	if len(r.rawBody) > 0 {
		body, err := c.bodyDigest(r)
		if err != nil {
			return Variant{}, err
		}
		f = append(f, body[:]...)
	}
	return f.sum().inOrderOf(r.HTTP.URL.RawQuery, c.IgnoreQuery), nil
}

// Origin is the variant of a seed at the request's scheme and host alone.
func Origin(seed Variant, r *http.Request) Variant {
	var space [256]byte
	return fields(append(space[:0], seed[:]...)).origin(r).sum()
}

// origin adds the scheme and host, also as a proxy in front reports them.
func (f fields) origin(r *http.Request) fields {
	scheme := "http"
	if r.TLS != nil {
		scheme = "https"
	}
	f = f.text(scheme).text(strings.ToLower(r.Host))
	return f.list(r.Header["X-Forwarded-Host"]).list(r.Header["X-Forwarded-Proto"])
}

func (f fields) path(u *url.URL) fields {
	if u == nil {
		return f.text("").text("")
	}
	return f.text(u.Path).text(u.RawPath)
}
