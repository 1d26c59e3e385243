package placement_test

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/placement"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline/offlinetest"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// laterIn compiles what follows the first route of a Caddyfile's first directive.
func laterIn(t *testing.T, caddyfile string) *placement.Later {
	t.Helper()
	site := offlinetest.Load(t, caddyfile).Sites[0]
	return placement.DecisionsAt(site.Places).For(site.Directive.Routes[0].Route, site.Directive.OriginalPaths)
}

// ordered is a site whose directive, with some lines, comes before other directives just as they are written.
func ordered(lines, after string) string {
	return ":80 {\nroute {\nredis_cache {\n" + lines + "\n}\n" + after + "\n}\n}\n"
}

// choosing is a site with a backend for the requests that a matcher takes, and one for all others.
func choosing(lines, matcher string) string {
	return ordered(lines, "@m {\n"+matcher+"\n}\nreverse_proxy @m staff:80\nreverse_proxy public:80")
}

// request reads "METHOD TARGET", then header lines, of which From stands for the address and Body for the body.
func request(text string) *http.Request {
	lines := strings.Split(text, "\n")
	method, target, _ := strings.Cut(lines[0], " ")
	header := http.Header{}
	for _, line := range lines[1:] {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	r := httptest.NewRequest(method, target, strings.NewReader(header.Get("Body")))
	r.Header = header
	r.RemoteAddr = cmp.Or(header.Get("From"), "192.0.2.1") + ":1"
	return caddyhttp.PrepareRequest(r, caddy.NewReplacer(), httptest.NewRecorder(), new(caddyhttp.Server))
}

func narrowed(t *testing.T, later *placement.Later, text string) keys.Variant {
	t.Helper()
	if later == nil {
		return keys.Variant{}
	}
	variant, err := later.Narrow(keys.Variant{}, request(text))
	if err != nil {
		t.Fatalf("%q: %v", text, err)
	}
	return variant
}

func TestWhatCaddyDecidesLaterCounts(t *testing.T) {
	const (
		office = "GET /a\nFrom: 10.0.0.1"
		staff  = "GET /a\nX-Role: staff"
		guest  = "GET /a\nX-Role: guest"
		plain  = "GET /a"
		split  = "reverse_proxy @m staff:80\nreverse_proxy public:80"
		isRole = "@m header X-Role staff\n"
	)
	// The first request goes one way, and the two others another.
	for name, c := range map[string][4]string{
		"remote_ip":     {choosing("", "remote_ip 10.0.0.0/8"), office, plain, "GET /a\nFrom: 192.0.2.2"},
		"client_ip":     {choosing("", "not client_ip 10.0.0.0/8"), office, plain, staff},
		"header":        {choosing("", "header X-Role staff"), staff, guest, plain},
		"header_regexp": {choosing("", "header_regexp X-Role ^st"), staff, guest, plain},
		"expression":    {choosing("", "expression `{header.X-Role} == 'staff'`"), staff, guest, plain},
		"CEL function":  {choosing("", "expression `header({'X-Role': 'staff'})`"), staff, guest, plain},
		"placeholder":   {choosing("", "path /{header.X-Page}"), "GET /a\nX-Page: a", "GET /a\nX-Page: b", plain},
		"HEAD as GET":   {choosing("", "method GET\nheader X-Role staff"), "HEAD /a\nX-Role: staff", "HEAD /a", plain},
		"ignored query": {choosing("ignore query beta", "query beta=1"), "GET /a?beta=1", "GET /a?beta=2", plain},
		"malformed ignored query": {
			choosing("ignore query utm", "query v=2"), "GET /a?v=2&utm=%zz", "GET /a?v=2", "GET /a?v=2&utm=1",
		},
		"lowered param": {
			choosing("route /a {\nparam v {query.v} as=lower\n}", "query v=X"), "GET /a?v=X", "GET /a?v=x", plain,
		},
		"ignored cookie": {
			choosing("scope private\nignore cookie ab", "vars {cookie.ab} b"),
			"GET /a\nCookie: ab=b", "GET /a\nCookie: ab=a", plain,
		},
		"vary in another case": {
			choosing("vary Accept-Language", "header Accept-Language de"),
			"GET /a\nAccept-Language: DE", "GET /a\nAccept-Language: de", plain,
		},
		"body": {
			choosing("route POST /a", "expression `{http.request.body}.contains('x')`"),
			"POST /a\nBody: x", "POST /a\nBody: y", "POST /a\nBody: z",
		},
		"handle blocks": {
			ordered("", isRole+"handle @m {\nreverse_proxy staff:80\n}\nhandle {\nreverse_proxy public:80\n}"),
			staff, guest, plain,
		},
		"after the enclosing block": {
			":80 {\nhandle /a {\nredis_cache\n}\n" + isRole + split + "\n}", staff, guest, plain,
		},
		"named route": {"&(pick) {\n" + isRole + split + "\n}\n" + ordered("", "invoke pick"), staff, guest, plain},
		"directive in a named route": {
			"&(cache) {\nredis_cache\n}\n:80 {\n" + isRole +
				"handle @m {\ninvoke cache\nreverse_proxy staff:80\n}\n" +
				"handle {\ninvoke cache\nreverse_proxy public:80\n}\n}",
			staff, guest, plain,
		},
		"later vars": {ordered("", "vars role {header.X-Role}\n@m vars role staff\n"+split), staff, guest, plain},
		"later map": {
			ordered("", "map {header.X-Role} {tier} {\nstaff 1\ndefault 0\n}\n@m vars {tier} 1\n"+split),
			staff, guest, plain,
		},
		"later request_header": {
			ordered("vary X-Tier", "request_header X-Tier {header.X-Role}\n@m header X-Tier staff\n"+split),
			staff, guest, plain,
		},
		"after a later rewrite": {
			ordered("", "rewrite /a /b\n@m {\npath /b\nheader X-Role staff\n}\n"+split), staff, guest, plain,
		},
		"earlier rewrite under paths original": {
			ordered("paths original", "reverse_proxy public:80"), "GET /staff.php", "GET /index.php", "GET /index.php",
		},
		"rewrite by a value": {
			ordered("", "rewrite * /{header.X-Role}{uri}\nreverse_proxy public:80"), staff, guest, guest + "\nA: b",
		},
		"upstream by a value": {ordered("", "reverse_proxy {header.X-Role}:80"), staff, guest, guest + "\nA: b"},
	} {
		t.Run(name, func(t *testing.T) {
			later := laterIn(t, c[0])
			other := narrowed(t, later, c[2])
			if narrowed(t, later, c[1]) == other {
				t.Errorf("%q shares a variant with %q", c[1], c[2])
			}
			if narrowed(t, later, c[3]) != other {
				t.Errorf("%q has another variant than %q", c[3], c[2])
			}
		})
	}
}

func TestWhatTheVariantCoversCostsNothing(t *testing.T) {
	const byRole = "@m header X-Role staff\n"
	for name, caddyfile := range map[string]string{
		"no matcher":  ordered("", "reverse_proxy public:80 {\nheader_up X-Real-IP {remote_host}\n}"),
		"URL":         choosing("", "host a.test\npath /a/*\npath_regexp ^/a{2}\nquery v=2\nnot method POST"),
		"expression":  choosing("", "expression `{path}.startsWith('/a') && {query.v} == '2' || path('/b')`"),
		"param":       choosing("route /a {\nparam role {header.X-Role}\n}", "header X-Role staff"),
		"credential":  choosing("scope private", "header Authorization Bearer*"),
		"no cookie":   choosing("ttl 1m", "header Cookie *beta*"),
		"captures":    ordered("", "@m path_regexp ^/a/(.*)\nrewrite @m /b/{re.m.1}?{query}\nreverse_proxy public:80"),
		"files":       ":80 {\nroot * /srv\nroute {\nredis_cache\ntry_files {path} /index.html\nfile_server\n}\n}",
		"before":      ":80 {\n" + byRole + "respond @m 403\nredis_cache\nreverse_proxy public:80\n}",
		"behind":      ordered("", "reverse_proxy public:80\n"+byRole+"reverse_proxy @m staff:80"),
		"other block": ":80 {\n" + byRole + "handle /a {\nredis_cache\n}\nhandle @m {\nrespond a\n}\nrespond b\n}",
		"other site":  "a.test {\nredis_cache\n}\nb.test {\n" + byRole + "reverse_proxy @m staff:80\n}",
	} {
		if laterIn(t, caddyfile) != nil {
			t.Errorf("%s: each hit would pay for it", name)
		}
	}
}

func TestARequestThatNoLaterMatcherConcernsKeepsItsVariant(t *testing.T) {
	for name, caddyfile := range map[string]string{
		"other path": choosing("", "path /admin/*\nremote_ip 10.0.0.0/8"),
		"WebSocket":  choosing("", "header Connection *Upgrade*\nheader Upgrade websocket"),
		"vary":       choosing("vary X-Role", "header X-Role staff"),
		"answered":   ordered("", "reverse_proxy /a public:80\n@m header X-Role staff\nreverse_proxy @m staff:80"),
	} {
		later := laterIn(t, caddyfile)
		r := request("GET /a\nX-Role: staff\nConnection: keep-alive")
		allocations := testing.AllocsPerRun(10, func() {
			if variant, err := later.Narrow(keys.Variant{1}, r); variant != (keys.Variant{1}) || err != nil {
				t.Errorf("%s: the variant became %x, %v", name, variant, err)
			}
		})
		if allocations > 0 {
			t.Errorf("%s: %v allocations", name, allocations)
		}
	}
}

func TestNarrowingLeavesTheRequestAlone(t *testing.T) {
	later := laterIn(t, ordered("route POST /a", `rewrite * /b?c=d
		vars role {header.X-Role}
		map {path} {mapped} {
			default 1
		}
		request_header X-Added 1
		@m {
			header_regexp role X-Role (.+)
			expression "{http.request.body} == 'text'"
		}
		handle @m {
			reverse_proxy staff:80
		}`))
	const text = "POST /a\nX-Role: staff\nRange: bytes=1-\nBody: text"
	r := request(text)
	if _, err := later.Narrow(keys.Variant{}, r); err != nil {
		t.Fatal(err)
	}
	body, _ := io.ReadAll(r.Body)
	if r.URL.String() != "/a" || string(body) != "text" || !reflect.DeepEqual(r.Header, request(text).Header) {
		t.Errorf("the request is now %s %v %q", r.URL, r.Header, body)
	}
	replacer := r.Context().Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	if left := replacer.ReplaceAll("{http.vars.role}{mapped}{http.regexp.role.1}", ""); left != "" {
		t.Errorf("the replacer now holds %q", left)
	}
	if groups := r.Context().Value(caddy.CtxKey("route_group")).(map[string]struct{}); len(groups) > 0 {
		t.Errorf("the request has entered %v", groups)
	}
}

func TestAMatcherThatFailsGivesNoVariant(t *testing.T) {
	later := laterIn(t, choosing("", "expression `int({header.X-Level}) > 1`"))
	if _, err := later.Narrow(keys.Variant{}, request("GET /a\nX-Level: high")); err == nil {
		t.Error("no error")
	}
}

func TestARequestThatMeetsALaterAccessRuleBypasses(t *testing.T) {
	const early = "{\norder redis_cache first\n}\n:80 {\nredis_cache\nreverse_proxy public:80\n"
	for _, rule := range []string{
		"basic_auth /admin/* {\nann $2a$04$aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa\n}",
		"forward_auth /admin/* id:80 {\nuri /\n}",
		"abort /admin/*",
		"respond /admin/* 403",
		"error /admin/* 503",
		"handle /admin/* {\nrespond 404\n}",
	} {
		later := laterIn(t, early+rule+"\n}")
		if _, err := later.Narrow(keys.Variant{}, request("GET /admin/a")); !errors.Is(err, directive.ErrAccessRule) {
			t.Errorf("%s: got %v", rule, err)
		}
		if narrowed(t, later, "GET /a") != (keys.Variant{}) {
			t.Errorf("%s: a request for another path has lost its variant", rule)
		}
	}
}
