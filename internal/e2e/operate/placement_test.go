package operate

import (
	"fmt"
	"net"
	"net/http"
	"net/http/fcgi"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

// startFastCGI serves the URI that the client sent, as PHP sees it.
func startFastCGI(t *testing.T) string {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	ended := make(chan struct{})
	go func() {
		defer close(ended)
		_ = fcgi.Serve(listener, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			fmt.Fprint(w, r.URL.RequestURI())
		}))
	}()
	t.Cleanup(func() {
		listener.Close()
		<-ended
	})
	return listener.Addr().String()
}

const laterSites = `
http://pick.test:$PORT {
	bind 127.0.0.1
	redis_cache {
		ttl 1h
		ignore header X-Role
	}
	@staff header X-Role staff
	reverse_proxy @staff $STAFF
	reverse_proxy $PUBLIC
}
http://response.test:$PORT {
	bind 127.0.0.1
	@staff header X-Role staff
	redis_cache {
		ttl 1h
		ignore header X-Role
	}
	reverse_proxy $PUBLIC {
		handle_response {
			respond @staff staff
			respond public
		}
	}
}
http://php.test:$PORT {
	bind 127.0.0.1
	rewrite * /index.php?
	redis_cache {
		ttl 1h
		ignore query utm
	}
	reverse_proxy $PHP {
		transport fastcgi
	}
}`

func TestWhatCaddyDecidesAfterTheDirective(t *testing.T) {
	t.Parallel()
	staff := rig.StartBackend(t)
	staff.Handle("GET /page", rig.Respond(http.StatusOK, "staff"))
	public := rig.StartBackend(t)
	public.Handle("GET /page", rig.Respond(http.StatusOK, "public"))
	addresses := strings.NewReplacer("$STAFF", staff.Addr, "$PUBLIC", public.Addr, "$PHP", startFastCGI(t))
	node := rig.StartNode(t, rig.Caddyfile(rig.Site{}.Text()+addresses.Replace(laterSites)))
	client := node.Client

	for _, client.Host = range []string{"pick.test", "response.test"} {
		client.Warm(t, "/page", "X-Role", "staff").WantBody(t, "staff")
		client.Get(t, "/page").Want(t, "stored").WantBody(t, "public")
		client.Get(t, "/page", "X-Role", "guest").Want(t, "hit").WantBody(t, "public")
		client.Get(t, "/page", "X-Role", "staff").Want(t, "hit").WantBody(t, "staff")
	}

	client.Host = "php.test"
	client.Warm(t, "/list?page=1").WantBody(t, "/list?page=1")
	client.Get(t, "/list?page=2").WantBody(t, "/list?page=2")
	client.Get(t, "/list?utm=mail&page=1").Want(t, "hit").WantBody(t, "/list?page=1")

	// Only the rewrite is a mistake, and explain says of it what the log does.
	rig.WantEqual(t, "warnings", strings.Count(node.Log(), `"risk"`), 1)
	out := run(t, node, 0, "explain", "--json")
	message := gjson.Get(out.Stdout, `directives.#(site=="php.test").risks.0.message`).Str
	rig.WantText(t, message, "paths original")
	rig.WantText(t, node.Log(), message)
	rig.WantEqual(t, "what explain logs", out.Stderr, "")
}

func TestAPurgeOfAPersonalKeyTakesItsAccountsParts(t *testing.T) {
	t.Parallel()
	s := start(t, 1, `route /lists/:list {
		ttl 1h
		key list:{list}
		personal {
			account {header.X-Account}
			owner by
			sort id
		}
	}`)
	const (
		before = `[{"id":1,"by":null},{"id":2,"by":7}]`
		after  = `[{"id":1,"by":null}]`
	)
	for _, path := range []string{"/lists/1", "/lists/2"} {
		s.backend.Handle("GET "+path, rig.Respond(http.StatusOK, before, "Content-Type", "application/json"))
		s.first.Warm(t, path, "X-Account", "7").WantBody(t, before)
	}
	s.backend.Handle("GET /lists/1", rig.Respond(http.StatusOK, after, "Content-Type", "application/json"))
	run(t, s.first, 0, "purge", "list:1")

	s.first.Warm(t, "/lists/1", "X-Account", "8") // which brings the shared part back
	s.first.Get(t, "/lists/1", "X-Account", "7").WantBody(t, after)
	s.first.Get(t, "/lists/2", "X-Account", "7").Want(t, "hit")
}
