package keys

import "iter"

// CountsUnknown reports whether a header, named in canonical case, counts in the route's variants
// only because the cache does not know that it makes no difference.
func (c *Coverage) CountsUnknown(name string) bool {
	if !c.UnknownHeaders {
		return false
	}
	kind := c.Credentials.kindOf(name)
	return (kind == unknownHeader || kind == bodyHeader) && !c.Credentials.isCovered(name) &&
		!c.IgnoreHeaders.matchName(name)
}

// UnknownIn yields the unknown headers of a request, in no order.
func (c *Coverage) UnknownIn(r *Request) iter.Seq2[string, []string] {
	return func(yield func(string, []string) bool) {
		for name, lines := range r.HTTP.Header {
			if !c.CountsUnknown(name) || len(r.rawBody) > 0 && knownHeaders[name] == bodyHeader {
				continue
			}
			if !yield(name, lines) {
				return
			}
		}
	}
}

// UnknownDigest stands for the names and values of a request's unknown headers. It reports false if there is none.
func (c *Coverage) UnknownDigest(r *Request) (Variant, bool) {
	var pairSpace [8]pair
	headers := pairSpace[:0]
	for name, lines := range c.UnknownIn(r) {
		for _, line := range lines {
			headers = append(headers, pair{name, line})
		}
	}
	if len(headers) == 0 {
		return Variant{}, false
	}
	var space [512]byte
	return fields(space[:0]).text("unknown headers").pairs(headers).sum(), true
}
