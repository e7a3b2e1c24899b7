package httpclient

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"os"
)

// trustEnvironment adds the authorities that the environment names to those that conf
// trusts. Go reads SSL_CERT_FILE only on some systems, and the other variable is
// Node's. As in Node, a file that cannot be used does not keep the rest from working.
func trustEnvironment(conf *tls.Config, getenv func(string) string) error {
	var first error
	for _, name := range []string{"NODE_EXTRA_CA_CERTS", "SSL_CERT_FILE"} {
		if file := getenv(name); file != "" {
			if err := trustFile(conf, file); err != nil {
				first = cmp.Or(first, fmt.Errorf("%s: %w", name, err))
			}
		}
	}
	return first
}

// trustFile adds a PEM bundle to conf's authorities, which are the system's if it has none.
func trustFile(conf *tls.Config, file string) error {
	bundle, err := os.ReadFile(file)
	if err != nil {
		return err
	}
	roots := conf.RootCAs
	if roots == nil {
		roots, _ = x509.SystemCertPool() // Without one, the bundle is all that is trusted.
	}
	roots = cmp.Or(roots, x509.NewCertPool()).Clone()
	if !roots.AppendCertsFromPEM(bundle) {
		return fmt.Errorf("%s holds no PEM certificate", file)
	}
	conf.RootCAs = roots
	return nil
}
