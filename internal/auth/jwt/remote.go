package jwt

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2"
	"go.uber.org/zap"

	"github.com/caddyrediscache/caddy-redis-cache/internal/base/background"
	"github.com/caddyrediscache/caddy-redis-cache/internal/base/telemetry"
)

const (
	// fetchPause is the least time between two fetches.
	fetchPause = 5 * time.Second
	// refreshEvery bounds how long a key works after its issuer has withdrawn it.
	refreshEvery   = time.Minute
	fetchTimeout   = 5 * time.Second
	maxKeySetBytes = 1 << 20
	maxRedirects   = 5
)

// remotes are by URL, so that a reload keeps the keys.
var remotes = caddy.NewUsagePool()

// remote is the keys that an issuer publishes.
type remote struct {
	url       *url.URL
	client    *http.Client
	telemetry *telemetry.Telemetry
	tasks     *background.Group
	started   sync.Once
	wanted    chan struct{}

	current atomic.Pointer[keySet] // nil before the first answer
	answer  []byte                 // that current was read from
}

func newRemote(u *url.URL, t *telemetry.Telemetry) *remote {
	transport := &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true}
	return &remote{
		url:       u,
		client:    &http.Client{Transport: transport, Timeout: fetchTimeout, CheckRedirect: checkRedirect},
		telemetry: t,
		tasks:     background.NewGroup(t),
		wanted:    make(chan struct{}, 1),
	}
}

func checkRedirect(next *http.Request, before []*http.Request) error {
	switch {
	case len(before) > maxRedirects:
		return errors.New("there are too many redirects")
	case before[0].URL.Scheme == "https" && next.URL.Scheme != "https":
		return errors.New("a redirect leaves https")
	}
	return nil
}

func (r *remote) start() {
	r.started.Do(func() { r.tasks.Go(func() { r.follow(r.tasks.Context()) }) })
}

// Destruct implements caddy.Destructor.
func (r *remote) Destruct() error {
	r.tasks.Stop()
	return nil
}

// askAgain has the keys fetched as soon as the pause allows. It does not wait.
func (r *remote) askAgain() {
	select {
	case r.wanted <- struct{}{}:
	default:
	}
}

func (r *remote) follow(ctx context.Context) {
	for {
		if err := r.refresh(ctx); err != nil && ctx.Err() == nil {
			r.warn(err)
			r.askAgain()
		}
		if !background.Sleep(ctx, fetchPause) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-r.wanted:
		case <-time.After(refreshEvery - fetchPause):
		}
	}
}

// warn puts the host in the message, by which repeats are told, so that one issuer does not hide another.
func (r *remote) warn(err error) {
	effect := "the last ones stay in use"
	if r.current.Load() == nil {
		effect = "until they come, each read with a token goes to the backend"
	}
	r.telemetry.Quiet().Warn("cannot fetch the keys of jwks from "+r.url.Host+": "+effect, zap.Error(err))
}

// refresh keeps the set that it has unless the answer differs: each token is verified again for a new one.
func (r *remote) refresh(ctx context.Context) error {
	answer, err := r.fetch(ctx)
	if err != nil || r.answer != nil && bytes.Equal(answer, r.answer) {
		return err
	}
	set, err := parseKeySet(answer)
	if err != nil {
		return err
	}
	if set.keys == nil {
		r.telemetry.Log().Warn("jwks lists no public key that can verify a token", zap.String("host", r.url.Host))
	}
	r.answer = answer
	r.current.Store(set)
	return nil
}

func (r *remote) fetch(ctx context.Context) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, r.url.String(), nil)
	if err != nil {
		return nil, withoutURL(err)
	}
	response, err := r.client.Do(request)
	if err != nil {
		return nil, withoutURL(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the answer has status %d", response.StatusCode)
	}
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxKeySetBytes+1))
	if len(answer) > maxKeySetBytes {
		return nil, errors.New("the answer is larger than 1 MiB")
	}
	return answer, err
}

// withoutURL keeps a secret in the URL's query out of the log.
func withoutURL(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
