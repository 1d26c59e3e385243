package override

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

const (
	urlencoded = "application/x-www-form-urlencoded"
	multipart  = "multipart/form-data; boundary=b"
	putPart    = "--b\r\nContent-Disposition: form-data; name=\"_method\"\r\n\r\nput\r\n"
)

func spell(m Methods) string {
	if m.Any {
		return "any"
	}
	return strings.Join(m.Named, " ")
}

func TestWhereAMethodMayBeNamed(t *testing.T) {
	var many string
	for i := range maxNamed + 1 {
		many += fmt.Sprintf("_method=M%d&", i)
	}
	for _, c := range []struct{ line, contentType, body, want string }{
		{"POST /?a=1&method=PUT", urlencoded, "b=_method", ""},
		{"POST /?_method=put", "", "", "PUT"},
		{"PUT /?a=1;%5Fmethod=Delete", "", "", "DELETE"},
		{"POST /?_method=", "", "", ""},
		{"POST /", urlencoded, "a=1&_method=delete", "DELETE"},
		{"POST /", urlencoded, "_METHOD=PUT&.method=PATCH&_method=put", "PUT PATCH"},
		{"POST /", "", "_method=PUT", "PUT"},
		{"POST /?_method=PATCH", multipart, putPart + "--b--\r\n", "PATCH PUT"},
		{"POST /", multipart, putPart, "any"},
		{"POST /", multipart, "broken", ""},
		{"POST /", urlencoded, many, "any"},
		{"POST /", "application/json", `"&_method=PUT&"`, ""},
		{"PUT /", urlencoded, "_method=DELETE", ""},
	} {
		method, target, _ := strings.Cut(c.line, " ")
		r := httptest.NewRequest(method, target, strings.NewReader(c.body))
		r.Header.Set("Content-Type", c.contentType)
		if got := spell(In(r, []byte(c.body), true)); got != c.want {
			t.Errorf("%s with %.40q: got %q, want %q", c.line, c.body, got, c.want)
		}
	}
}

func TestAFormThatWasNotReadMayHoldAnyMethod(t *testing.T) {
	for contentType, want := range map[string]bool{urlencoded: true, multipart: true, "image/png": false} {
		r := httptest.NewRequest(http.MethodPost, "/", strings.NewReader("large"))
		r.Header.Set("Content-Type", contentType)
		m := In(r, nil, false)
		if m.InDoubt() != want || m.Allows("DELETE") != want || m.Contradicts("POST") {
			t.Errorf("%s: got %+v", contentType, m)
		}
	}
}

func TestOnlyAnotherMethodContradicts(t *testing.T) {
	for query, want := range map[string]bool{"": false, "_method=post": false, "_method=put": true} {
		if got := InHead(httptest.NewRequest(http.MethodPost, "/?"+query, nil)).Contradicts("POST"); got != want {
			t.Errorf("%q: got %t", query, got)
		}
	}
}
