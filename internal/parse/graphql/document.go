package graphql

import (
	"crypto/sha256"
	"regexp"
	"strings"
	"sync"

	"github.com/vektah/gqlparser/v2/ast"
	"github.com/vektah/gqlparser/v2/parser"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/memcache"
)

const remembered = 10_000

var writeWord = regexp.MustCompile(`\b(?:mutation|subscription)\b`)

// kinds spares a hit the parser: an application sends few documents, with many variables.
var kinds = sync.OnceValue(func() memcache.Cache[memcache.Digest, Kind] {
	return memcache.ByDigest(remembered, memcache.One[memcache.Digest, Kind])
})

// kindOfDocument judges the operation that a name selects. The name is "" if there is none for certain.
func kindOfDocument(text, name string) Kind {
	if !strings.Contains(text, "{") { // each operation has one, and few search terms do
		return None
	}
	key := digest(text, name)
	kind, known := kinds().GetIfPresent(key)
	if !known {
		kind = parse(text, name)
		kinds().Set(key, kind)
	}
	return kind
}

func digest(text, name string) memcache.Digest {
	ofText := sha256.Sum256([]byte(text))
	var space [128]byte
	both := append(space[:0], ofText[:]...)
	sum := sha256.Sum256(append(both, name...))
	return memcache.Digest(sum[:])
}

func parse(text, name string) Kind {
	document, err := parser.ParseQueryWithTokenLimit(&ast.Source{Input: text}, maxTokens)
	switch {
	case err != nil && strings.Contains(err.Error(), "exceeded token limit"): // the error has no type of its own
		return Write
	case err != nil && writeWord.MatchString(text): // a server may know syntax that is newer than the parser's
		return Write
	case err != nil || len(document.Operations) == 0:
		return None
	}
	operation := selectOperation(document.Operations, name)
	if operation == nil || operation.Operation != ast.Query {
		return Write
	}
	return Query
}

// selectOperation returns nil in doubt, where the parser's ForName would take the first.
func selectOperation(operations ast.OperationList, name string) (selected *ast.OperationDefinition) {
	if len(operations) == 1 {
		return operations[0]
	}
	for _, operation := range operations {
		if name == "" || operation.Name != name {
			continue
		}
		if selected != nil {
			return nil
		}
		selected = operation
	}
	return selected
}
