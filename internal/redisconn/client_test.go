package redisconn

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"net"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/caddyrediscache/caddy-redis-cache/internal/e2e/rig"
)

func TestEachModeTakesOurOptions(t *testing.T) {
	ours := ourOptions(nil)
	ours.PoolSize = poolFloor
	ours.Dialer = dialer{}.dial
	for mode, url := range map[Mode]string{
		Standalone: "redis://a?max_retries=5&read_timeout=1s&pool_size=1",
		Sentinel:   "redis://a?max_retries=5&read_timeout=1s&pool_size=1&master_name=m",
		Cluster:    "redis://a?max_retries=5&read_timeout=1s&pool_size=1",
	} {
		r, err := Address{Mode: mode, URL: url}.recipe()
		rig.Must(t, err)
		overlay(r.options, ours)
		for _, field := range reflect.VisibleFields(reflect.TypeOf(*ours)) {
			want := reflect.ValueOf(*ours).FieldByName(field.Name)
			if want.IsZero() || mode == Sentinel && field.Name == "MaintNotificationsConfig" {
				continue
			}
			got := reflect.ValueOf(r.options).Elem().FieldByName(field.Name)
			if !got.IsValid() || got.IsZero() || got.Kind() != reflect.Func && !got.Equal(want) {
				t.Errorf("%s has %s %v, want %v", mode, field.Name, got, want)
			}
		}
	}
}

func TestABadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for want, address := range map[string]Address{
		"is not a URL":       {Mode: Standalone, URL: "redis://user:hunter2/x@host"},
		"percent-encoded":    {Mode: Standalone, URL: "redis://user:hunter2#@host"},
		"write rediss://":    {Mode: Standalone, URL: "redis://:hunter2@host", TLS: new(TLSFiles)},
		"lacks ?master_name": {Mode: Sentinel, URL: "redis://:hunter2@host"},
		"drop the option":    {Mode: Cluster, URL: "redis://:hunter2@host?read_only=true"},
	} {
		err := address.Check()
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", address.URL, err, want)
		}
	}
}

func selfSigned(t *testing.T, host string) tls.Certificate {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	rig.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), DNSNames: []string{host}}
	if ip := net.ParseIP(host); ip != nil {
		template.DNSNames = nil
		template.IPAddresses = []net.IP{ip}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	rig.Must(t, err)
	leaf, err := x509.ParseCertificate(der)
	rig.Must(t, err)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func TestEachNodeIsCheckedAgainstItsOwnHostOrTheFirst(t *testing.T) {
	for _, c := range []struct {
		dialled, certified string
		trusted, accepted  bool
	}{
		{"first.test", "first.test", true, true},
		{"first.test", "second.test", true, false},
		{"second.test", "second.test", true, true},
		{"second.test", "first.test", true, true},
		{"second.test", "third.test", true, false},
		{"second.test", "second.test", false, false},
		{"127.0.0.2", "127.0.0.2", true, true},
		{"127.0.0.2", "127.0.0.3", true, false},
		{"127.0.0.2", "first.test", false, false},
	} {
		certificate := selfSigned(t, c.certified)
		d := dialer{secure: &tls.Config{ServerName: "first.test", RootCAs: x509.NewCertPool()}}
		if c.trusted {
			d.secure.RootCAs.AddCert(certificate.Leaf)
		}
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			_ = tls.Server(server, &tls.Config{Certificates: []tls.Certificate{certificate}}).Handshake()
		}()
		err := tls.Client(client, d.configFor(c.dialled+":6379")).Handshake()
		client.Close()
		if (err == nil) != c.accepted {
			t.Errorf("%+v: %v", c, err)
		}
	}
}
