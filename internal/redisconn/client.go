package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/maintnotifications"
)

// Mode is how a Redis is deployed. Each is the Caddyfile word for it.
type Mode string

// The modes.
const (
	Standalone Mode = "url"
	Sentinel   Mode = "sentinel"
	Cluster    Mode = "cluster"
)

const (
	// Each call's context sets its deadline. These only keep go-redis's own
	// defaults, which wait and retry for seconds, out of the way.
	dialTimeout = 2 * time.Second
	ioTimeout   = time.Minute
	noRetries   = -1
	resp2       = 2
)

// Address says how to reach a Redis.
type Address struct {
	Mode Mode
	URL  string
	TLS  *tls.Config // its roots and certificates are used for rediss://
}

func noMaintenance() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

// Check reports what is wrong with the address, without dialling.
func (a Address) Check() error {
	_, err := a.clientMaker(nil)
	return err
}

func (a Address) clientMaker(onConnect func(context.Context, *redis.Conn) error) (func() redis.UniversalClient, error) {
	u, err := url.Parse(a.URL)
	if err != nil || !strings.Contains(a.URL, "://") { // url's errors quote the password
		return nil, fmt.Errorf("%s is not a URL: write redis://[user:password@]host:port, with special characters percent-encoded", a.Mode)
	}
	if a.TLS != nil && u.Scheme != "rediss" {
		return nil, fmt.Errorf("tls is given, but the %s starts with %s://: write rediss://", a.Mode, u.Scheme)
	}
	maker, err := map[Mode]func(func(context.Context, *redis.Conn) error) (func() redis.UniversalClient, error){
		Standalone: a.standalone, Sentinel: a.sentinel, Cluster: a.cluster,
	}[a.Mode](onConnect)
	if err != nil {
		return nil, fmt.Errorf("%s: %w: write redis://[user:password@]host:port", a.Mode, err)
	}
	return maker, nil
}

func (a Address) standalone(onConnect func(context.Context, *redis.Conn) error) (func() redis.UniversalClient, error) {
	o, err := redis.ParseURL(a.URL)
	if err != nil {
		return nil, err
	}
	a.secure(o.TLSConfig)
	o.OnConnect, o.Protocol, o.DisableIdentity, o.MaintNotificationsConfig = onConnect, resp2, true, noMaintenance()
	o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = true, noRetries, 1
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, ioTimeout, ioTimeout
	return func() redis.UniversalClient { return redis.NewClient(o) }, nil
}

func (a Address) sentinel(onConnect func(context.Context, *redis.Conn) error) (func() redis.UniversalClient, error) {
	o, err := redis.ParseFailoverURL(a.URL)
	switch {
	case err != nil:
		return nil, err
	case o.MasterName == "":
		return nil, errors.New("it lacks ?master_name=NAME")
	case o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly:
		return nil, errReplicaReads
	}
	a.secure(o.TLSConfig)
	o.OnConnect, o.Protocol, o.DisableIdentity = onConnect, resp2, true
	o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = true, noRetries, 1
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, ioTimeout, ioTimeout
	return func() redis.UniversalClient { return redis.NewFailoverClient(o) }, nil
}

func (a Address) cluster(onConnect func(context.Context, *redis.Conn) error) (func() redis.UniversalClient, error) {
	o, err := redis.ParseClusterURL(a.URL)
	switch {
	case err != nil:
		return nil, err
	case o.ReadOnly || o.RouteByLatency || o.RouteRandomly:
		return nil, errReplicaReads
	}
	a.secure(o.TLSConfig)
	o.OnConnect, o.Protocol, o.DisableIdentity, o.MaintNotificationsConfig = onConnect, resp2, true, noMaintenance()
	o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries, o.DisableRoutingPolicies = true, noRetries, 1, true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, ioTimeout, ioTimeout
	return func() redis.UniversalClient { return redis.NewClusterClient(o) }, nil
}

var errReplicaReads = errors.New("a replica may still hold what was purged, so drop the option that reads from one")

func (a Address) secure(config *tls.Config) {
	if a.TLS != nil {
		config.RootCAs, config.Certificates = a.TLS.RootCAs, a.TLS.Certificates
	}
}

// Dedicated returns a client of its own to one primary, which runs onConnect on each connection.
func Dedicated(primary *redis.Client, onConnect func(context.Context, *redis.Conn) error) *redis.Client {
	o := primary.Options()
	return redis.NewClient(&redis.Options{
		Network: o.Network, Addr: o.Addr, Dialer: o.Dialer, Username: o.Username, Password: o.Password, ClientName: o.ClientName,
		OnConnect: onConnect, Protocol: resp2, DisableIdentity: true, MaintNotificationsConfig: noMaintenance(),
		ContextTimeoutEnabled: true, MaxRetries: noRetries, DialerRetries: 1, DialTimeout: dialTimeout,
	})
}
