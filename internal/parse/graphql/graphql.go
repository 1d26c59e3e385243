// Package graphql tells a GraphQL read from a write, and a failed answer from a good one.
//
// Servers differ in where they look for an operation. A request is a read only if it is one to each of them.
package graphql

import (
	"net/http"
	"slices"
)

// Kind is what a request is to GraphQL. That of a batch is the highest of its operations'.
type Kind uint8

// The kinds of request, from the safest to cache.
const (
	// None is no GraphQL: it has no query, or one that is no string, or that does not parse and names no write.
	None Kind = iota
	Query
	// HashOnly is a POST that names a persisted operation, which may be a mutation.
	HashOnly
	// Write is a mutation, a subscription, or an operation that cannot be told.
	Write
)

// Past a limit, a request is a write.
const (
	maxTokens        = 15_000 // of a document; the parser recurses, and has no other bound on its depth
	maxTokensOfBatch = 20 * maxTokens
	maxCalls         = 100_000 // of a batch
	maxMembers       = 1000    // queries and operation names of a call
)

// Classify reads a request's URL and, of a POST, its whole decoded body.
func Classify(r *http.Request, body []byte) Kind {
	if r.URL.RawQuery == "" && len(body) == 0 {
		return None
	}
	c := classifier{path: r.URL.Path, tokensLeft: maxTokensOfBatch}
	inURL := callInURL(r.URL.RawQuery)
	if r.Method == http.MethodPost {
		return c.post(r.Header, inURL, body)
	}
	kind := c.kindOf(&inURL)
	if kind == HashOnly { // servers refuse a mutation by GET
		return Query
	}
	return kind
}

// classifier holds what the calls of one request share.
type classifier struct {
	path       string
	tokensLeft int
}

func (c *classifier) kindOf(call *call) Kind {
	if len(call.documents)+len(call.names) > maxMembers {
		return Write
	}
	kind := None
	for _, document := range call.documents {
		// A text has no more tokens than bytes.
		c.tokensLeft -= min(len(document.text), maxTokens)
		if c.tokensLeft < 0 {
			return Write
		}
		kind = max(kind, kindOfDocument(document.text, call.selected(document)))
	}
	switch {
	case kind != None && call.hasRivalDocuments():
		return Write
	case call.isPersisted(c.path) && (kind == None || !slices.ContainsFunc(call.documents, member.isExact)):
		return max(kind, HashOnly)
	}
	return kind
}
