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
	TLS  *TLSFiles
}

type onConnect = func(context.Context, *redis.Conn) error

// recipe makes a client once its URL has been read. secure is the URL's TLS config, or nil.
type recipe struct {
	secure *tls.Config
	make   func() redis.UniversalClient
}

func noMaintenance() *maintnotifications.Config {
	return &maintnotifications.Config{Mode: maintnotifications.ModeDisabled}
}

// Check reports what is wrong with the URL, without dialling or reading a file.
func (a Address) Check() error {
	_, err := a.recipe(nil)
	return err
}

func (a Address) client(hook onConnect) (redis.UniversalClient, error) {
	r, err := a.recipe(hook)
	if err != nil {
		return nil, err
	}
	files, err := a.TLS.config()
	if err != nil {
		return nil, err
	}
	if r.secure != nil {
		r.secure.RootCAs, r.secure.Certificates = files.RootCAs, files.Certificates
	}
	return r.make(), nil
}

func (a Address) recipe(hook onConnect) (recipe, error) {
	u, err := url.Parse(a.URL)
	// The parsers' own errors quote the password, also one that a / ? or # has cut in two.
	if err != nil || !strings.Contains(a.URL, "://") || u.Fragment != "" || u.User == nil && u.Scheme != "unix" && strings.Contains(a.URL, "@") {
		return recipe{}, fmt.Errorf("%s is not a URL: write redis://[user:password@]host:port, with special characters percent-encoded", a.Mode)
	}
	if a.TLS != nil && u.Scheme != "rediss" {
		return recipe{}, fmt.Errorf("tls is given, but the %s starts with %s://: write rediss://", a.Mode, u.Scheme)
	}
	r, err := map[Mode]func(onConnect) (recipe, error){Standalone: a.standalone, Sentinel: a.sentinel, Cluster: a.cluster}[a.Mode](hook)
	if err != nil {
		return r, fmt.Errorf("%s: %w: write redis://[user:password@]host:port", a.Mode, err)
	}
	return r, nil
}

func (a Address) standalone(hook onConnect) (recipe, error) {
	o, err := redis.ParseURL(a.URL)
	if err != nil {
		return recipe{}, err
	}
	o.OnConnect, o.Protocol, o.DisableIdentity, o.MaintNotificationsConfig = hook, resp2, true, noMaintenance()
	o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = true, noRetries, 1
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, ioTimeout, ioTimeout
	return recipe{o.TLSConfig, func() redis.UniversalClient { return redis.NewClient(o) }}, nil
}

func (a Address) sentinel(hook onConnect) (recipe, error) {
	o, err := redis.ParseFailoverURL(a.URL)
	switch {
	case err != nil:
		return recipe{}, err
	case o.MasterName == "":
		return recipe{}, errors.New("it lacks ?master_name=NAME")
	case o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly:
		return recipe{}, errReplicaReads
	}
	o.OnConnect, o.Protocol, o.DisableIdentity = hook, resp2, true
	o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries = true, noRetries, 1
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, ioTimeout, ioTimeout
	return recipe{o.TLSConfig, func() redis.UniversalClient { return redis.NewFailoverClient(o) }}, nil
}

func (a Address) cluster(hook onConnect) (recipe, error) {
	o, err := redis.ParseClusterURL(a.URL)
	switch {
	case err != nil:
		return recipe{}, err
	case o.ReadOnly || o.RouteByLatency || o.RouteRandomly:
		return recipe{}, errReplicaReads
	}
	o.OnConnect, o.Protocol, o.DisableIdentity, o.MaintNotificationsConfig = hook, resp2, true, noMaintenance()
	o.ContextTimeoutEnabled, o.MaxRetries, o.DialerRetries, o.DisableRoutingPolicies = true, noRetries, 1, true
	o.DialTimeout, o.ReadTimeout, o.WriteTimeout = dialTimeout, ioTimeout, ioTimeout
	return recipe{o.TLSConfig, func() redis.UniversalClient { return redis.NewClusterClient(o) }}, nil
}

var errReplicaReads = errors.New("a replica may still hold what was purged, so drop the option that reads from one")

// Dedicated returns a client of its own to one primary, which runs a hook on each connection.
func Dedicated(primary *redis.Client, hook onConnect) *redis.Client {
	o := primary.Options()
	return redis.NewClient(&redis.Options{
		Network: o.Network, Addr: o.Addr, Dialer: o.Dialer, Username: o.Username, Password: o.Password, ClientName: o.ClientName,
		OnConnect: hook, Protocol: resp2, DisableIdentity: true, MaintNotificationsConfig: noMaintenance(),
		ContextTimeoutEnabled: true, MaxRetries: noRetries, DialerRetries: 1, DialTimeout: dialTimeout,
	})
}
