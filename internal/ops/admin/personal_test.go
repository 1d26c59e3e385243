package admin

import (
	"slices"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/config/route"
	"github.com/caddyrediscache/caddy-redis-cache/internal/shape/personal"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
)

func TestAPurgeOfAPersonalKeyTakesTheAccountsParts(t *testing.T) {
	const (
		byClass = "POST /classes/:class"
		byBoth  = "POST /classes/:class/:day"
	)
	for _, c := range []struct{ template, rule, key, want string }{
		{"work:{class}:{day}", byBoth, "work:5:mon", "part:work:class=5:day=mon"},
		{"work:{class}:{day}", byBoth, "work:5%20b:mon", "part:work:class=5%20b:day=mon"},
		{"work:{class}:{day}", byBoth, invalidate.ObservePrefix + "work:5:mon", "part:work:class=5:day=mon"},
		{"work:{class}:{day}", byBoth, "work:5:mon:acc:11", ""},
		{"work:{class}:{day}", byBoth, "other:5:mon", ""},
		{"work:{class}[:{query.page}]", byClass, "work:5", "part:work:class=5"},
		{"work:{class}[:{query.page}]", byClass, "work:5:2", "part:work:class=5"},
		{"work.{class}.{day}", byBoth, "work.5.mon", "part:work:class=5:day=mon"},
		{"work.{class}.{day}", byBoth, "work.5.b.mon", "route:work"},
		{"work:{class}", byClass, "work:" + strings.Repeat("ab", 32), "route:work"},
		{"work:{class}", "POST /any", "work:5", "route:work"},
		{"work", byClass, "work", "route:work"},
	} {
		rule, err := invalidate.ParseRule(strings.Fields(c.rule))
		if err != nil {
			t.Fatal(err)
		}
		d, err := directive.Compile(directive.Config{Routes: []route.Config{{
			Path:     "/work",
			Key:      c.template,
			Params:   []route.Param{{Name: "class", From: "{query.class}"}, {Name: "day", From: "{query.day}"}},
			PurgeOn:  []invalidate.Rule{rule},
			Personal: &personal.Config{Account: "{header.X-Id}", Owner: "accountId"},
		}}}, false, conf.Unexpanded)
		if err != nil {
			t.Fatal(err)
		}
		marks := invalidate.Spell(accountParts([]*directive.Directive{d}, []string{c.key}).Marks)
		if !slices.Equal(marks, strings.Fields(c.want)) {
			t.Errorf("%s of %s purges %q, want %q", c.key, c.template, marks, c.want)
		}
	}
}
