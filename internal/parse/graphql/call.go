package graphql

import (
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/form"
)

// The members of a call.
const (
	queryMember      = "query"
	nameMember       = "operationName"
	variablesMember  = "variables"
	extensionsMember = "extensions"
	documentIDMember = "documentId"
)

var (
	// otherIDMembers name a persisted operation for Relay and some servers, and much else for other APIs.
	otherIDMembers = []string{"id", "doc_id", "queryId"}
	knownMembers   = append(
		[]string{queryMember, nameMember, variablesMember, extensionsMember, documentIDMember}, otherIDMembers...)
)

// call is all that a server might read of one operation's request.
type call struct {
	documents []member
	names     []member

	hasHash       bool // in the extensions, or as a documentId with its prefix
	hasDocumentID bool
	hasOtherID    bool
	hasVariables  bool
}

// member is a query or an operationName.
type member struct {
	text     string
	inURL    bool
	miscased bool // Go's and .NET's servers read it, and others do not
}

func (m member) isExact() bool { return !m.miscased }

func isKnownMember(name string) bool { return knownAs(name) != "" }

func knownAs(name string) string {
	for _, known := range knownMembers {
		if strings.EqualFold(name, known) {
			return known
		}
	}
	return ""
}

func callInURL(query string) (c call) {
	for _, field := range form.InQuery(query, isKnownMember) {
		c.add(field.Name, gjson.Result{Type: gjson.String, Str: field.Value}, true)
	}
	return c
}

// add takes a member. An empty value and null stand for none.
func (c *call) add(name string, value gjson.Result, inURL bool) {
	known := knownAs(name)
	m := member{text: value.Str, inURL: inURL, miscased: name != known}
	switch known {
	case "":
	case queryMember:
		if m.text != "" {
			c.documents = append(c.documents, m)
		}
	case nameMember:
		c.names = append(c.names, m)
	case variablesMember:
		c.hasVariables = true
	case extensionsMember:
		c.hasHash = c.hasHash || holdsHash(value)
	case documentIDMember:
		c.hasHash = c.hasHash || strings.HasPrefix(m.text, "sha256:")
		c.hasDocumentID = c.hasDocumentID || m.text != ""
	default:
		c.hasOtherID = c.hasOtherID || m.text != "" || value.Type == gjson.Number
	}
}

// copy starts a call of the body from that of the URL, which the calls of a batch share.
func (c *call) copy() call {
	other := *c
	other.documents = slices.Clip(c.documents)
	other.names = slices.Clip(c.names)
	return other
}

// holdsHash takes extensions as an object, or as the JSON text of one.
func holdsHash(extensions gjson.Result) bool {
	if extensions.Type == gjson.String {
		extensions = gjson.Parse(extensions.Str)
	}
	for name, value := range extensions.ForEach {
		if strings.EqualFold(name.Str, "persistedQuery") && value.Type != gjson.Null {
			return true
		}
	}
	return false
}

// isPersisted reports whether the call names a stored operation. Other APIs
// have ids too, so one counts only beside another sign of GraphQL.
func (c *call) isPersisted(path string) bool {
	if c.hasHash || c.hasDocumentID && (c.hasVariables || c.names != nil) {
		return true
	}
	return (c.hasDocumentID || c.hasOtherID) && strings.Contains(strings.ToLower(path), "graphql")
}

func (c *call) hasRivalDocuments() bool {
	return slices.ContainsFunc(c.documents, func(m member) bool { return m.text != c.documents[0].text })
}

// selected is the name that each server would pick the document's operation by, or else "".
func (c *call) selected(document member) string {
	certain := false
	for _, name := range c.names {
		if name.text != c.names[0].text {
			return ""
		}
		certain = certain || name.isExact() && name.inURL == document.inURL
	}
	if !certain {
		return ""
	}
	return c.names[0].text
}
