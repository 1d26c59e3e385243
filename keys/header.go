package keys

import (
	"slices"
	"strings"
	"unsafe"
)

// headerKind is what the cache knows of a request header.
type headerKind uint8

const (
	// unknownHeader is any header that is on no list. It may change the answer.
	unknownHeader headerKind = iota
	// neutralHeader says nothing about the answer.
	neutralHeader
	// ruledHeader has a rule of its own, such as a precondition or an aspect of package fetch.
	ruledHeader
	// bodyHeader counts in the digest of a body. Without a body it is an unknown header.
	bodyHeader
	// secretHeader proves who is asking.
	secretHeader
	// identityHeader says who is asking, but proves nothing.
	identityHeader
)

// knownHeaders has the names, in canonical case, whose kind does not follow from the words in them.
var knownHeaders = tableOf(map[headerKind][]string{
	secretHeader: {"Authorization", "Cookie"},
	bodyHeader:   {"Content-Type", "Content-Encoding"},
	ruledHeader: append([]string{
		"Accept", "Accept-Encoding", "Accept-Language", "Origin", "Prefer",
		"Forwarded", "X-Forwarded-Host", "X-Forwarded-Port", "X-Forwarded-Prefix", "X-Forwarded-Proto",
		"If-Match", "If-Modified-Since", "If-None-Match", "If-Range", "If-Unmodified-Since", "Range",
		"Upgrade", "Want-Cache-Reads",
	}, overrideHeaders...),
	neutralHeader: {
		// HTTP itself
		"Cache-Control", "Connection", "Content-Length", "Early-Data", "Expect", "Http2-Settings", "Idempotency-Key",
		"Keep-Alive", "Max-Forwards", "Pragma", "Priority", "Proxy-Connection", "Te", "Trailer",
		"Transfer-Encoding", "Via",
		// Browsers. The usual Sec- names are listed to spare them the search for words.
		"Alt-Used", "Dnt", "Purpose", "Referer", "Upgrade-Insecure-Requests", "User-Agent", "X-Moz", "X-Purpose",
		"Sec-Ch-Ua", "Sec-Ch-Ua-Mobile", "Sec-Ch-Ua-Platform", "Sec-Fetch-Dest", "Sec-Fetch-Mode", "Sec-Fetch-Site",
		"Sec-Fetch-User", "Sec-Websocket-Key",
		// Tracers
		"B3", "Baggage", "Correlation-Context", "Elastic-Apm-Traceparent", "Newrelic", "Request-Context", "Request-Id",
		"Sentry-Trace", "Sw8", "Traceparent", "Tracestate", "Uber-Trace-Id", "X-Correlation-Id", "X-Dynatrace",
		"X-Newrelic-Id", "X-Newrelic-Transaction", "X-Ot-Span-Context", "X-Request-Id", "X-Trace-Id",
		// CDNs and load balancers. What tells a country or a device, such as Cf-Ipcountry, does not belong here.
		"Cdn-Loop", "Surrogate-Capability", "Surrogate-Key", "True-Client-Ip", "X-Forwarded-For", "X-Forwarded-Server",
		"X-Original-Forwarded-For", "X-Queue-Start", "X-Real-Ip", "X-Request-Start", "X-Varnish",
		"Cf-Connecting-Ip", "Cf-Connecting-Ipv6", "Cf-Ew-Via", "Cf-Pseudo-Ipv4", "Cf-Ray", "Cf-Visitor",
		"X-Amz-Cf-Id", "X-Amzn-Tls-Cipher-Suite", "X-Amzn-Tls-Version", "X-Amzn-Trace-Id", "X-Cloud-Trace-Context",
		"X-Azure-Clientip", "X-Azure-Ref", "X-Azure-Requestchain", "X-Azure-Socketip",
		"Fastly-Client-Ip", "Fastly-Ff", "X-Timer", "Fly-Client-Ip", "Fly-Request-Id",
	},
})

// neutralFamilies start the names of further neutral headers, unless a name is that of a credential.
var neutralFamilies = []string{"Sec-", "X-B3-", "X-Datadog-", "X-Envoy-", "X-Instana-"}

func tableOf(lists map[headerKind][]string) map[string]headerKind {
	table := map[string]headerKind{}
	for kind, names := range lists {
		for _, name := range names {
			table[name] = kind
		}
	}
	return table
}

// kindOf classifies a header, named in canonical case, as if the config said nothing of it.
func kindOf(name string) headerKind {
	if kind, listed := knownHeaders[name]; listed {
		return kind
	}
	var space nameSpace
	switch lower := space.lower(name); {
	case namesASecret(lower):
		return secretHeader
	case namesAnIdentity(lower):
		return identityHeader
	case slices.ContainsFunc(neutralFamilies, func(family string) bool { return strings.HasPrefix(name, family) }):
		return neutralHeader
	}
	return unknownHeader
}

// nameSpace is room on the stack for a header's name, where strings.ToLower would allocate on each hit.
type nameSpace [64]byte

// lower spells a name in lower case. The result is valid until the next call.
func (s *nameSpace) lower(name string) string {
	lower := s[:0]
	lower = append(lower, name...)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return unsafe.String(unsafe.SliceData(lower), len(lower))
}
