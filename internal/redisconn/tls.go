package redisconn

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"os"

	"github.com/caddyrediscache/caddy-redis-cache/internal/config/conf"
)

// TLSFiles are the PEM files for a rediss:// URL; {env.X} is allowed in their names.
type TLSFiles struct {
	// The certificates to trust. Default: the system's roots.
	CA string `json:"ca,omitempty"`
	// This client's certificate and its key, if Redis asks for one.
	Cert string `json:"cert,omitempty"`
	Key  string `json:"key,omitempty"`
}

// ParseTLSFiles reads a tls block.
func ParseTLSFiles(block conf.Line) (*TLSFiles, error) {
	f := new(TLSFiles)
	_, err := block.Parse(conf.Options{
		"ca":   conf.Text("FILE", &f.CA),
		"cert": conf.Text("FILE", &f.Cert),
		"key":  conf.Text("FILE", &f.Key),
	})
	if err == nil && (f.Cert == "") != (f.Key == "") {
		err = errors.New("cert and key go together: give both, or neither")
	}
	return f, err
}

// read returns the contents of ca, cert and key.
func (f *TLSFiles) read() (contents [3][]byte, err error) {
	if f == nil {
		return contents, nil
	}
	for i, name := range []string{f.CA, f.Cert, f.Key} {
		name, err = conf.FromEnvironment(name)
		if err == nil && name != "" {
			contents[i], err = os.ReadFile(name)
		}
		if err != nil {
			return contents, fmt.Errorf("tls: %w", err)
		}
	}
	return contents, nil
}

// config has only roots and certificates.
func (f *TLSFiles) config() (*tls.Config, error) {
	contents, err := f.read()
	config := new(tls.Config)
	if err != nil || f == nil {
		return config, err
	}
	if f.CA != "" {
		config.RootCAs = x509.NewCertPool()
		if !config.RootCAs.AppendCertsFromPEM(contents[0]) {
			return nil, fmt.Errorf("tls: ca %s holds no certificate: give a PEM file", f.CA)
		}
	}
	if f.Cert != "" || f.Key != "" {
		pair, err := tls.X509KeyPair(contents[1], contents[2])
		if err != nil {
			return nil, fmt.Errorf("tls: cert %s and key %s: %w", f.Cert, f.Key, err)
		}
		config.Certificates = append(config.Certificates, pair)
	}
	return config, nil
}

// Fingerprint is the same for two addresses if one connection can serve both. It changes with the files' contents.
func (a Address) Fingerprint() (string, error) {
	contents, err := a.TLS.read()
	return fmt.Sprintf("%x", sha256.Sum256(fmt.Appendf(nil, "%q %q %q", a.Mode, a.URL, contents))), err
}
