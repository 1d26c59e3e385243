package policy_test

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// storeIf makes the rules of a store_if line.
func storeIf(tests ...string) (*policy.Rules, error) {
	rules := new(policy.Rules)
	for _, text := range tests {
		condition, err := policy.ParseCondition(text)
		if err != nil {
			return nil, err
		}
		rules.StoreIf = append(rules.StoreIf, condition)
	}
	return rules, nil
}

func TestStoreIfConditions(t *testing.T) {
	for line, c := range map[string]struct{ pass, fail []string }{
		"code=OK": {
			[]string{`{"code":"OK"}`, `{"code":"\u004fK"}`, `{"code":"NO","code":"OK"}`},
			[]string{`{"code":"ok"}`, `{"code":["OK"]}`, `{}`},
		},
		"a.0.n=200": {
			[]string{`{"a":[{"n":200}]}`, `{"a":[{"n":"200"}]}`},
			[]string{`{"a":[{"n":200.0}]}`, `{"a":[]}`},
		},
		"ok=true":    {[]string{`{"ok": true }`}, []string{`{"ok":1}`}},
		"error=null": {[]string{`{"error":null}`}, []string{`{}`}},
		"error=":     {[]string{`{"error":""}`}, []string{`{}`, `{"error":null}`}},
		"sum=a=b":    {[]string{`{"sum":"a=b"}`}, []string{`{"sum":"a"}`}},
		"code!=FAIL": {[]string{`{"code":"OK"}`, `{}`, `[]`}, []string{`{"code":"FAIL"}`, `<html>`, ``}},
		"data": {
			[]string{`{"data":0}`, `{"data":[]}`, `{"data":"x"}`},
			[]string{`{}`, `{"data":null}`, `{"data":false}`, `{"data":""}`},
		},
		"!errors":     {[]string{`{}`, `{"errors":null}`, `{"errors":false}`}, []string{`{"errors":[]}`, `{"data":`}},
		"!errors.0":   {[]string{`{}`, `{"errors":[]}`}, []string{`{"errors":[{}]}`}},
		"data !error": {[]string{`{"data":1}`}, []string{`{}`, `{"data":1,"error":1}`}},
	} {
		rules, err := storeIf(strings.Fields(line)...)
		if err != nil {
			t.Fatal(err)
		}
		for _, body := range c.pass {
			if rules.FailsCondition(http.StatusOK, []byte(body)) {
				t.Errorf("store_if %s fails on %s", line, body)
			}
		}
		for _, body := range c.fail {
			if !rules.FailsCondition(http.StatusOK, []byte(body)) {
				t.Errorf("store_if %s passes on %s", line, body)
			}
		}
	}
}

func TestStoreIfJudgesOnlySuccessesWithABody(t *testing.T) {
	rules, _ := storeIf("ok")
	for status, want := range map[int]bool{200: true, 203: true, 204: false, 301: false, 404: false} {
		if rules.FailsCondition(status, nil) != want {
			t.Errorf("%d: want failure %t", status, want)
		}
	}
}

func TestStoreIfRefusals(t *testing.T) {
	for _, text := range []string{
		"",
		"!",
		"=",
		"=OK",
		"!=OK",
		"a==1",
		"!a=1",
		"!!a",
		"a =1",
		"a>0",
		"a<=0",
		`a="OK"`,
		"a='OK'",
		"a..b",
		"$.a",
		"a[0]",
		"{body.a}",
	} {
		if _, err := storeIf(text); err == nil {
			t.Errorf("%q passes", text)
		}
	}
}

func FuzzConditionAndItsNegation(f *testing.F) {
	f.Add("a.0", "1", `{"a":[1]}`)
	f.Add("a", "", `{"a":`)
	f.Fuzz(func(t *testing.T, path, value, body string) {
		for test, negation := range map[string]string{path: "!" + path, path + "=" + value: path + "!=" + value} {
			one, err := storeIf(test)
			other, otherErr := storeIf(negation)
			if err != nil || otherErr != nil || strings.Contains(path, "=") {
				continue
			}
			a := one.FailsCondition(http.StatusOK, []byte(body))
			b := other.FailsCondition(http.StatusOK, []byte(body))
			if valid := json.Valid([]byte(body)); valid && a == b || !valid && (!a || !b) {
				t.Fatalf("%q fails: %t, %q fails: %t, on %q", test, a, negation, b, body)
			}
		}
	})
}
