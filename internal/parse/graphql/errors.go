package graphql

import (
	"bytes"
	"encoding/json"

	"github.com/tidwall/gjson"
)

// HasErrors reports whether a response, or any of a batch, has errors. Null and an empty list are none.
func HasErrors(body []byte) bool {
	if !json.Valid(body) { // such as the parts of a deferred response
		return bytes.Contains(body, []byte(`"errors"`))
	}
	document := gjson.ParseBytes(body)
	if !document.IsArray() {
		return resultHasErrors(document)
	}
	for _, result := range document.ForEach {
		if resultHasErrors(result) {
			return true
		}
	}
	return false
}

func resultHasErrors(result gjson.Result) bool {
	for name, value := range result.ForEach {
		// Array is empty for null, and holds any other value that is no array.
		if name.Str == "errors" && len(value.Array()) > 0 {
			return true
		}
	}
	return false
}
