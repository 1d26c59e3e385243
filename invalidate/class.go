package invalidate

import (
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// membership is a target's place in a class.
type membership struct {
	class   *Target
	carrier string
}

// Join makes the target's entries also carry the marks of a class, by the params of the same
// names. So one purge reaches many targets; it spares this one if it lists CLASS/CARRIER.
func (t *Target) Join(class *Target, carrier string) {
	t.classes = append(t.classes, membership{class, carrier})
}

func (t *Target) appendClassMarks(marks, values []string) []string {
	for _, m := range t.classes {
		ofClass := make([]string, len(m.class.Params))
		for i, param := range m.class.Params {
			ofClass[i] = param.Normalize(keys.Text(values[t.Params.Index(param.Name)])).Text
		}
		for _, mark := range m.class.appendParamMarks(nil, ofClass) {
			marks = append(marks, mark+"|"+m.class.Code+"/"+m.carrier)
		}
	}
	return marks
}

// listsFor gives a class the values of its params.
func (t *Target) listsFor(class *Target, lists [][]string) [][]string {
	ofClass := make([][]string, len(class.Params))
	for i, param := range class.Params {
		for _, text := range lists[t.Params.Index(param.Name)] {
			ofClass[i] = append(ofClass[i], param.Normalize(keys.Text(text)).Text)
		}
	}
	return ofClass
}
