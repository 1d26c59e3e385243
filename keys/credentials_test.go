package keys

import (
	"crypto/tls"
	"crypto/x509"
	"strings"
	"testing"
)

var credentials = Credentials{Headers: Globs{"x-tenant-*"}, IgnoredCookies: Globs{"_ga*", "theme"}}

func withCertificate(r *Request, der string) *Request {
	r.HTTP.TLS = &tls.ConnectionState{PeerCertificates: []*x509.Certificate{{Raw: []byte(der)}}}
	return r
}

func TestWhatIsACredential(t *testing.T) {
	for header, want := range map[string]bool{
		"Authorization: x":           true,
		"Authorization: ":            true,
		"Proxy-Authorization: x":     true,
		"X-CSRF-Token: x":            true,
		"X-Session-Id: x":            true,
		"Cf-Access-Jwt-Assertion: x": true,
		"X-API-Key: x":               true,
		"x_api_key: x":               true,
		"apikey: x":                  true,
		"X-Hasura-Admin-Secret: x":   true,
		"X-Password: x":              true,
		"X-Functions-Key: x":         true,
		"Sec-Token: x":               true,
		"Remote-User: x":             true,
		"X-Tenant-Id: x":             true,
		"Cookie: sid=1":              true,
		"Cookie: theme=dark; sid":    true,
		"Cookie: =x":                 true,
		"Cookie: Theme=dark":         true,

		"Accept: x":                   false,
		"User-Agent: x":               false,
		"Sec-Fetch-User: ?1":          false,
		"X-Request-Id: x":             false,
		"Idempotency-Key: x":          false,
		"Surrogate-Key: x":            false,
		"X-Keyword: x":                false,
		"X-Org: x":                    false,
		"Cookie: theme=dark; _ga_1=2": false,
		"Cookie: ;":                   false,
	} {
		if credentials.In(request("GET /", header)) != want {
			t.Errorf("%s: want %t", header, want)
		}
	}
	if !credentials.In(signedIn(request("GET /"), "ann")) || !credentials.In(withCertificate(request("GET /"), "ann")) {
		t.Error("a user that Caddy knows, or a client certificate, does not count")
	}
}

func TestWhichSourcesHoldACredential(t *testing.T) {
	for text, want := range map[string]bool{
		"{header.authorization}": true, "{header.Cookie}": true, "{header.X-Tenant-Id}": true, "{cookie.sid}": true,
		"{header.Accept}": false, "{cookie.theme}": false, "{query.page}": false, "{http.auth.user.id}": false,
	} {
		if credentials.Holds(must(ParseSource(text, FromRequest, nil))) != want {
			t.Errorf("%s: want %t", text, want)
		}
	}
}

func TestDigestNamesEachSetOfCredentials(t *testing.T) {
	wantClasses(t, credentials.Digest, [][]*Request{
		{get(), get("Cookie: theme=dark", "Accept: x")},
		{get("Authorization: ann")},
		{get("Authorization: Ann")},
		{get("X-Token: ann")},
		{get("X-Token: a", "X-Token: b")},
		{get("X-Token: b", "X-Token: a")},
		{get("Cookie: X-Token=ann")},
		{get("Cookie: a=1; b=2"), get("Cookie: b=2;a=1; _ga=3"), get("Cookie: b=2", "Cookie: a=1")},
		{get("Cookie: a=1; a=2")},
		{get("Cookie: a=2; a=1")},
		{get(`Cookie: a="\`)},
		{signedIn(get(), "ann")},
		{signedIn(get(), "bob")},
		{withCertificate(get(), "ann")},
		{withCertificate(get(), "bob")},
	})
}

func TestIdentityHeaders(t *testing.T) {
	for _, name := range []string{
		"X-User-Id", "X-Userid", "X_user_id", "X-User-Email", "X-Tenant", "X-Tenant-Id", "Abp.tenantid", "X-Account-Id",
		"X-Consumer-Username", "X-Consumer-Custom-Id", "X-Forwarded-Email", "X-Forwarded-Preferred-Username",
		"X-Ms-Client-Principal", "Sudo",
	} {
		source := must(ParseSource("{header."+name+"}", FromRequest, nil))
		covered := Credentials{Covered: []string{name}}
		listed := Credentials{Covered: []string{name}, Headers: Globs{strings.ToLower(name)}}
		switch {
		case !new(Credentials).IsHeader(name):
			t.Errorf("%s is no credential", name)
		case new(Credentials).Holds(source):
			t.Errorf("%s would be hashed in a key", name)
		case covered.IsHeader(name):
			t.Errorf("%s is a credential on a route that names it", name)
		case !listed.IsHeader(name) || !listed.Holds(source):
			t.Errorf("a credentials line does not count for %s", name)
		}
	}
	for _, name := range []string{
		"X-User-Agent",
		"X-Amz-User-Agent",
		"X-User-Language",
		"X-User-Time-Zone",
		"Sec-Fetch-User",
		"X-Accounting",
		"Sec-Websocket-Key",
	} {
		if new(Credentials).IsHeader(name) {
			t.Errorf("%s is a credential", name)
		}
	}
	if covered := (Credentials{Covered: []string{"Remote-User"}}); !covered.IsHeader("Remote-User") {
		t.Error("naming Remote-User makes it no credential")
	}
}

func TestAnIdentityHeaderInVaryIsStillAList(t *testing.T) {
	wantClasses(t, variantUnder(Coverage{Vary: []string{"X-Tenant"}}), [][]*Request{
		{request("GET /", "X-Tenant: a,b"), request("GET /", "X-Tenant: a, b")},
	})
}
