package rig

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Certs are the paths of PEM files: an authority, and a certificate from it for
// 127.0.0.1 that suits servers and clients alike.
type Certs struct {
	CA, Cert, Key string
}

// NewCerts generates a new authority and certificate.
func NewCerts(t testing.TB) *Certs {
	t.Helper()
	authority := &x509.Certificate{
		Subject:               pkix.Name{CommonName: "test authority"},
		IsCA:                  true,
		BasicConstraintsValid: true,
		KeyUsage:              x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "test peer"},
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	authorityKey := newKey(t)
	leafKey := newKey(t)
	issue := func(cert *x509.Certificate, key *ecdsa.PrivateKey) string {
		cert.NotBefore = time.Now().Add(-time.Hour)
		cert.NotAfter = time.Now().Add(24 * time.Hour)
		der, err := x509.CreateCertificate(rand.Reader, cert, authority, key.Public(), authorityKey)
		Must(t, err)
		return writePEM(t, "CERTIFICATE", der)
	}
	keyDER, err := x509.MarshalPKCS8PrivateKey(leafKey)
	Must(t, err)
	return &Certs{
		CA:   issue(authority, authorityKey),
		Cert: issue(leaf, leafKey),
		Key:  writePEM(t, "PRIVATE KEY", keyDER),
	}
}

// ClientConfig trusts the authority and presents the certificate.
func (c *Certs) ClientConfig(t testing.TB) *tls.Config {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(c.Cert, c.Key)
	Must(t, err)
	authority, err := os.ReadFile(c.CA)
	Must(t, err)
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(authority)
	return &tls.Config{RootCAs: roots, Certificates: []tls.Certificate{pair}}
}

func newKey(t testing.TB) *ecdsa.PrivateKey {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	Must(t, err)
	return key
}

func writePEM(t testing.TB, kind string, der []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file.pem")
	Must(t, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}), 0o600))
	return path
}
