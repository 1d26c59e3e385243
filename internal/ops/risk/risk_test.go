package risk_test

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/offline/offlinetest"
	"github.com/caddyrediscache/caddy-redis-cache/internal/ops/risk"
)

const (
	proxy   = "reverse_proxy app:80"
	early   = "{\norder redis_cache before rewrite\n}\n"
	outside = "@outside not remote_ip 10.0.0.0/8\n"
	php     = "php_fastcgi app:9000"
	users   = "basic_auth {\nann $2a$14$Zkx19XLiW6VYouLHR5NmfOFU0z2GTNmpkT/5qqR7hx4IjWJPDhjvG\n}"
)

func block(head string, lines ...string) string {
	return head + " {\n" + strings.Join(lines, "\n") + "\n}\n"
}

func site(lines ...string) string { return block(":80", lines...) }

func cache(lines ...string) string { return block("redis_cache", lines...) }

// proxied is a site with a directive of some lines, and a backend.
func proxied(lines ...string) string { return site(cache(lines...), proxy) }

// purgedBy is a directive with one route that has a rule.
func purgedBy(rule string) string { return cache(block("route /api/a", "purge_on "+rule)) }

func risksIn(t *testing.T, caddyfile string) (risks []risk.Risk) {
	t.Helper()
	for _, s := range offlinetest.Load(t, caddyfile).Sites {
		risks = slices.Concat(risks, s.Mistakes(), s.UncoveredHeaders())
	}
	return risks
}

func TestEachMistakeIsNamedOnce(t *testing.T) {
	type mistake struct{ caddyfile, words string }
	for kind, mistakes := range map[string][]mistake{
		risk.AheadOfAccessRules: {
			{early + site(cache(), outside, "respond @outside 403", proxy), "`respond 403`"},
			{early + site(cache(), outside, "respond @outside 404", proxy), "`respond 404`"},
			{early + site(cache(), outside, "abort @outside", proxy), "`abort`"},
			{early + site(cache(), "error /admin/* 401", proxy), "`error 401`"},
			{early + site(cache(), block("handle", users, proxy)), "`authentication`"},
			{site(block("route", cache(), block("forward_auth id:80", "uri /"), proxy)), "`forward_auth`"},
		},
		risk.Unreachable: {
			{site(cache(), block("handle", proxy)), "answers every request"},
			{site(cache(), block("handle /api/*", proxy)), "No backend follows"},
			{site(cache(), block("handle /api/*", proxy), "file_server"), "request for the `reverse_proxy`"},
			{site(purgedBy("PUT /v1/a"), block("handle /v1/*", proxy), proxy), "`/v1/a` never reaches"},
			{site(block("handle /api/*", purgedBy("PUT /admin/:id"), proxy)), "sees only `/api/*`"},
			{site(block("handle_path /api/*", cache("route /api/a"), proxy)), "`/api`, which is stripped"},
		},
		risk.FrontController: {
			{site("try_files {path} /index.php?{query}", cache(), php), "`/index.php`"},
			{site("rewrite /api/* /app.php{uri}", cache("route /api/a"), php), "`/app.php`"},
			{site("rewrite * /dispatch?to={path}", cache(), proxy), "`/dispatch`"},
		},
		risk.ShadowedRoute: {
			{proxied("route /a/:id", "route /a/new"), "`/a/new` never matches: the earlier route `/a/:id`"},
			{proxied("route GET|POST /*", "route POST /b"), "`/b` never matches"},
			{proxied(block("route /a/:id", "when id=1"), block("route /a/:id", "code b", "when id=1")), "shadows"},
		},
		risk.DeadRule: {
			{site(purgedBy("event Changed"), proxy), "no `events` line"},
			{proxied("route POST /find", block("route /a", "purge_on POST /find")), "as a read"},
			{proxied("harmless POST /log"), "`harmless POST /log` changes nothing"},
			{site("@get method GET", block("handle @get", cache("purge_on any"), proxy)), "`any` can never fire"},
			{site("@get method GET HEAD", block("handle @get", purgedBy("PUT /b"), proxy)), "`method` matcher"},
		},
		risk.BarInPath: {
			{proxied("route /a|/b"), "`/a|/b`"},
			{site(purgedBy("PUT /a|/b"), proxy), "`/a|/b`"},
			{proxied(block("gate g /a|/b", "check /me")), "`/a|/b`"},
		},
		risk.PlaceholderInMatch: {
			{proxied(block("route POST /a", block("match", "vars {body.kind} book"))), "`{body.kind}`"},
		},
		risk.GateUnderObserve: {
			{proxied("observe", block("gate g", "check /me")), "Gate `g`"},
		},
		risk.LoginWithoutScope: {
			{proxied("ttl 1h", block("jwt", "key a.pem"), block("route /me", "key me:{jwt.sub}")), "`scope shared`"},
		},
		risk.HeaderNotCovered: {
			{site(cache(), block(proxy, "header_up X-Country {header.CF-IPCountry}")), "`{header.CF-IPCountry}`"},
			{site(cache(), block(proxy, "header_down X-Seen {remote_host}")), "`header_down` uses `{remote.host}`"},
			{site("vars v {header.V}", cache(), block(proxy, "header_up V {vars.v}")), "`{http.vars.v}`"},
		},
	} {
		for _, m := range mistakes {
			risks := risksIn(t, m.caddyfile)
			if len(risks) != 1 || risks[0].Kind != kind || !strings.Contains(risks[0].Message, m.words) {
				t.Errorf("want one %s that says %s, got %q for:\n%s", kind, m.words, risks, m.caddyfile)
			}
		}
	}
}

