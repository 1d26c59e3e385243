package redisconn

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"reflect"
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
	dialTimeout = 2 * time.Second
	resp2       = 2
	// disabled is go-redis's word for none, where 0 means its default.
	disabled = -1
	// poolFloor leaves connections for heartbeats and event sources when every lane is full.
	poolFloor = queues*batchers + controlAtOnce + smallAtOnce + largeAtOnce + hugeAtOnce + listsAtOnce + 32
)

var errReplicaReads = errors.New("a replica may still hold what was purged, so drop the option that reads from one")

// Address says how to reach a Redis.
type Address struct {
	Mode Mode
	URL  string
	TLS  *TLSFiles
}

type onConnect = func(context.Context, *redis.Conn) error

// recipe is a parsed URL: the options of a client, and the function that makes it.
type recipe struct {
	options  any         // a pointer to the mode's own struct
	secure   *tls.Config // nil without TLS
	poolSize int
	make     func() redis.UniversalClient
}

// Check reports what is wrong with the URL, without dialling or reading a file.
func (a Address) Check() error {
	_, err := a.recipe()
	return err
}

func (a Address) client(hook onConnect, timeout func() time.Duration) (redis.UniversalClient, error) {
	r, err := a.recipe()
	if err != nil {
		return nil, err
	}
	files, err := a.TLS.config()
	if err != nil {
		return nil, err
	}
	if r.secure != nil {
		r.secure.RootCAs = files.RootCAs
		r.secure.Certificates = files.Certificates
	}
	ours := ourOptions(hook)
	ours.Dialer = dialer{secure: r.secure, timeout: timeout}.dial
	ours.PoolSize = max(r.poolSize, poolFloor)
	overlay(r.options, ours)
	return r.make(), nil
}

// ourOptions replace go-redis's defaults, which wait and retry for seconds.
func ourOptions(hook onConnect) *redis.Options {
	return &redis.Options{
		OnConnect:                hook,
		Protocol:                 resp2,
		DisableIdentity:          true,
		MaintNotificationsConfig: &maintnotifications.Config{Mode: maintnotifications.ModeDisabled},
		ContextTimeoutEnabled:    true,
		MaxRetries:               disabled,
		DialerRetries:            1,
		DialTimeout:              dialTimeout,
		ReadTimeout:              longestCall,
		WriteTimeout:             longestCall,
		PipelinePoolSize:         disabled,
	}
}

// overlay copies the options that are set into the struct of any mode. go-redis's structs share only field names.
func overlay(options any, ours *redis.Options) {
	from := reflect.ValueOf(ours).Elem()
	for i := range from.NumField() {
		to := reflect.ValueOf(options).Elem().FieldByName(from.Type().Field(i).Name)
		if to.IsValid() && !from.Field(i).IsZero() {
			to.Set(from.Field(i))
		}
	}
}

func (a Address) recipe() (recipe, error) {
	const form = "redis://[user:password@]host:port"
	u, err := url.Parse(a.URL)
	// The parsers' own errors quote the password.
	if err != nil || !strings.Contains(a.URL, "://") || cutsAPassword(u, a.URL) {
		return recipe{}, fmt.Errorf("%s is not a URL: write %s, with special characters percent-encoded", a.Mode, form)
	}
	if a.TLS != nil && u.Scheme != "rediss" {
		return recipe{}, fmt.Errorf("tls is given, but the %s starts with %s://: write rediss://", a.Mode, u.Scheme)
	}
	r, err := a.parse()
	if err != nil {
		return r, fmt.Errorf("%s: %w: write %s", a.Mode, err, form)
	}
	return r, nil
}

// cutsAPassword reports whether a / ? or # may have been taken for the end of the host.
func cutsAPassword(u *url.URL, text string) bool {
	return u.Fragment != "" || u.User == nil && u.Scheme != "unix" && strings.Contains(text, "@")
}

func (a Address) parse() (recipe, error) {
	switch a.Mode {
	case Sentinel:
		return parseSentinel(a.URL)
	case Cluster:
		return parseCluster(a.URL)
	default:
		return parseStandalone(a.URL)
	}
}

func parseStandalone(text string) (recipe, error) {
	o, err := redis.ParseURL(text)
	if err != nil {
		return recipe{}, err
	}
	return recipe{o, o.TLSConfig, o.PoolSize, func() redis.UniversalClient { return redis.NewClient(o) }}, nil
}

func parseSentinel(text string) (recipe, error) {
	o, err := redis.ParseFailoverURL(text)
	switch {
	case err != nil:
		return recipe{}, err
	case o.MasterName == "":
		return recipe{}, errors.New("it lacks ?master_name=NAME")
	case o.ReplicaOnly || o.RouteByLatency || o.RouteRandomly:
		return recipe{}, errReplicaReads
	}
	return recipe{o, o.TLSConfig, o.PoolSize, func() redis.UniversalClient { return redis.NewFailoverClient(o) }}, nil
}

func parseCluster(text string) (recipe, error) {
	o, err := redis.ParseClusterURL(text)
	switch {
	case err != nil:
		return recipe{}, err
	case o.ReadOnly || o.RouteByLatency || o.RouteRandomly:
		return recipe{}, errReplicaReads
	}
	o.DisableRoutingPolicies = true
	return recipe{o, o.TLSConfig, o.PoolSize, func() redis.UniversalClient { return redis.NewClusterClient(o) }}, nil
}

// Dedicated returns a separate client for one primary, which runs a hook on each new connection.
func Dedicated(primary *redis.Client, hook onConnect) *redis.Client {
	shared := primary.Options()
	own := ourOptions(hook)
	own.Network = shared.Network
	own.Addr = shared.Addr
	own.Dialer = shared.Dialer
	own.Username = shared.Username
	own.Password = shared.Password
	own.ClientName = shared.ClientName
	return redis.NewClient(own)
}
