// Package override finds the methods that a write asks its backend to act on in place of its own.
package override

import (
	"bytes"
	"net/http"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/form"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const maxNamed = 16

// Methods are those that a backend may take a request for, besides its own.
type Methods struct {
	// Named are in upper case.
	Named []string
	// Any says that the request could not be searched, and so may name any method.
	Any bool
}

// InHead reads the override headers, and _method in the query.
func InHead(r *http.Request) Methods {
	m := Methods{Named: keys.MethodOverrides(r.Header)}
	return m.with(form.InQuery(r.URL.RawQuery, isMethodField))
}

// MayBeInBody reports whether a request has a body in which backends look for _method.
func MayBeInBody(r *http.Request) bool {
	return r.Method == http.MethodPost && r.ContentLength != 0 && form.Labelled(r.Header)
}

// In reads the head and the decoded body. A body that is not whole may hold any method.
func In(r *http.Request, body []byte, whole bool) Methods {
	m := InHead(r)
	if !MayBeInBody(r) {
		return m
	}
	fields, ok := form.InBody(r.Header, body, isMethodField)
	if !whole || !ok && bytes.Contains(bytes.ToLower(body), []byte("_method")) {
		m.Any = true
	}
	return m.with(fields)
}

// isMethodField takes any letter case, for Slim's _METHOD. PHP reads a dot in a name as an underscore.
func isMethodField(name string) bool {
	name = strings.TrimLeft(name, " ")
	return strings.EqualFold(name, "_method") || strings.EqualFold(name, ".method")
}

func (m Methods) with(fields []form.Field) Methods {
	for _, field := range fields {
		method := strings.ToUpper(strings.TrimSpace(field.Value))
		switch {
		case method == "" || slices.Contains(m.Named, method):
		case len(m.Named) >= maxNamed:
			m.Any = true
		default:
			m.Named = append(m.Named, method)
		}
	}
	return m
}

// InDoubt reports whether the request has an override, or may have one.
func (m Methods) InDoubt() bool { return m.Any || len(m.Named) > 0 }

// Allows reports whether the backend may act on a method.
func (m Methods) Allows(method string) bool { return m.Any || slices.Contains(m.Named, method) }

// Contradicts reports whether the request names another method than its own.
func (m Methods) Contradicts(own string) bool {
	return slices.ContainsFunc(m.Named, func(method string) bool { return method != own })
}
