package scenario

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

const patientTimeout = rig.LongTimeout

// A scenario is a configuration and a story. Many share one Caddy, each as a
// site of its own with a backend of its own.
type scenario struct {
	name   string
	ttl    string // The default for the routes; 10m if empty.
	routes string // The other lines of the directive.
	site   string // Further directives; $BACKEND is the backend's address.
	play   func(t *testing.T, s *stage)
}

// A stage is what one scenario plays on. Its own methods talk to the first node.
type stage struct {
	rig.Client
	peer    rig.Client // The last node, which may be the same.
	node    *rig.Node
	backend *rig.Backend
	redis   redis.UniversalClient // Nil without Redis.
}

// A venue is a deployment in which scenarios must hold.
type venue struct {
	store   rig.Store
	redis   redis.UniversalClient
	options string
	nodes   int
}

func onRedis(t *testing.T, nodes int, options string) venue {
	server := rig.StartRedis(t)
	return venue{store: server, redis: server.Client, nodes: nodes, options: options}
}

func (v venue) play(t *testing.T, lists ...[]scenario) {
	var scenarios []scenario
	for _, list := range lists {
		scenarios = append(scenarios, list...)
	}
	config := rig.Site{Store: v.store, Global: "metrics", Options: patientTimeout + "\n" + v.options}.Text()
	var backends []*rig.Backend
	for i, s := range scenarios {
		backends = append(backends, rig.StartBackend(t))
		const form = "http://*.site%d.test:$PORT {\nbind 127.0.0.1\n%s\n" +
			"redis_cache {\nttl %s\n%s\n}\nreverse_proxy $BACKEND\n}\n"
		site := fmt.Sprintf(form,
			i, s.site, cmp.Or(s.ttl, "10m"), s.routes)
		config += strings.ReplaceAll(site, "$BACKEND", backends[i].Addr)
	}
	var nodes []*rig.Node
	for range max(v.nodes, 1) {
		nodes = append(nodes, rig.StartNode(t, rig.Caddyfile(config)))
	}
	for i, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			host := fmt.Sprintf("api.site%d.test", i)
			stage := &stage{
				Client:  nodes[0].Client,
				peer:    nodes[len(nodes)-1].Client,
				node:    nodes[0],
				backend: backends[i],
				redis:   v.redis,
			}
			stage.Host = host
			stage.peer.Host = host
			s.play(t, stage)
		})
	}
}

// everywhere plays scenarios against each way of storing.
func everywhere(t *testing.T, lists ...[]scenario) {
	t.Parallel()
	t.Run("in process", func(t *testing.T) {
		t.Parallel()
		venue{}.play(t, lists...)
	})
	t.Run("two nodes", func(t *testing.T) {
		t.Parallel()
		onRedis(t, 2, "").play(t, lists...)
	})
	t.Run("memory off", func(t *testing.T) {
		t.Parallel()
		onRedis(t, 1, "memory off").play(t, lists...)
	})
}

// wantKey checks that a GET is stored at exactly that Redis key.
func (s *stage) wantKey(t *testing.T, key, target string, header ...string) {
	t.Helper()
	s.Warm(t, target, header...)
	s.wantStored(t, key)
}

func (s *stage) wantStored(t *testing.T, key string) {
	t.Helper()
	if s.redis.PTTL(t.Context(), "cache:"+key).Val() <= 0 {
		t.Errorf("no expiring key cache:%s among %q", key, s.redis.Keys(t.Context(), "cache:"+key[:2]+"*").Val())
	}
}

// wantApart checks that each target is fetched once and then hits.
func (s *stage) wantApart(t *testing.T, targets ...string) {
	t.Helper()
	for _, target := range targets {
		s.Get(t, target).Want(t, "fwd=uri-miss", "stored")
	}
	for _, target := range targets {
		s.Get(t, target).Want(t, "hit")
	}
}

// wantNeverStored checks that a GET is fetched each time, and says why.
func (s *stage) wantNeverStored(t *testing.T, why, target string, header ...string) {
	t.Helper()
	for range 2 {
		s.Get(t, target, header...).Want(t, "fwd", "!stored", why)
	}
}

// outlive waits for a TTL to pass on the real clock, which Redis shares.
func outlive(ttl time.Duration) { time.Sleep(ttl + 100*time.Millisecond) }

var inFlightGauge = regexp.MustCompile(`(?m)^caddy_http_requests_in_flight\{.*\} (\d+)$`)

// awaitInFlight waits until a node with metrics on is serving exactly n requests.
func awaitInFlight(t *testing.T, node *rig.Node, n int) {
	t.Helper()
	rig.Eventually(t, fmt.Sprintf("%d requests in flight", n), func() bool {
		most := 0
		for _, gauge := range inFlightGauge.FindAllStringSubmatch(node.Admin.Get(t, "/metrics").Body, -1) {
			count, _ := strconv.Atoi(gauge[1])
			most = max(most, count)
		}
		return most == n
	})
}

// beginCrowd sends n equal GETs at once.
func beginCrowd(client rig.Client, n int, target string) []*rig.Pending {
	var crowd []*rig.Pending
	for range n {
		crowd = append(crowd, client.Begin(http.MethodGet, target, nil))
	}
	return crowd
}

// beginSlowRead starts a GET that has read the backend's data but not yet been answered.
func beginSlowRead(t *testing.T, client rig.Client, backend *rig.Backend, path string) (finish func() *rig.Reply) {
	t.Helper()
	hold := backend.Hold("GET " + path)
	read := client.Begin(http.MethodGet, path, nil)
	hold.AwaitReached(t)
	return func() *rig.Reply {
		hold.Release()
		return read.Reply(t)
	}
}

// cutShort promises a longer body than it sends.
func cutShort(w http.ResponseWriter, r *http.Request) {
	rig.Respond(http.StatusOK, `{"cut`, "Content-Length", "99")(w, r)
}

var hangUp = rig.HangUp
