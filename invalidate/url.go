package invalidate

import "github.com/caddyrediscache/caddy-redis-cache/keys"

// AllowURLPurges makes entries carry a mark for each set of params that a URL may give.
func (t *Target) AllowURLPurges() {
	var bound, certain paramSet
	for i, param := range t.Params {
		if param.Source.InURL() {
			bound |= 1 << i
		}
		if param.Source.InURL() && param.Source.Kind() != keys.FromQuery {
			certain |= 1 << i
		}
	}
	t.addParamSetsBetween(certain&t.selecting(), bound&t.selecting())
}

// AddValues purges a target's entries that agree with the values, which are by the index of their param.
func (p Plan) AddValues(t *Target, given map[int]string) {
	var known paramSet
	values := make([]string, len(t.Params))
	for i, value := range given {
		known |= 1 << i
		values[i] = value
	}
	t.purge(p.Repeated(t.Again), known&t.selecting(), values)
}
