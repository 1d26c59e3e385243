package keys

import (
	"net/http"
	"strings"
)

// cookies yields each cookie as sent. net/http's parser drops those that it
// finds malformed, which a backend may still accept.
func cookies(header http.Header) func(yield func(name, value string) bool) {
	return func(yield func(name, value string) bool) {
		for _, line := range header["Cookie"] {
			for cookie := range strings.SplitSeq(line, ";") {
				name, value := cutCookie(cookie)
				if (name != "" || value != "") && !yield(name, value) {
					return
				}
			}
		}
	}
}

// Cookie reads one cookie. It is ambiguous if its name occurs twice, in any letter case.
func Cookie(header http.Header, name string) (value Value) {
	alike := 0
	for cookie, text := range cookies(header) {
		if strings.EqualFold(cookie, name) {
			alike++
		}
		if cookie == name {
			value = Text(text)
		}
	}
	if alike > 1 {
		return Value{State: Ambiguous}
	}
	return value
}

// cookieLines is the Cookie header without the ignored cookies. With none of those, it is as it was sent.
func (c *Credentials) cookieLines(header http.Header) []string {
	if len(c.IgnoredCookies) == 0 {
		return header["Cookie"]
	}
	var kept []string
	ignored := false
	for _, line := range header["Cookie"] {
		for cookie := range strings.SplitSeq(line, ";") {
			cookie = strings.Trim(cookie, " \t")
			if name, _ := cutCookie(cookie); !c.isCookie(name) {
				ignored = true
			} else if cookie != "" {
				kept = append(kept, cookie)
			}
		}
	}
	switch {
	case !ignored:
		return header["Cookie"]
	case kept == nil:
		return nil
	}
	return []string{strings.Join(kept, "; ")}
}

func cutCookie(cookie string) (name, value string) {
	name, value, _ = strings.Cut(cookie, "=")
	return strings.Trim(name, " \t"), strings.Trim(value, " \t")
}
