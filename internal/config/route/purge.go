package route

import (
	"maps"
	"regexp"

	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

var port = regexp.MustCompile(`:\d+$`)

// PurgeURL plans the purge of the key that a GET would have, with any value for the params that its URL
// does not give. It reports whether the route takes each such GET, so that no later route can hold one.
func (r *Route) PurgeURL(plan invalidate.Plan, request *keys.Request) (takesAll bool) {
	if !r.gets {
		return false
	}
	request.PathNames = r.Pattern.Names()
	_, takesAll = r.Pattern.Exact(request.HTTP.URL, nil)
	for _, request.PathValues = range r.Pattern.Readings(request.HTTP.URL) {
		may, must := r.holdsForURL(request)
		if may {
			values := r.urlValues(request)
			plan.AddValues(&r.Target, values)
			plan.AddValues(&r.Target, r.withoutPort(values))
		}
		takesAll = takesAll && must
	}
	return takesAll && len(r.Config.MatchRaw) == 0
}

// holdsForURL tests the when line as far as the URL decides it.
func (r *Route) holdsForURL(request *keys.Request) (may, must bool) {
	must = true
	for _, c := range r.conditions {
		param := &r.Target.Params[c.param]
		if !givenByURL(param, request) {
			must = false
			continue
		}
		switch value := param.Read(request); {
		case value.State > keys.Present:
			must = false
		case !invalidate.SameSpelling(value.Text, c.value):
			return false, false
		case value.Text != c.value:
			must = false
		}
	}
	return true, must
}

// urlValues lists what the URL gives, by the index of its param.
func (r *Route) urlValues(request *keys.Request) map[int]string {
	values := map[int]string{}
	for i := range r.Target.Params {
		param := &r.Target.Params[i]
		if !givenByURL(param, request) {
			continue
		}
		value := param.Settle(request.Value(&param.Source))
		if value.State == keys.Present || value.State == keys.Missing && param.Optional {
			values[i] = value.Text
		}
	}
	if r.everyURL {
		values[urlQuery] = r.Coverage.Query(values[urlQuery])
	}
	return values
}

func givenByURL(param *keys.Param, request *keys.Request) bool {
	source := &param.Source
	return source.InURL() && (source.Kind() != keys.FromQuery || request.Value(source).State != keys.Missing)
}

// withoutPort gives the values of the public address, for a purge that came by an inner port.
func (r *Route) withoutPort(values map[int]string) map[int]string {
	values = maps.Clone(values)
	for i, value := range values {
		if r.Target.Params[i].Source.Name() == "http.request.hostport" {
			values[i] = port.ReplaceAllString(value, "")
		}
	}
	return values
}
