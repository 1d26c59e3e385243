package invalidate_test

import (
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddyrediscache/caddy-redis-cache/internal/parse/override"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// route describes a target with the code "r".
type route struct {
	path, key string
	// as maps a path param to its normal form.
	as       map[string]string
	personal bool
	groups   []string
}

func (r route) target(t *testing.T, rules ...string) *invalidate.Target {
	t.Helper()
	pattern, err := keys.ParsePattern(r.path)
	must(t, err)
	target := &invalidate.Target{Code: "r", Account: -1, Params: keys.PathParams(pattern.Names())}
	for name, as := range r.as {
		must(t, target.Params.Declare(name, "", "", as, keys.FromRequest))
	}
	if r.personal {
		must(t, target.Params.Declare("account", "{session.account}", "", "", keys.FromRequest))
		target.Account = target.Params.Index("account")
	}
	target.Key, err = keys.ParseTemplate(r.key, &target.Params, keys.FromRequest)
	must(t, err)
	for _, text := range r.groups {
		group, err := keys.ParseTemplate(text, &target.Params, keys.FromRequest)
		must(t, err)
		target.Groups = append(target.Groups, group)
	}
	for _, text := range rules {
		rule, err := invalidate.ParseRule(strings.Fields(text))
		must(t, err)
		_, err = target.AddRule(rule)
		must(t, err)
	}
	must(t, target.SetOwnPath(r.path, nil))
	return target
}

// write is a request that the backend has answered.
type write struct {
	line, body, response, override string
	session                        *keys.Document
	stranger                       bool
}

func (w write) plan(target *invalidate.Target) invalidate.Plan {
	method, url, _ := strings.Cut(w.line, " ")
	request := &keys.Request{
		HTTP:     httptest.NewRequest(method, url, nil),
		Replacer: caddy.NewReplacer(),
		Session:  w.session,
		Response: keys.JSONDocument([]byte(w.response)),
	}
	if w.override != "" {
		request.HTTP.Header.Set("X-HTTP-Method-Override", w.override)
	}
	request.SetBody([]byte(w.body))
	plan := invalidate.Plan{}
	for _, match := range target.OnWrite(request.HTTP, override.InHead(request.HTTP), nil) {
		plan.Add(match, request, w.stranger)
	}
	return plan
}

func (w write) purge(target *invalidate.Target) *invalidate.Purge {
	return w.plan(target).Whole("test", false)
}

// names spells a purge's keys and then its marks.
func names(purge *invalidate.Purge) string {
	names := slices.Concat(purge.Keys, invalidate.Spell(purge.Marks))
	if purge.All {
		names = append(names, "ALL")
	}
	return strings.Join(names, " ")
}
