package route

import (
	"net/http"
	"slices"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/store"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
	"github.com/caddyrediscache/caddy-redis-cache/policy"
)

// Takes reports whether a method is a read on this route.
func (r *Route) Takes(method string) bool {
	return r.gets && (method == http.MethodGet || method == http.MethodHead) || r.posts && method == http.MethodPost
}

// ReadsBody reports whether anything looks into the body of a read. If not, it need not be decoded or parsed.
func (r *Route) ReadsBody(method string) bool {
	return method == http.MethodPost || r.Needs&keys.FromBody != 0 || len(r.Coverage.IgnoreBody) > 0
}

// IsPicked reports whether a when or match line chooses the route's requests.
func (r *Route) IsPicked() bool { return len(r.conditions) > 0 || len(r.Config.MatchRaw) > 0 }

// Unidentified reports whether the route keeps users apart by their credentials, and a request has none.
func (r *Route) Unidentified(request *keys.Request) bool {
	return r.Coverage.Private && !slices.Contains(r.Config.Force, "private") && !r.Coverage.Credentials.In(request)
}

// PrivateRules are the route's rules with their TTLs capped by private_ttl.
func (r *Route) PrivateRules() policy.Rules {
	return r.Fetch.Rules.Capped(time.Duration(r.Config.PrivateTTL))
}

// value reads one param; a prefetch binds some itself.
func (r *Route) value(param int, request *keys.Request, bound map[string]keys.Value) keys.Value {
	p := &r.Target.Params[param]
	if value, ok := bound[p.Name]; ok {
		return p.Settle(value)
	}
	return p.Read(request)
}

// Holds tests the when line. It is in doubt if a value is ambiguous or unknown.
func (r *Route) Holds(request *keys.Request, bound map[string]keys.Value) (holds, inDoubt bool) {
	for _, c := range r.conditions {
		if value := r.value(c.param, request, bound); value.State > keys.Present {
			inDoubt = true
		} else if value.Text != c.value {
			return false, false
		}
	}
	return true, inDoubt
}

// Values appends the params' values, and says whether they are all usable.
func (r *Route) Values(request *keys.Request, bound map[string]keys.Value, into []string) ([]string, keys.State) {
	values, state := r.Target.Params.Collect(into, func(param int) keys.Value { return r.value(param, request, bound) })
	if r.everyURL {
		values[urlQuery] = r.Coverage.Query(values[urlQuery])
	}
	return values, state
}

// Slots appends the places of a response, without their marks:
// the viewer's part, if it has one, and then the shared one.
func (r *Route) Slots(request *keys.Request, values []string, into []store.Slot) ([]store.Slot, error) {
	account := r.takeAccount(values)
	defer r.putAccount(values, account)
	variant, err := r.Coverage.Variant(r.seed, request, values)
	shared := store.Slot{Key: r.Target.KeyOf(values), Variant: variant, MaxVariants: r.Config.MaxVariants}
	if r.Layout != nil && !r.Layout.SharedSuffices(account) {
		r.putAccount(values, account)
		own := shared
		own.Key = r.Target.KeyOf(values)
		own.Variant = variant.With(accountParam, account)
		into = append(into, own)
	}
	return append(into, shared), err
}

// SharedByClaim returns those of a request's slots that different tokens share because they have a claim in common.
func (r *Route) SharedByClaim(slots []store.Slot) []store.Slot {
	if r.Needs&keys.FromJWT == 0 || r.Coverage.Private {
		return nil
	}
	for i := range r.Target.Params {
		if i != r.Target.Account && r.Target.Params[i].Source.Kind() == keys.FromJWT {
			return slots
		}
	}
	return slots[:len(slots)-1] // only the account is a claim, and the last slot is the part that all viewers share
}

// Mark gives the slots their marks, which a hit from memory does without.
func (r *Route) Mark(slots []store.Slot, values []string) {
	if len(slots) > 1 {
		slots[0].Marks = r.Target.MarksOf(values)
	}
	account := r.takeAccount(values)
	defer r.putAccount(values, account)
	slots[len(slots)-1].Marks = r.Target.MarksOf(values)
}

// SetOwner names whose slots these are under scope private, so that each user has max_variants of their own,
// and the end of their credentials reaches their entries.
func (r *Route) SetOwner(slots []store.Slot, request *keys.Request) {
	if !r.Coverage.Private {
		return
	}
	owner := r.Coverage.Credentials.Digest(request)
	var credentials string
	if r.Coverage.Credentials.In(request) {
		credentials = keys.CredentialsKey(owner)
	}
	for i := range slots {
		slots[i].Owner = owner
		slots[i].Credentials = credentials
	}
}

// Account is the viewer's account, on a route with personal.
func (r *Route) Account(values []string) string { return values[r.Target.Account] }

// takeAccount turns the values into those of the shared part.
func (r *Route) takeAccount(values []string) (account string) {
	if r.Layout != nil {
		account = values[r.Target.Account]
		values[r.Target.Account] = ""
	}
	return account
}

func (r *Route) putAccount(values []string, account string) {
	if r.Layout != nil {
		values[r.Target.Account] = account
	}
}
