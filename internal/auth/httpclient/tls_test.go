package httpclient

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/youmark/pkcs8"

	"github.com/hermes-mcp/hermes-mcp/config"
)

// issue returns a certificate for 127.0.0.1, or without a parent an authority.
func issue(t *testing.T, name string, parent *tls.Certificate, validFor time.Duration) *tls.Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-2 * time.Hour), NotAfter: time.Now().Add(validFor),
		IsCA: parent == nil, BasicConstraintsValid: true,
	}
	if parent == nil {
		parent = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent.Leaf, key.Public(), parent.PrivateKey)
	must(t, err)
	leaf, err := x509.ParseCertificate(der)
	must(t, err)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

func certBlock(c *tls.Certificate) *pem.Block {
	return &pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[0]}
}

func keyBlock(t *testing.T, c *tls.Certificate, password string) *pem.Block {
	der, err := pkcs8.MarshalPrivateKey(c.PrivateKey, []byte(password), nil)
	must(t, err)
	if password == "" {
		return &pem.Block{Type: "PRIVATE KEY", Bytes: der}
	}
	return &pem.Block{Type: "ENCRYPTED PRIVATE KEY", Bytes: der}
}

func pemFile(t *testing.T, blocks ...*pem.Block) string {
	var data bytes.Buffer
	for _, block := range blocks {
		must(t, pem.Encode(&data, block))
	}
	path := filepath.Join(t.TempDir(), "file.pem")
	must(t, os.WriteFile(path, data.Bytes(), 0o600))
	return path
}

// serveTLS answers with the protocol and the client's name.
func serveTLS(t *testing.T, cert, clientCA *tls.Certificate, auth tls.ClientAuthType, maxVersion uint16) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		name := "nobody"
		if certs := r.TLS.PeerCertificates; len(certs) > 0 {
			name = certs[0].Subject.CommonName
		}
		fmt.Fprint(w, r.Proto, " ", name)
	}))
	server.EnableHTTP2, server.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{*cert}, ClientAuth: auth, ClientCAs: x509.NewCertPool(), MaxVersion: maxVersion}
	server.TLS.ClientCAs.AddCert(clientCA.Leaf)
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

func TestClientCertificate(t *testing.T) {
	ca := issue(t, "authority", nil, time.Hour)
	me, server := issue(t, "me", ca, time.Hour), issue(t, "server", ca, time.Hour)
	toOrigin := serveTLS(t, server, ca, tls.RequireAndVerifyClientCert, 0)
	toOthers := serveTLS(t, server, ca, tls.RequestClientCert, 0)

	cert, key, sealed := certBlock(me), keyBlock(t, me, ""), keyBlock(t, me, "sesame")
	der, err := x509.MarshalECPrivateKey(me.PrivateKey.(*ecdsa.PrivateKey))
	must(t, err)
	legacy, err := x509.EncryptPEMBlock(rand.Reader, "EC PRIVATE KEY", der, []byte("sesame"), x509.PEMCipherAES256) //nolint:staticcheck // It is the format under test.
	must(t, err)
	files := func(password string, cert *pem.Block, key ...*pem.Block) config.TLS {
		return config.TLS{CertFile: pemFile(t, cert), KeyFile: pemFile(t, key...), KeyPassword: password}
	}

	for name, conf := range map[string]config.TLS{
		"combined":            {CertFile: pemFile(t, cert, key)},
		"combined, key first": {CertFile: pemFile(t, key, cert)},
		"combined, encrypted": {CertFile: pemFile(t, cert, sealed), KeyPassword: "sesame"},
		"two files":           files("", cert, key),
		"needless passphrase": files("sesame", cert, key),
		"PKCS #8 encryption":  files("sesame", cert, sealed),
		"legacy encryption":   files("sesame", cert, legacy),
	} {
		t.Run(name, func(t *testing.T) {
			conf.CAFile = pemFile(t, certBlock(ca))
			c := open(t, config.Server{URL: toOrigin, TLS: conf}, nil)
			answers(t, c.HTTP(nil), toOrigin, "HTTP/2.0 me")
			answers(t, c.Plain(), toOrigin, "HTTP/2.0 me")
			answers(t, c.HTTP(nil), toOthers, "HTTP/2.0 nobody")
			answers(t, c.Plain(), toOthers, "HTTP/2.0 nobody")
		})
	}

	for want, conf := range map[string]config.TLS{
		"absent.pem":         {CertFile: filepath.Join(t.TempDir(), "absent.pem")},
		"no PEM private key": {CertFile: pemFile(t, cert)},
		"no PEM certificate": {CAFile: pemFile(t, key)},
		"no passphrase":      files("", cert, sealed),
		"does not open":      files("wrong", cert, sealed),
		"does not match":     files("", certBlock(server), key),
	} {
		_, err := New(&config.Server{URL: toOrigin, TLS: conf}, nil)
		isPermanent(t, err, want)
	}
}

