package route

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

const (
	accountParam = "account"
	pathParam    = "_path"

	// A purge names each combination of them with and without a value.
	maxResponseParams = 4
)

func (r *Route) compileParams(cc *CompileContext) (err error) {
	c := &r.Config
	r.Target.Params = keys.PathParams(r.Pattern.Names())
	err = cc.declare(&r.Target.Params, c.Params, keys.FromRequest|keys.FromResponse, c.At)
	if err != nil || c.Personal == nil {
		return err
	}
	if r.Layout, err = c.Personal.Compile(); err != nil {
		return err
	}
	if err := r.declareAccount(cc); err != nil {
		return c.Personal.At.Wrap("account", 0, err)
	}
	r.Target.Account = r.Target.Params.Index(accountParam)
	return nil
}

func (r *Route) declareAccount(cc *CompileContext) error {
	params := &r.Target.Params
	placeholder := r.Config.Personal.Account
	source, err := keys.ParseSource(placeholder, keys.FromRequest, params.Names())
	switch {
	case err != nil:
		return err
	case source.Kind() != keys.FromParam:
		return cmp.Or(params.Declare(accountParam, placeholder, "", "", keys.FromRequest), cc.Check(source))
	case source.Name() != accountParam:
		return fmt.Errorf("%s is a param of its own: name that param account, or write its placeholder here", source)
	}
	return nil
}

// compileKey reads the key and the groups, whose placeholders are the last params.
func (r *Route) compileKey(cc *CompileContext) (err error) {
	c := &r.Config
	t := &r.Target
	if c.Key == "" {
		if c.Key, err = r.defaultKey(cc); err != nil {
			return err
		}
	}
	if t.Key, err = cc.Template(c.Key, &t.Params); err != nil {
		return c.At.Errorf("key", "key: %w", err)
	}
	if used, _ := t.Key.Uses(t.Account); used {
		return c.At.Errorf("key", "key %q holds the account, which personal adds by itself: take it out", c.Key)
	}
	firstOfGroups := len(t.Params)
	for _, text := range c.Groups {
		group, err := cc.Template(text, &t.Params)
		if err != nil {
			return c.At.WrapArg("group", text, fmt.Errorf("group: %w", err))
		}
		t.Groups = append(t.Groups, group)
	}
	r.settleParams(firstOfGroups)
	return nil
}

func (r *Route) defaultKey(cc *CompileContext) (string, error) {
	params := &r.Target.Params
	key := r.Config.Code
	for i, param := range *params {
		if i != r.Target.Account && !fromResponse(param) {
			key += ".{param." + param.Name + "}"
		}
	}
	if !cc.HasOutsideRules || !strings.HasSuffix(r.Config.Path, "*") {
		return key, nil
	}
	// Other rules keep the route fresh, so a write need not purge more of it than its own path.
	if err := params.Declare(pathParam, cc.pathPlaceholder(), "", "", keys.FromCaddy); err != nil {
		return "", err
	}
	(*params)[params.Index(pathParam)].As = "path"
	r.AddedParams = []string{pathParam}
	return key + ":{param." + pathParam + "}", nil
}

func fromResponse(param keys.Param) bool { return param.Source.Kind() == keys.FromResponse }

// checkResponseParams refuses such a param wherever a value is needed before the fetch.
func (r *Route) checkResponseParams(*CompileContext) error {
	count := 0
	for i, param := range r.Target.Params {
		if !fromResponse(param) {
			continue
		}
		count++
		if count > maxResponseParams {
			return r.Config.At.WrapArg("param", param.Name, fmt.Errorf(
				"param %q is one more than the limit of %d from the response: take one out",
				param.Name, maxResponseParams))
		}
		if word := r.earlyUseOf(i); word != "" {
			return r.Config.At.Errorf(word,
				"%s needs the param %q before the response gives it: take it out, and bind it in a purge_on",
				word, param.Name)
		}
	}
	return nil
}

// earlyUseOf is the word of a line that reads a param to name the entry, or "".
func (r *Route) earlyUseOf(param int) string {
	t := &r.Target
	uses := func(template *keys.Template) bool {
		used, _ := template.Uses(param)
		return used
	}
	_, tested := r.Config.When[t.Params[param].Name]
	switch {
	case uses(t.Key):
		return "key"
	case slices.ContainsFunc(t.Groups, uses):
		return "group"
	case tested:
		return "when"
	case param == t.Account:
		return "personal"
	}
	return ""
}

// settleParams says which params may lack a value, which are hashed, and what of the request they cover.
func (r *Route) settleParams(firstOfGroups int) {
	t := &r.Target
	for i := range t.Params {
		param := &t.Params[i]
		param.Optional = r.onlyInBrackets(i) || i >= firstOfGroups || i == t.Account || fromResponse(*param)
		param.Secret = r.Coverage.Credentials.Holds(param.Source)
		switch param.Source.Kind() {
		case keys.FromQuery:
			r.Coverage.ParamQuery = append(r.Coverage.ParamQuery, param.Source.Name())
		case keys.FromHeader:
			r.Coverage.Credentials.Covered = append(r.Coverage.Credentials.Covered, param.Source.Name())
		}
	}
	if r.everyURL {
		t.Params[urlPath].As = "path"
		t.Params[urlQuery].Secret = true
	}
	r.Needs = t.Params.Kinds()
}

// onlyInBrackets asks the key, and the groups about a param that the key leaves out.
func (r *Route) onlyInBrackets(param int) bool {
	if used, needed := r.Target.Key.Uses(param); used {
		return !needed
	}
	return slices.ContainsFunc(r.Target.Groups, func(group *keys.Template) bool {
		used, needed := group.Uses(param)
		return used && !needed
	})
}

func (r *Route) compileConditions(*CompileContext) error {
	c := &r.Config
	for _, name := range slices.Sorted(maps.Keys(c.When)) {
		test, err := conditionOf(r.Target.Params, name, c.When[name])
		if err != nil {
			return c.At.WrapArg("when", name+"="+c.When[name], err)
		}
		r.conditions = append(r.conditions, test)
	}
	return nil
}

func conditionOf(params keys.Params, name, text string) (condition, error) {
	i := params.Index(name)
	if i < 0 {
		return condition{}, fmt.Errorf("when tests %q, which is no param: add param %s {query.%s}, or test one of %v",
			name, name, name, params.Names())
	}
	value := params[i].Normalize(keys.Text(text))
	if value.State != keys.Present || strings.ContainsAny(value.Text, "{}") {
		return condition{}, fmt.Errorf("when %s=%s can never hold: write a plain value of that param", name, text)
	}
	return condition{param: i, value: value.Text}, nil
}
