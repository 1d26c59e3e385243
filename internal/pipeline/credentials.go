package pipeline

import (
	"net/http"
	"slices"

	"github.com/caddyrediscache/caddy-redis-cache/internal/auth/gate"
	"github.com/caddyrediscache/caddy-redis-cache/internal/backend"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/headerhook"
	"github.com/caddyrediscache/caddy-redis-cache/invalidate"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// sentCredentials are the credentials that a request came with.
// They are read before the backend is called, since a later handler may change the request.
type sentCredentials struct {
	*Pipeline
	cookies []string
	// sets has an element for each way in which private routes define credentials, if the request has any by it.
	sets []credentialSet
	// hiddenStatus is set if there are any.
	hiddenStatus func(http.Header) int
}

type credentialSet struct {
	*keys.Credentials
	key string
}

func (p *Pipeline) credentialsOf(r *http.Request) sentCredentials {
	sent := sentCredentials{Pipeline: p, cookies: r.Header["Cookie"]}
	request := requestOf(r)
	for _, credentials := range p.privateCredentials() {
		if credentials.In(&request) {
			key := keys.CredentialsKey(credentials.Digest(&request))
			sent.sets = append(sent.sets, credentialSet{credentials, key})
		}
	}
	if sent.sets != nil {
		sent.hiddenStatus = backend.WatchHiddenStatus(r)
	}
	return sent
}

// credentialsOfGet is credentialsOf for a write. Only a GET that writes, such as a link that signs out, ends them.
func (x *exchange) credentialsOfGet() sentCredentials {
	if !isGet(x.r) {
		return sentCredentials{}
	}
	return x.credentialsOf(x.r)
}

// endIfOver ends the credentials if a response to their read shows that their session may be over.
func (c sentCredentials) endIfOver(r *http.Request, status int, header http.Header) {
	if c.sets == nil {
		return
	}
	unauthorized := status == http.StatusUnauthorized || c.hiddenStatus(header) == http.StatusUnauthorized
	redirected := isFormRedirect(status) && !c.isHarmlessGet(r)
	if !unauthorized && !redirected {
		c.sets = slices.DeleteFunc(slices.Clone(c.sets), func(set credentialSet) bool {
			return !set.ReplacesCookie(c.cookies, header, c.node.Now())
		})
	}
	c.end()
}

// end returns once no node serves a private entry of the credentials, or that purge is owed.
func (c sentCredentials) end() {
	var ended []string
	for _, set := range c.sets {
		if !slices.Contains(ended, set.key) {
			ended = append(ended, set.key)
		}
	}
	c.node.Purger.EndCredentials(ended)
}

// refuse sends a gate's refusal. To a read, that says as much about its credentials as a response of the backend.
func (x *exchange) refuse(g *gateState, verdict gate.Verdict) error {
	if invalidate.IsWrite(x.r.Method) {
		return g.Refuse(verdict, x.w, x.r)
	}
	sent := x.credentialsOf(x.r)
	respond := func(w http.ResponseWriter) error { return g.Refuse(verdict, w, x.r) }
	return headerhook.Run(x.w, respond, func(status int) { sent.endIfOver(x.r, status, x.w.Header()) })
}
