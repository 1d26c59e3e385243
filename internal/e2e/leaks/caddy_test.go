package leaks

import (
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/caddyconfig"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddyrediscache/caddy-redis-cache"
	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// A server is the Caddy in this process. Its Client methods talk to the site.
type server struct {
	rig.Client
	dataDir string
}

func newServer(t *testing.T) *server {
	t.Helper()
	s := &server{Client: rig.NewClient(t, ""), dataDir: t.TempDir()}
	s.Host = rig.Host
	s.HTTP.Transport.(*http.Transport).DisableKeepAlives = true // An idle connection has goroutines.
	t.Cleanup(func() { rig.Must(t, caddy.Stop()) })
	return s
}

// load starts or reloads Caddy.
func (s *server) load(t *testing.T, site rig.Site) error {
	t.Helper()
	site.Global = "persist_config off\nstorage file_system " + s.dataDir + "\nlog {\nlevel ERROR\n}"
	s.Addr = rig.FreeAddr() // On the same port, the old server may take a connection and then drop it.
	_, port, err := net.SplitHostPort(s.Addr)
	rig.Must(t, err)
	text := strings.NewReplacer("$PORT", port, "$ADMIN", "off").Replace(site.Text())
	config, _, err := caddyconfig.GetAdapter("caddyfile").Adapt([]byte(text), nil)
	rig.Must(t, err)
	return caddy.Load(config, true)
}

// loadNothing reloads Caddy with a config that has no apps.
func loadNothing(t *testing.T) {
	t.Helper()
	rig.Must(t, caddy.Load([]byte(`{"admin": {"disabled": true, "config": {"persist": false}}}`), true))
}
