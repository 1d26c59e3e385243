package graphql

import (
	"bytes"
	"net/http"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/form"
)

// operationsField holds the JSON of a request that uploads files.
const operationsField = "operations"

// post reads a body in each way that its label allows, and as JSON under any label.
// Some servers take a member from the URL in place of the body's.
func (c *classifier) post(header http.Header, inURL call, body []byte) Kind {
	kind := c.kindOfJSON(inURL, body)
	if form.HasType(header, "application/graphql") {
		return max(kind, c.kindOfText(inURL, body))
	}
	if kind != None && !form.Labelled(header) {
		return kind
	}
	return max(kind, c.kindOfForm(header, inURL, body))
}

// kindOfJSON does not ask for valid JSON, since some servers read as far as they need.
func (c *classifier) kindOfJSON(inURL call, body []byte) Kind {
	body = bytes.TrimLeft(body, "\ufeff \t\r\n")
	if bytes.IndexByte(body, '{') < 0 || body[0] != '{' && body[0] != '[' {
		return None
	}
	document := gjson.ParseBytes(body)
	if document.IsObject() {
		return c.kindOfObject(inURL, document)
	}
	kind := None
	calls := 0
	for _, element := range document.ForEach {
		calls++
		if kind == Write || calls > maxCalls {
			return Write
		}
		if element.IsObject() {
			kind = max(kind, c.kindOfObject(inURL, element))
		}
	}
	return kind
}

func (c *classifier) kindOfObject(inURL call, object gjson.Result) Kind {
	call := inURL.copy()
	for name, value := range object.ForEach {
		call.add(name.Str, value, false)
	}
	return c.kindOf(&call)
}

// kindOfText takes the body for the document. Its operationName can only be in the URL.
func (c *classifier) kindOfText(inURL call, body []byte) Kind {
	call := inURL.copy()
	if len(body) > 0 {
		call.documents = append(call.documents, member{text: string(body), inURL: true})
	}
	return c.kindOf(&call)
}

func (c *classifier) kindOfForm(header http.Header, inURL call, body []byte) Kind {
	isOperations := func(name string) bool { return strings.EqualFold(name, operationsField) }
	isWanted := func(name string) bool { return isKnownMember(name) || isOperations(name) }
	fields, searched := form.InBody(header, body, isWanted)
	if !searched && (bytes.Contains(body, []byte("mutation")) || bytes.Contains(body, []byte("subscription"))) {
		return Write
	}
	kind := None
	call := inURL.copy()
	for _, field := range fields {
		if isOperations(field.Name) {
			kind = max(kind, c.kindOfJSON(inURL, []byte(field.Value)))
		} else {
			call.add(field.Name, gjson.Result{Type: gjson.String, Str: field.Value}, false)
		}
	}
	return max(kind, c.kindOf(&call))
}
