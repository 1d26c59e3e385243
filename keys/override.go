package keys

import (
	"net/http"
	"slices"
	"strings"
)

var overrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override"}

// MethodOverrides lists the methods that headers ask the backend to use instead.
func MethodOverrides(header http.Header) (methods []string) {
	for _, name := range overrideHeaders {
		for _, method := range header[name] {
			methods = append(methods, strings.ToUpper(method))
		}
	}
	return methods
}

// Misleading reports whether the backend may act on another request than the one that we see.
func Misleading(header http.Header) bool {
	return HidesHeaders(header) || MethodOverrides(header) != nil
}

// HidesHeaders reports whether Connection names headers, which a proxy drops after we have read them.
func HidesHeaders(header http.Header) bool {
	for _, line := range header["Connection"] {
		for option := range strings.SplitSeq(line, ",") {
			isOption := func(plain string) bool { return strings.EqualFold(plain, strings.TrimSpace(option)) }
			if !slices.ContainsFunc(plainConnectionOptions, isOption) {
				return true
			}
		}
	}
	return false
}

var plainConnectionOptions = []string{"keep-alive", "close", "upgrade", "te", "http2-settings", ""}
