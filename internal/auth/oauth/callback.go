package oauth

import (
	"cmp"
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
)

const (
	// A metadata document lists its redirect URIs, so it needs ports that are
	// known beforehand. These are Hermes's.
	firstDocumentPort, documentPorts = 27890, 5

	callbackTimeout = 10 * time.Second
	closeTimeout    = 200 * time.Millisecond
)

// A callback is the loopback listener that the browser is sent back to.
type callback struct {
	uri     string
	state   string
	answers chan url.Values
	server  *http.Server
	served  chan struct{}
}

func (t *loginAttempt) listen(state string) (*callback, error) {
	redirect := &url.URL{Scheme: "http", Path: "/callback"}
	host := t.redirectHost()
	ports := t.ports()
	if t.conf.RedirectURI != "" {
		u, err := url.Parse(t.conf.RedirectURI)
		if err != nil {
			return nil, permanent(errors.New("oauth.redirect_uri is not a URL"), "Correct it in the entry.")
		}
		// Any other URI is a proxy's, which forwards to redirect_port.
		if port, err := strconv.Atoi(u.Port()); err == nil && httpclient.IsLoopback(u.Hostname()) && t.conf.RedirectPort == 0 {
			host, ports = u.Hostname(), []int{port}
		}
	}
	address := "127.0.0.1"
	if ip, err := netip.ParseAddr(host); err == nil && ip.IsLoopback() {
		address = host
	}

	var listener net.Listener
	var err error
	for _, port := range ports {
		listener, err = net.Listen("tcp", net.JoinHostPort(address, strconv.Itoa(port)))
		if err == nil {
			break
		}
	}
	if err != nil {
		return nil, permanent(fmt.Errorf("listening for the browser: %w", err), "Free the port, or change the entry's oauth.redirect_port.")
	}
	_, port, _ := net.SplitHostPort(listener.Addr().String())
	redirect.Host = net.JoinHostPort(host, port)

	c := &callback{
		uri: cmp.Or(t.conf.RedirectURI, redirect.String()), state: state,
		answers: make(chan url.Values, 1), served: make(chan struct{}),
	}
	c.server = &http.Server{Handler: c, ReadHeaderTimeout: callbackTimeout}
	go func() {
		defer close(c.served)
		_ = c.server.Serve(listener) // If it fails, a paste can still end the login.
	}()
	return c, nil
}

func (t *loginAttempt) redirectHost() string {
	return cmp.Or(t.conf.RedirectHost, t.found.provider.redirectHost, "127.0.0.1")
}

// ports lists the ports to try. Zero is any.
func (t *loginAttempt) ports() []int {
	if t.conf.RedirectPort != 0 {
		return []int{t.conf.RedirectPort}
	}
	var ports []int
	if t.usesDocument() {
		for i := range documentPorts {
			ports = append(ports, firstDocumentPort+i)
		}
	} else if stored := t.storedClient(); stored != nil {
		for _, uri := range stored.RedirectURIs {
			if u, err := url.Parse(uri); err == nil && httpclient.IsLoopback(u.Hostname()) {
				port, _ := strconv.Atoi(u.Port())
				ports = append(ports, port)
			}
		}
	}
	return append(ports, 0)
}

// ServeHTTP answers any path, since a proxy may have changed it. The page repeats
// nothing from the request, and one without our state does not end the login.
func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	answer := r.URL.Query()
	status, text := http.StatusOK, "hermes-mcp has received your approval. You can close this tab."
	switch {
	case subtle.ConstantTimeCompare([]byte(answer.Get("state")), []byte(c.state)) != 1:
		status, text = http.StatusBadRequest, "This is not the login that hermes-mcp is waiting for."
	case answer.Has("error") || !answer.Has("code"):
		text = "The login was not approved. hermes-mcp shows the reason."
	}
	page := `<!doctype html><html lang="en"><meta name="color-scheme" content="light dark"><title>hermes-mcp</title>` +
		`<link rel="icon" href="data:,"><p style="font:1.2rem system-ui;margin:20vh 1rem;text-align:center">` + text + `</p></html>`
	w.Header().Set("Content-Length", strconv.Itoa(len(page)))
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Connection", "close")
	w.WriteHeader(status)
	fmt.Fprint(w, page)
	// The answer ends the login, which closes this connection. It counts even if
	// the browser has left.
	_ = http.NewResponseController(w).Flush()
	if status == http.StatusOK {
		c.deliver(answer)
	}
}

// deliver passes on the first answer.
func (c *callback) deliver(answer url.Values) {
	select {
	case c.answers <- answer:
	default:
	}
}

// close lets the page reach the browser, but not a browser's spare connections
// hold up the login.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
	defer cancel()
	if c.server.Shutdown(ctx) != nil {
		c.server.Close()
	}
	<-c.served
}
