package keys

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode/utf8"
)

const maxParams = 32

// Param is a named value of a request.
type Param struct {
	Name    string
	Source  Source
	Default string
	// As is "", "int" or "lower"; or "path" for a whole URL path, which is
	// cleaned, in lower case, and keeps its slashes in a key.
	As string

	// Optional params may lack a value.
	Optional bool
	// Secret params are hashed wherever they become part of a name.
	Secret bool
}

// Normalize applies As.
func (p *Param) Normalize(v Value) Value {
	switch {
	case v.State != Present || p.As == "":
		return v
	case p.As == "lower" && !utf8.ValidString(v.Text): // ToLower would make all such bytes one
		return Value{State: Ambiguous}
	case p.As == "lower":
		return Text(strings.ToLower(v.Text))
	case p.As == "path":
		return Text(strings.ToLower(path.Clean(v.Text)))
	}
	return normalInt(v.Text)
}

func normalInt(text string) Value {
	digits, negative := strings.CutPrefix(text, "-")
	if digits == "" || strings.Trim(digits, "0123456789") != "" {
		return Value{State: Ambiguous}
	}
	digits = strings.TrimLeft(digits, "0")
	switch {
	case digits == "":
		return Text("0")
	case negative:
		return Text("-" + digits)
	}
	return Text(digits)
}

// Read returns the param's value in a read, which is Present, Missing, Ambiguous or Unknown.
func (p *Param) Read(r *Request) Value { return p.Settle(r.Value(&p.Source)) }

// Settle is Read for a value from elsewhere than the param's source.
func (p *Param) Settle(v Value) Value {
	switch v.State {
	case Missing, Null:
		return Text(p.Default)
	case Composite:
		return Value{State: Ambiguous}
	default:
		return p.Normalize(v)
	}
}

// Params are the params of one route, gate or index, in the order of their values.
type Params []Param

// PathParams makes a param of each name of a pattern.
func PathParams(names []string) (params Params) {
	for _, name := range names {
		params = append(params, Param{Name: name, Source: Source{kind: FromParam, text: ":" + name, name: name}})
	}
	return params
}

// Index returns the position of the named param, or -1.
func (ps Params) Index(name string) int {
	return slices.IndexFunc(ps, func(p Param) bool { return p.Name == name })
}

// Names lists the params' names.
func (ps Params) Names() (names []string) {
	for _, p := range ps {
		names = append(names, p.Name)
	}
	return names
}

// Kinds is the set of sources that the params read.
func (ps Params) Kinds() (kinds Kind) {
	for _, p := range ps {
		kinds |= p.Source.kind
	}
	return kinds
}

// Declare adds a param that reads the placeholder from. Without one, it gives
// a path param its default and normal form.
func (ps *Params) Declare(name, from, fallback, as string, allowed Kind) error {
	if err := checkName(name); err != nil {
		return err
	}
	if as != "" && as != "int" && as != "lower" {
		return fmt.Errorf("as=%s is unknown: write as=int or as=lower", as)
	}
	i := ps.Index(name)
	switch {
	case strings.ContainsAny(fallback, "{}"):
		return fmt.Errorf("default=%s holds a placeholder: write plain text", fallback)
	case from == "" && (i < 0 || (*ps)[i].Source.kind != FromParam):
		return fmt.Errorf("param %q is not in the path: say where it comes from, as in param %s {query.%s}",
			name, name, name)
	case from != "" && i >= 0:
		return fmt.Errorf("param %q exists already, from %s: rename one", name, (*ps)[i].Source)
	case from != "":
		source, err := ParseListSource(from, allowed&^FromParam, nil)
		if err == nil && source.kind != FromResponse { // only that may give a param many values
			source, err = ParseSource(from, allowed&^FromParam, nil)
		}
		if err != nil {
			return err
		}
		if i, err = ps.add(name, source); err != nil {
			return err
		}
	}
	p := &(*ps)[i]
	p.As = as
	normal := p.Normalize(Text(fallback))
	if normal.State == Ambiguous {
		return fmt.Errorf("default=%s is not an integer, which as=int asks for", fallback)
	}
	p.Default = normal.Text
	return nil
}

func (ps *Params) add(name string, source Source) (int, error) {
	if len(*ps) >= maxParams {
		return 0, fmt.Errorf("param %q is one more than the limit of %d: the variant covers the rest without a name",
			name, maxParams)
	}
	*ps = append(*ps, Param{Name: name, Source: source})
	return len(*ps) - 1, nil
}

// resolve finds the param that a placeholder in a template stands for. One
// that is written straight in becomes a param, named by its last word.
func (ps *Params) resolve(placeholder string, allowed Kind) (int, error) {
	// Caddy rewrites {host} on its way here, also where the param host is just that.
	isRewritten := func(p Param) bool {
		return p.Source.kind == FromCaddy &&
			placeholder == longForm("{"+p.Name+"}") &&
			placeholder == "{"+p.Source.name+"}"
	}
	if i := slices.IndexFunc(*ps, isRewritten); i >= 0 {
		return i, nil
	}
	source, err := ParseSource(placeholder, allowed|FromParam, ps.Names())
	if err != nil {
		return 0, err
	}
	if source.kind == FromParam {
		return ps.Index(source.name), nil
	}
	if source.kind == FromJWT && strings.Contains(source.name, "[") {
		return 0, fmt.Errorf("%s has no name of its own: give it one, as in param org %s", placeholder, placeholder)
	}
	name := source.lastWord()
	switch i := ps.Index(name); {
	case i < 0:
		return ps.add(name, source)
	case (*ps)[i].Source.Identity() == source.Identity():
		return i, nil
	default:
		return 0, fmt.Errorf("%s would be the param %q, which comes from %s already: name it in a param line",
			placeholder, name, (*ps)[i].Source)
	}
}

// Read appends each param's value to into. The state is Present if all is
// well, and otherwise the worst of Missing, Ambiguous and Unknown.
func (ps Params) Read(r *Request, into []string) ([]string, State) {
	return ps.Collect(into, func(param int) Value { return ps[param].Read(r) })
}

// Collect is Read with the values from a function.
func (ps Params) Collect(into []string, valueOf func(param int) Value) ([]string, State) {
	state := Present
	for i := range ps {
		v := valueOf(i)
		switch {
		case v.State > Present:
			state = max(state, v.State)
		case v.State == Missing && !ps[i].Optional && state == Present:
			state = Missing
		}
		into = append(into, v.Text)
	}
	return into, state
}