func TestHandshakeFailuresArePermanent(t *testing.T) {
	ca, other := issue(t, "authority", nil, time.Hour), issue(t, "other", nil, time.Hour)
	server, stranger := issue(t, "server", ca, time.Hour), issue(t, "stranger", other, time.Hour)
	good := serveTLS(t, server, ca, tls.NoClientCert, 0)
	trusting := config.TLS{CAFile: pemFile(t, certBlock(ca))}
	foreign := config.TLS{Insecure: true, CertFile: pemFile(t, certBlock(stranger), keyBlock(t, stranger, ""))}
	mutual12 := serveTLS(t, server, ca, tls.RequireAndVerifyClientCert, tls.VersionTLS12)
	mutual13 := serveTLS(t, server, ca, tls.RequireAndVerifyClientCert, tls.VersionTLS13)

	tests := map[string]struct {
		url  string
		tls  config.TLS
		want string
	}{
		"unknown authority":         {good, config.TLS{}, "ssl_verify"},
		"another bundle":            {good, config.TLS{CAFile: pemFile(t, certBlock(other))}, "ssl_verify"},
		"another name":              {strings.Replace(good, "127.0.0.1", "localhost", 1), trusting, "host name"},
		"expired":                   {serveTLS(t, issue(t, "old", ca, -time.Hour), ca, tls.NoClientCert, 0), trusting, "clock"},
		"plain HTTP":                {strings.Replace(serve(t, mirror), "http", "https", 1), trusting, "does not speak TLS"},
		"no certificate, TLS 1.2":   {mutual12, trusting, "client_cert"},
		"no certificate, TLS 1.3":   {mutual13, trusting, "client_cert"},
		"foreign identity, TLS 1.2": {mutual12, foreign, "client_cert"},
		"foreign identity, TLS 1.3": {mutual13, foreign, "client_cert"},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			_, err := post(open(t, config.Server{URL: test.url, TLS: test.tls}, nil).HTTP(nil), test.url)
			isPermanent(t, err, test.want)
		})
	}
	answers(t, open(t, config.Server{URL: good, TLS: config.TLS{Insecure: true}}, nil).HTTP(nil), good, "HTTP/2.0 nobody")
}

func TestAuthoritiesInTheEnvironment(t *testing.T) {
	ca, another := issue(t, "authority", nil, time.Hour), issue(t, "another", nil, time.Hour)
	url := serveTLS(t, issue(t, "server", ca, time.Hour), ca, tls.NoClientCert, 0)
	issuer := serveTLS(t, issue(t, "issuer", ca, time.Hour), ca, tls.NoClientCert, 0)
	// The system's are read once, and must not come to include the files below.
	_, _ = x509.SystemCertPool()
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"} {
		t.Run(name, func(t *testing.T) {
			t.Setenv(name, pemFile(t, certBlock(ca)))
			answers(t, open(t, config.Server{URL: url}, nil).HTTP(nil), url, "HTTP/2.0 nobody")
			answers(t, ForService(nil, os.Getenv, nil), url, "HTTP/2.0 nobody")

			pinned := open(t, config.Server{URL: url, TLS: config.TLS{CAFile: pemFile(t, certBlock(another))}}, nil)
			_, err := post(pinned.HTTP(nil), url)
			isPermanent(t, err, "unknown authority")
			answers(t, pinned.Plain(), issuer, "HTTP/2.0 nobody")

			t.Setenv(name, filepath.Join(t.TempDir(), "missing.pem"))
			_, err = post(open(t, config.Server{URL: url}, nil).HTTP(nil), url)
			isPermanent(t, err, name+": open ")
		})
	}
}
