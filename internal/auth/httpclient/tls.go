package httpclient

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/youmark/pkcs8"

	"github.com/hermes-mcp/hermes-mcp/config"
)

const alertTimeout = 3 * time.Second

// applyTLS sets up the TLS for the configured origin, and for the rest.
func applyTLS(t config.TLS, toOrigin, toOthers *tls.Config) error {
	if t.Insecure {
		toOrigin.InsecureSkipVerify, toOthers.InsecureSkipVerify = true, true
	}
	if t.CAFile != "" {
		if err := loadCABundle(t.CAFile, toOrigin, toOthers); err != nil {
			return permanent(fmt.Errorf("ssl_verify: %w", err), "Set ssl_verify to a PEM file of certificates.")
		}
	}
	if t.CertFile != "" {
		cert, err := loadCertificate(t)
		if err != nil {
			return permanent(fmt.Errorf("client_cert: %w", err),
				"Set client_cert to a PEM file with the certificate and its key, or to [certificate, key, passphrase].")
		}
		// Certificates would be withheld from a server that names other authorities,
		// and its refusal would then blame a missing certificate.
		toOrigin.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &cert, nil }
		// A resumed session keeps the identity of the entry that began it.
		toOrigin.ClientSessionCache = nil
	}
	return nil
}

// loadCABundle makes the bundle the only root of toOrigin. toOthers keeps its own too, since
// a server with a private authority often logs in through a public one.
func loadCABundle(file string, toOrigin, toOthers *tls.Config) error {
	toOrigin.RootCAs = x509.NewCertPool()
	return cmp.Or(trustFile(toOrigin, file), trustFile(toOthers, file))
}

func loadCertificate(t config.TLS) (tls.Certificate, error) {
	certPEM, err := os.ReadFile(t.CertFile)
	if err != nil {
		return tls.Certificate{}, err
	}
	keyFile, keyPEM := t.CertFile, certPEM
	if t.KeyFile != "" {
		keyFile = t.KeyFile
		keyPEM, err = os.ReadFile(keyFile)
		if err != nil {
			return tls.Certificate{}, err
		}
	}
	key, err := findKey(keyPEM, t.KeyPassword)
	if err != nil {
		return tls.Certificate{}, fmt.Errorf("%s: %w", keyFile, err)
	}
	cert, err := tls.X509KeyPair(certPEM, pem.EncodeToMemory(key))
	if err != nil {
		return cert, fmt.Errorf("%s: %w", t.CertFile, err)
	}
	return cert, nil
}

// findKey returns the first private key in data, decrypted.
func findKey(data []byte, password string) (*pem.Block, error) {
	block, rest := pem.Decode(data)
	for block != nil && !strings.HasSuffix(block.Type, "PRIVATE KEY") {
		block, rest = pem.Decode(rest)
	}
	switch {
	case block == nil:
		return nil, errors.New("no PEM private key found")
	case block.Type != "ENCRYPTED PRIVATE KEY" && block.Headers["DEK-Info"] == "":
		return block, nil
	case password == "":
		return nil, errors.New("the key is encrypted, and no passphrase is given")
	}
	der, err := decrypt(block, []byte(password))
	if err != nil {
		return nil, fmt.Errorf("the passphrase does not open the key: %w", err)
	}
	return &pem.Block{Type: "PRIVATE KEY", Bytes: der}, nil
}

func decrypt(block *pem.Block, password []byte) (der []byte, err error) {
	if block.Type != "ENCRYPTED PRIVATE KEY" {
		return x509.DecryptPEMBlock(block, password) //nolint:staticcheck // The format is weak, but it is what users have.
	}
	// The library hands a damaged file's lengths to a cipher that panics on them.
	defer func() {
		if recover() != nil {
			err = errors.New("the key is damaged")
		}
	}()
	key, err := pkcs8.ParsePKCS8PrivateKey(block.Bytes, password)
	if err != nil {
		return nil, err
	}
	return x509.MarshalPKCS8PrivateKey(key)
}

// probeTLSAlert repeats the handshake to read the alert. Under TLS 1.3 a server refuses a
// client's certificate after the client has finished, and net/http often reports
// a broken pipe in place of that alert.
func probeTLSAlert(ctx context.Context, t *http.Transport, origin Origin) error {
	ctx, cancel := context.WithTimeout(ctx, alertTimeout)
	defer cancel()
	raw, err := t.DialContext(ctx, "tcp", net.JoinHostPort(origin.host, origin.port))
	if err != nil {
		return err
	}
	defer raw.Close()
	defer context.AfterFunc(ctx, func() { raw.Close() })()

	conf, asked := t.TLSClientConfig.Clone(), false
	conf.ServerName = origin.host
	conf.GetClientCertificate = func(info *tls.CertificateRequestInfo) (*tls.Certificate, error) {
		asked = true
		if get := t.TLSClientConfig.GetClientCertificate; get != nil {
			return get(info)
		}
		return &tls.Certificate{}, nil
	}
	conn := tls.Client(raw, conf)
	err = conn.Handshake()
	if err == nil && asked {
		_, err = conn.Read(make([]byte, 1))
	}
	return err
}

// classifyTLS returns a Permanent error for a failed handshake that trying again
// cannot fix, and nil for any other. No request gets through a failed handshake.
func classifyTLS(err error) error {
	if _, ok := errors.AsType[x509.HostnameError](err); ok {
		return permanent(err, "Use the host name that the certificate was issued for in the entry's url.")
	}
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return permanent(err, "Check this machine's clock, or have the server's certificate renewed.")
	}
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return permanent(err, "Set ssl_verify to a PEM file with the authority that signed the server's certificate.")
	}
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && header.Conn != nil {
		return permanent(err, "The server does not speak TLS on this port. Check the scheme and port of the entry's url.")
	}
	// These are the alerts' numbers in RFC 8446, section 6.
	if isAlert(err, 42, 43, 44, 45, 46, 48, 49, 116) {
		return permanent(err, "Set client_cert to a certificate that the server accepts.")
	}
	if isAlert(err, 40, 70, 71, 112) {
		return permanent(err, "The server refuses the handshake. Check that it offers TLS 1.2 or later, and whether it needs a client_cert.")
	}
	return nil
}

// isAlert reports whether the peer sent one of the alerts. crypto/tls does not
// export the type of a received alert, only one that prints the same.
func isAlert(err error, alerts ...tls.AlertError) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "remote error" &&
		slices.ContainsFunc(alerts, func(a tls.AlertError) bool { return a.Error() == op.Err.Error() })
}
