// Package ui serves the status page of everything that runs under one home, on loopback.
package ui

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/monitor/page"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
)

// A Site is the page, with the secrets that open it.
type Site struct {
	listener net.Listener
	page     http.Handler
	// token is what a tab gets for a link. It is never shown, and ends with the process.
	token string
	next  func(link string)

	mu sync.Mutex
	// code is that of the link that has not been used.
	code string
}

// Listen opens a port on loopback, or any free one for 0. The caller must call Serve. Each time
// that a link has been used, next is given a new one.
func Listen(endpoint control.Endpoint, port uint16, version string, next func(link string)) (*Site, error) {
	listener, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return nil, fmt.Errorf("%w; choose another with --port", err)
	}
	s := &Site{listener: listener, token: rand.Text(), code: rand.Text(), next: next}
	s.page = page.New(page.Options{
		Source: newHome(endpoint, version), Redeem: s.redeem,
		Admin: func(r *http.Request) bool { return bears(r, s.token) },
	})
	return s, nil
}

// Link returns the link that signs in the next tab. It works once because it is then left in the
// browser's history, and maybe in the list of processes. The code is in the fragment, so nothing
// that merely fetches the link uses it up.
func (s *Site) Link() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return fmt.Sprintf("http://%s/#code=%s", s.listener.Addr(), s.code)
}

func (s *Site) redeem(r *http.Request) (token string, ok bool) {
	s.mu.Lock()
	ok = bears(r, s.code)
	if ok {
		s.code = rand.Text()
	}
	s.mu.Unlock()
	if !ok {
		return "", false
	}
	s.next(s.Link())
	return s.token, true
}

func bears(r *http.Request, secret string) bool {
	return subtle.ConstantTimeCompare([]byte(r.Header.Get("Authorization")), []byte("Bearer "+secret)) == 1
}

// Serve serves the page until ctx ends.
func (s *Site) Serve(ctx context.Context) error {
	server := &http.Server{Handler: s, ReadHeaderTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

// ServeHTTP refuses a page whose name has been pointed at loopback. It takes any port, since a
// tunnel may have another.
func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if host := (&url.URL{Host: r.Host}).Hostname(); host != "127.0.0.1" && !strings.EqualFold(host, "localhost") {
		http.Error(w, "the Host header names a host that is not allowed", http.StatusForbidden)
		return
	}
	s.page.ServeHTTP(w, r)
}
