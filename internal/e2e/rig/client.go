package rig

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"io"
	"net/http"
	"testing"
)

// Host is the host name that requests to a node's site carry.
const Host = "api.test"

// Client sends requests to one address, as written: it cleans no path, follows
// no redirect and asks for no compression.
//
// In all methods, header is name, value, name, value, and may set "Host". A
// body that is no string or []byte is sent as JSON, and Content-Type says JSON
// unless header says otherwise.
type Client struct {
	Addr string
	Host string // Empty for Addr.
	HTTP *http.Client

	scheme string
}

// NewClient makes a client for a plain HTTP server.
func NewClient(t testing.TB, addr string) Client {
	client := &http.Client{
		Transport:     &http.Transport{DisableCompression: true, MaxIdleConnsPerHost: 64},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		Timeout:       Patience,
	}
	t.Cleanup(client.CloseIdleConnections)
	return Client{Addr: addr, HTTP: client}
}

// OverTLS is a client for the same address and host that speaks HTTPS.
func (c Client) OverTLS(t testing.TB, config *tls.Config) Client {
	secure := NewClient(t, c.Addr)
	secure.Host = c.Host
	secure.scheme = "https"
	secure.HTTP.Transport.(*http.Transport).TLSClientConfig = config
	return secure
}

// OverHTTP2 is a client for the same address and host that speaks HTTP/2 without TLS.
func (c Client) OverHTTP2(t testing.TB) Client {
	client := NewClient(t, c.Addr)
	client.Host = c.Host
	protocols := new(http.Protocols)
	protocols.SetUnencryptedHTTP2(true)
	client.HTTP.Transport.(*http.Transport).Protocols = protocols
	return client
}

// Open returns a response as soon as its header has come.
func (c Client) Open(ctx context.Context, method, target string, body any, header ...string) (*http.Response, error) {
	url := cmp.Or(c.scheme, "http") + "://" + c.Addr + target
	request, err := http.NewRequestWithContext(ctx, method, url, bytes.NewReader(encode(body)))
	if err != nil {
		return nil, err
	}
	addHeader(request.Header, header)
	if body != nil && request.Header.Get("Content-Type") == "" {
		request.Header.Set("Content-Type", "application/json")
	}
	request.Host = cmp.Or(request.Header.Get("Host"), c.Host)
	return c.HTTP.Do(request)
}

// Try is Send for a request that may fail, and for use off the test's goroutine.
func (c Client) Try(ctx context.Context, method, target string, body any, header ...string) (*Reply, error) {
	response, err := c.Open(ctx, method, target, body, header...)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	content, err := io.ReadAll(response.Body)
	reply := &Reply{
		Request: method + " " + target,
		Status:  response.StatusCode,
		Header:  response.Header,
		Body:    string(content),
	}
	return reply, err
}

// Send sends a request and reads the whole reply.
func (c Client) Send(t testing.TB, method, target string, body any, header ...string) *Reply {
	t.Helper()
	reply, err := c.Try(context.Background(), method, target, body, header...)
	Must(t, err)
	return reply
}

// Get sends a GET.
func (c Client) Get(t testing.TB, target string, header ...string) *Reply {
	t.Helper()
	return c.Send(t, http.MethodGet, target, nil, header...)
}

// Warm repeats a GET until it is a hit.
func (c Client) Warm(t testing.TB, target string, header ...string) *Reply {
	t.Helper()
	return c.GetUntil(t, "hit", target, header...)
}

// WarmMemory repeats a GET until it is a hit from the memory tier.
func (c Client) WarmMemory(t testing.TB, target string, header ...string) *Reply {
	t.Helper()
	return c.GetUntil(t, "detail=memory", target, header...)
}

// GetUntil repeats a GET until its Cache-Status has the given part.
func (c Client) GetUntil(t testing.TB, part, target string, header ...string) *Reply {
	t.Helper()
	var reply *Reply
	seen := poll(func() bool {
		reply = c.Get(t, target, header...)
		return reply.Has(part)
	})
	if !seen {
		t.Fatalf("never saw %s; the last was %s", part, reply)
	}
	return reply
}

// AwaitVersion repeats a GET until the reply has that Version.
func (c Client) AwaitVersion(t testing.TB, want int64, target string, header ...string) {
	t.Helper()
	Eventually(t, target+" is renewed", func() bool { return c.Get(t, target, header...).Version() == want })
}

// AwaitStatus repeats a GET until the reply has that status code.
func (c Client) AwaitStatus(t testing.TB, want int, target string, header ...string) {
	t.Helper()
	Eventually(t, target+" answers "+http.StatusText(want), func() bool {
		return c.Get(t, target, header...).Status == want
	})
}

// Pending is a request in flight.
type Pending struct {
	// HangUp closes the client's connection.
	HangUp func()

	done  chan struct{}
	reply *Reply
	err   error
}

// Begin sends a request in the background.
func (c Client) Begin(method, target string, body any, header ...string) *Pending {
	ctx, cancel := context.WithCancel(context.Background())
	p := &Pending{HangUp: cancel, done: make(chan struct{})}
	go func() {
		defer close(p.done)
		p.reply, p.err = c.Try(ctx, method, target, body, header...)
	}()
	return p
}

// Done reports whether the request has ended.
func (p *Pending) Done() bool {
	select {
	case <-p.done:
		return true
	default:
		return false
	}
}

// Reply waits for the reply.
func (p *Pending) Reply(t testing.TB) *Reply {
	t.Helper()
	<-p.done
	Must(t, p.err)
	return p.reply
}
