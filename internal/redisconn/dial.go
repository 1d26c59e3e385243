package redisconn

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"syscall"
	"time"
)

// dialer opens links, under TLS if the URL asks for it.
type dialer struct {
	secure  *tls.Config // its ServerName is the URL's first host
	timeout func() time.Duration
}

// keepAlive keeps a firewall from forgetting an idle connection.
var keepAlive = net.KeepAliveConfig{Enable: true, Idle: 30 * time.Second, Interval: 5 * time.Second, Count: 3}

func (d dialer) dial(ctx context.Context, network, address string) (net.Conn, error) {
	plain := net.Dialer{Timeout: dialTimeout, KeepAliveConfig: keepAlive}
	socket, err := plain.DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	l := &link{Conn: socket, timeout: d.timeout}
	if d.secure == nil {
		return l, nil
	}
	secured := tls.Client(l, d.configFor(address))
	_ = l.SetDeadline(time.Now().Add(longestCall)) // the link only records this deadline, which cannot fail
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = socket.Close()
		return nil, err
	}
	return secureLink{Conn: secured, link: l}, nil
}

// configFor accepts a certificate for the host that is dialled, or for the URL's first: some
// managed Clusters announce their nodes by address, and have one certificate for all of them.
func (d dialer) configFor(address string) *tls.Config {
	config := d.secure.Clone()
	host, _, err := net.SplitHostPort(address)
	if err != nil || host == config.ServerName {
		return config
	}
	if net.ParseIP(host) == nil {
		config.ServerName = host
	}
	if !config.InsecureSkipVerify {
		config.InsecureSkipVerify = true // crypto/tls checks one name only, so verify does all its work
		config.VerifyConnection = func(state tls.ConnectionState) error { return d.verify(state, host) }
	}
	return config
}

func (d dialer) verify(state tls.ConnectionState, host string) error {
	leaf := state.PeerCertificates[0]
	options := x509.VerifyOptions{DNSName: host, Roots: d.secure.RootCAs, Intermediates: x509.NewCertPool()}
	for _, intermediate := range state.PeerCertificates[1:] {
		options.Intermediates.AddCert(intermediate)
	}
	if leaf.VerifyHostname(d.secure.ServerName) == nil {
		options.DNSName = d.secure.ServerName
	}
	_, err := leaf.Verify(options)
	return err
}

// secureLink exposes the socket under TLS, so that go-redis can see that the server has closed an idle connection.
type secureLink struct {
	*tls.Conn
	link *link
}

func (s secureLink) SyscallConn() (syscall.RawConn, error) { return s.link.SyscallConn() }
