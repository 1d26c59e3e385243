// Package pipeline takes one request through a directive. Start reading at Pipeline.ServeHTTP, which checks the
// gates and classifies the request. A read goes on in read.go, and a write in write.go.
package pipeline

import (
	"net/http"
	"sync"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/directive"
	"github.com/caddyrediscache/caddy-redis-cache/internal/fetch"
	"github.com/caddyrediscache/caddy-redis-cache/internal/node"
	"github.com/caddyrediscache/caddy-redis-cache/keys"
)

// Pipeline joins a compiled directive to the node whose store and metrics it uses.
type Pipeline struct {
	*directive.Directive
	node   *node.Node // nil in a dry run
	routes []*routeState
	gates  []*gateState

	socketPurges socketPurges
	// privateCredentials asks the node once, at the first request, when it has all its directives.
	privateCredentials func() []*keys.Credentials
}

// routeState is a route, with what the node needs to serve it.
type routeState struct {
	*directive.Route
	meter
	reader *fetch.Reader
	// privateReader takes its place for the requests to which private_ttl applies.
	privateReader *fetch.Reader
	tables        []string // the tables that its rules name; nil if it has no table rule
}

// gateState is a gate, with what the node needs to ask it.
type gateState struct {
	*directive.Gate
	meter
	reader *fetch.Reader
	tables []string
}

// New makes the pipeline of a directive.
func New(d *directive.Directive, n *node.Node) *Pipeline {
	p := offline(d)
	p.node = n
	p.privateCredentials = sync.OnceValue(n.PrivateCredentials)
	for _, r := range p.routes {
		r.meter = newMeter(n.Telemetry, r.Fetch.Code)
		r.reader = n.NewReader(r.Fetch)
		r.privateReader = r.newPrivateReader(n)
	}
	for _, g := range p.gates {
		g.meter = newMeter(n.Telemetry, g.Fetch.Code)
		g.reader = n.NewReader(g.Fetch)
	}
	return p
}

// offline makes a pipeline without a node. It can run only the steps that do no I/O, which is enough for a dry run.
func offline(d *directive.Directive) *Pipeline {
	p := &Pipeline{Directive: d}
	for _, r := range d.Routes {
		p.routes = append(p.routes, &routeState{Route: r, tables: d.Rules.NamedTables(&r.Target)})
	}
	for _, g := range d.Gates {
		p.gates = append(p.gates, &gateState{Gate: g, tables: d.Rules.NamedTables(&g.Target)})
	}
	return p
}

// ServeHTTP handles one request, from the gates to the response.
func (p *Pipeline) ServeHTTP(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler) error {
	dropWantForReadSet(r)
	x := p.begin(w, r, next)
	defer x.share.Release()
	if internal := internalRequestOf(r); internal != nil {
		return internal.serve(x)
	}
	if x.isPurgeRequest() {
		return x.servePurgeRequest()
	}
	defer x.indexSession()

	if passed, err := x.passGates(); !passed {
		return err
	}
	if x.socketMayWrite() {
		x.watchSocket()
	}
	intent, err := x.classify()
	if err != nil {
		return err
	}
	switch intent {
	case Read:
		return x.read()
	case Write:
		return x.write()
	default:
		return x.readBackend().ServeHTTP(x.w, x.r)
	}
}
