package scenario

import "slices"

// chromium is what Chromium 156 sent with each request to a server on 127.0.0.1.
var chromium = []string{
	"Connection", "keep-alive",
	"sec-ch-ua", `"Not:A-Brand";v="8", "Chromium";v="156"`,
	"sec-ch-ua-mobile", "?0",
	"sec-ch-ua-platform", `"Linux"`,
	"User-Agent", "Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 (KHTML, like Gecko) " +
		"HeadlessChrome/156.0.0.0 Safari/537.36",
	"Accept-Encoding", "gzip, deflate, br, zstd",
	"Accept-Language", "en-US,en;q=0.9",
}

const (
	acceptsPage = "text/html,application/xhtml+xml,application/xml;q=0.9,image/jxl,image/avif,image/webp,image/apng," +
		"*/*;q=0.8,application/signed-exchange;v=b3;q=0.7"
	referer = "http://127.0.0.1:45919/page"
)

func fromChromium(accept, site, mode, destination string, further ...string) []string {
	fetch := []string{"Accept", accept, "Sec-Fetch-Site", site, "Sec-Fetch-Mode", mode, "Sec-Fetch-Dest", destination}
	return slices.Concat(chromium, fetch, further)
}

// ordinaryClients are request headers as captured from Chromium 156 and curl 7.88.
var ordinaryClients = map[string][]string{
	"navigation": fromChromium(acceptsPage, "none", "navigate", "document",
		"Upgrade-Insecure-Requests", "1", "Sec-Fetch-User", "?1"),
	"reload": fromChromium(acceptsPage, "same-origin", "navigate", "document",
		"Upgrade-Insecure-Requests", "1", "Cache-Control", "max-age=0", "Referer", referer),
	"fetch": fromChromium("*/*", "same-origin", "cors", "empty", "Referer", referer),
	"fetch past the browser's cache": fromChromium("*/*", "same-origin", "cors", "empty",
		"Pragma", "no-cache", "Cache-Control", "no-cache", "Referer", referer),
	"prefetch": fromChromium(acceptsPage, "same-origin", "no-cors", "empty",
		"Sec-Purpose", "prefetch", "Referer", referer),
	"speculation rule": fromChromium(acceptsPage, "none", "navigate", "document",
		"Upgrade-Insecure-Requests", "1", "Sec-Purpose", "prefetch", "Sec-Speculation-Tags", "null",
		"Referer", referer),
	"curl": {"User-Agent", "curl/7.88.1", "Accept", "*/*"},
	"curl --http2 --compressed": {
		"User-Agent", "curl/7.88.1", "Accept", "*/*", "Accept-Encoding", "deflate, gzip, br, zstd",
		"Connection", "Upgrade, HTTP2-Settings", "Upgrade", "h2c", "HTTP2-Settings", "AAMAAABkAAQCAAAAAAIAAAAA",
	},
}

// The headers that proxies add, after Cloudflare's "HTTP request headers" and AWS's pages on the
// Application Load Balancer. Both also add X-Forwarded-Proto, which is the same for all of a site's clients.
var (
	cloudflareAdds = []string{
		"CF-Connecting-IP", "203.0.113.1",
		"True-Client-IP", "203.0.113.1",
		"X-Forwarded-For", "203.0.113.1",
		"CF-Ray", "230b030023ae2822-SJC",
		"CF-Visitor", `{"scheme":"https"}`,
		"CDN-Loop", "cloudflare",
	}
	awsAdds = []string{
		"X-Forwarded-For", "203.0.113.1",
		"X-Forwarded-Port", "443",
		"X-Forwarded-Proto", "https",
	}
	tracersAdd = []string{
		"X-Amzn-Trace-Id", "Self=1-67891233-12456789abcdef012345678;Root=1-67891233-abcdef012345678912345678",
		"Traceparent", "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01",
		"Tracestate", "a=1",
		"Baggage", "a=1",
		"X-B3-TraceId", "463ac35c9f6413ad",
		"X-Datadog-Parent-Id", "1",
		"X-Request-Id", "7",
	}
)
