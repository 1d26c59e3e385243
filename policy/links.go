package policy

import (
	"bytes"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// reasonSignedLink is given for a response with a presigned link that has run out, or is about to.
const reasonSignedLink Reason = "signed-link"

const (
	// A link that ran out more than longDead ago is old content, such as one that a user has pasted into a comment.
	longDead = time.Hour
	// A number above maxUnixSeconds would be past the year 5000, so it counts milliseconds.
	maxUnixSeconds = 1e11
	// linkEnds are the bytes that end a URL in JSON, HTML or a Link header.
	linkEnds = " \t\r\n\"<>"
)

// unescapeLink undoes what JSON, HTML and an enclosing URL do to the separators in a link's query.
var unescapeLink = strings.NewReplacer(
	`\u0026amp;`, "&", `\u0026`, "&", "&amp;", "&", "&#38;", "&", "&#x26;", "&", "%26", "&",
	"?", "&", "%3F", "&", "%3f", "&",
	`\u003d`, "=", `\u003D`, "=", "&#61;", "=", "&#x3D;", "=", "%3D", "=", "%3d", "=",
	"%253A", ":", "%253a", ":", "%3A", ":", "%3a", ":", `\`, "&",
)

// LimitToLinks ends an entry, stale use included, after half of the time that its presigned links have left.
// Under ttl origin it changes nothing, since the backend then states the lifetime itself.
func (r *Rules) LimitToLinks(terms Terms, header http.Header, body []byte, now time.Time) (Terms, Reason) {
	if r.TTL == 0 {
		return terms, ""
	}
	left := timeLeftOfLinks(body, now)
	for _, lines := range header {
		for _, line := range lines {
			if strings.Contains(line, "?") {
				left = min(left, timeLeftOfLinks([]byte(line), now))
			}
		}
	}
	life := left / 2
	switch {
	case left == Unlimited:
		return terms, ""
	case life < time.Millisecond:
		return terms, reasonSignedLink
	}
	terms = r.shorten(terms, life)
	spare := life - r.longestLifetime(terms)
	terms.StaleIfError = min(r.staleIfError(terms), spare)
	terms.StaleWhileRevalidate = min(r.staleWhileRevalidate(terms), spare)
	terms.MustRevalidate = true
	return terms, ""
}

// timeLeftOfLinks is the least time that a presigned link in a text has left, or Unlimited.
func timeLeftOfLinks(text []byte, now time.Time) time.Duration {
	least := Unlimited
	for _, separator := range []byte(`=\%&`) { // an equals sign, or the start of its escape
		for link := range linksWith(text, separator) {
			if end, signed := endOfLink(link, now); signed && end.Sub(now) > -longDead {
				least = min(least, end.Sub(now))
			}
		}
	}
	return least
}

// linksWith yields each word of a text in which a separator follows the name of a signature.
// It looks for the separator, since the search for one byte is many times as fast as that for a name.
func linksWith(text []byte, separator byte) func(yield func(link string) bool) {
	return func(yield func(string) bool) {
		for from := 0; ; {
			found := bytes.IndexByte(text[from:], separator)
			if found < 0 {
				return
			}
			name := text[:from+found]
			from += found + 1
			if !endsWithFold(name, "signature") && !endsWithFold(name, "sig") {
				continue
			}
			start := bytes.LastIndexAny(text[:from], linkEnds) + 1
			length := bytes.IndexAny(text[from:], linkEnds)
			if length < 0 {
				length = len(text) - from
			}
			from += length
			if !yield(string(text[start:from])) {
				return
			}
		}
	}
}

func endsWithFold(text []byte, ending string) bool {
	return bytes.EqualFold(text[max(len(text)-len(ending), 0):], []byte(ending))
}

// endOfLink reads when a link runs out. It reports false unless the link has both an end and a signature.
func endOfLink(link string, now time.Time) (end time.Time, found bool) {
	query := map[string]string{}
	signed := false
	for pair := range strings.SplitSeq(unescapeLink.Replace(link), "&") {
		name, value, _ := strings.Cut(pair, "=")
		signed = signed || keys.IsSignatureName(name)
		if name = strings.ToLower(name); endNames[name] && query[name] == "" {
			query[name] = value[:strings.IndexAny(value+",", "'),;]}")] // the text around a link may follow it
		}
	}
	if !signed {
		return end, false
	}
	for _, vendor := range []string{"x-amz-", "x-goog-"} {
		if seconds := query[vendor+"expires"]; seconds != "" {
			made, err := time.Parse("20060102T150405Z", query[vendor+"date"])
			if err != nil {
				made = now
			}
			return made.Add(deltaSeconds(seconds)), true
		}
	}
	if number, err := strconv.ParseInt(query["expires"], 10, 64); err == nil {
		if number > maxUnixSeconds {
			return time.UnixMilli(number), true
		}
		return time.Unix(number, 0), true
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04Z07:00", time.DateOnly} { // Azure's three forms
		if end, err := time.Parse(layout, query["se"]); err == nil {
			return end, true
		}
	}
	return end, false
}

// endNames are the query names that say when a link runs out, in lower case.
var endNames = map[string]bool{
	"expires": true, "se": true, "x-amz-date": true, "x-amz-expires": true, "x-goog-date": true, "x-goog-expires": true,
}