func TestSoundConfigsRaiseNoAlarm(t *testing.T) {
	for _, caddyfile := range []string{
		site(users, outside, "respond @outside 403", cache(), proxy),
		early + site(cache(), proxy),
		site(block("route", cache(), "reverse_proxy /api/* app:80", "respond 403")),
		site(block("handle /api/*", purgedBy("PUT /api/:id"), proxy), block("handle", users, "file_server")),
		site(block("handle /static/*", cache(), "file_server"), block("handle /static/api/*", proxy)),
		site(block("handle_path /api/*", cache("route /a"), proxy)),
		site(block("handle_path /api/*", cache("paths original", "route /api/a"), proxy)),
		site(cache("route /a"), php, "file_server"),
		site("try_files {path} /index.php?{query}", cache("paths original"), php),
		site("rewrite / /index.html", "rewrite /old/* /new{uri}", cache(), proxy),
		site("rewrite * /index.php{uri}", cache("route /index.php/a"), php),
		site(block("handle /app/*", "try_files {path} /index.html", "file_server"), cache(), proxy),
		proxied("route /a/new", "route /a/:id", block("route /a/:id/", "code slash"), "route POST /a/x", "route /*"),
		proxied(block("route /a/:id", "when id=1"), block("route /a/:id", "code others")),
		proxied("observe", block("gate g", "check /me", "otherwise refuse")),
		site("@some method GET PUT", block("handle @some", cache("purge_on any", "harmless PUT /log"), proxy)),
		proxied(block("route POST /graphql", "purge_on POST /graphql")),
		site(cache("vary X-Shop"), block(proxy,
			"header_up Host {upstream_hostport}", "header_up X-A {header.x-shop}{uri}{scheme}{env.A}{time.now}")),
		block("&(c)", block("route", cache("route /a", "route /b"), proxy)) +
			site(block("handle /a", "invoke c"), block("handle /b", "invoke c")),
	} {
		if risks := risksIn(t, caddyfile); risks != nil {
			t.Errorf("%q for:\n%s", risks, caddyfile)
		}
	}
}

var codeBlock = regexp.MustCompile("(?s)```caddyfile\n(.*?)```")

func TestTheManualsCaddyfilesRaiseNoAlarm(t *testing.T) {
	const root = "../../../"
	files, _ := filepath.Glob(root + "examples/*/Caddyfile")
	checked := 0
	for _, file := range append(files, root+"Caddyfile.example", root+"README.md", root+"docs/tutorial.md") {
		text, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, caddyfile := range caddyfilesIn(file, string(text)) {
			checked++
			if risks := risksIn(t, caddyfile); risks != nil {
				t.Errorf("%s: %q", file, risks)
			}
		}
	}
	if checked < len(files)+3 {
		t.Errorf("found only %d Caddyfiles", checked)
	}
}

// caddyfilesIn keeps those of a page's code blocks that have a site with the directive and a backend.
func caddyfilesIn(file, text string) (caddyfiles []string) {
	if filepath.Ext(file) != ".md" {
		return []string{text}
	}
	for _, match := range codeBlock.FindAllStringSubmatch(text, -1) {
		if strings.Contains(match[1], "\treverse_proxy ") && strings.Contains(match[1], "\tredis_cache") {
			caddyfiles = append(caddyfiles, match[1])
		}
	}
	return caddyfiles
}
