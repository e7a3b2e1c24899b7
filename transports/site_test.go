package transports_test

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// siteURL is never resolved: a site's client dials it in memory.
const siteURL = "http://user:password@mcp.test/mcp?key=secret"

// A visit is one HTTP request to a site.
type visit struct {
	message
	w http.ResponseWriter
	r *http.Request
}

func (v visit) answer(status int, contentType, body string) {
	v.w.Header()["Content-Type"] = nil
	if contentType != "" {
		v.w.Header().Set("Content-Type", contentType)
	}
	v.w.WriteHeader(status)
	_, _ = io.WriteString(v.w, v.expand(body)) // a loss shows at the other end
}

func (v visit) json(status int, body string) { v.answer(status, "application/json", body) }

func (v visit) events(text string) {
	v.w.Header().Set("Content-Type", "text/event-stream")
	_, _ = io.WriteString(v.w, v.expand(text)) // a loss shows at the other end
	v.w.(http.Flusher).Flush()
}

// drip writes a body of unknown length, and pauses after each piece.
func (v visit) drip(pieces ...string) {
	v.w.Header().Set("Content-Type", "application/json")
	for _, piece := range pieces {
		_, _ = io.WriteString(v.w, v.expand(piece)) // a loss shows at the other end
		v.w.(http.Flusher).Flush()
		time.Sleep(time.Millisecond)
	}
}

func (v visit) hang() { <-v.r.Context().Done() }

// routes answer by JSON-RPC method, or else by HTTP method. What they leave out is
// answered as a plain legacy server would.
type routes map[string]func(visit)

// A site is an HTTP server over in-memory connections, which a fake clock needs.
type site struct {
	routes routes
	client *http.Client
	conns  chan net.Conn
	down   atomic.Bool

	mu     sync.Mutex
	visits []string
}

func (s *site) Accept() (net.Conn, error) {
	if c, ok := <-s.conns; ok {
		return c, nil
	}
	return nil, net.ErrClosed
}
func (*site) Close() error   { return nil }
func (*site) Addr() net.Addr { return &net.TCPAddr{} }

func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	v := visit{w: w, r: r}
	body, _ := io.ReadAll(r.Body)
	name := r.Method
	if json.Unmarshal(body, &v.message) == nil && v.Method != "" {
		name = v.Method
	}
	s.mu.Lock()
	s.visits = append(s.visits, name)
	s.mu.Unlock()
	switch {
	case s.routes[name] != nil:
		s.routes[name](v)
	case s.routes[r.Method] != nil:
		s.routes[r.Method](v)
	case name == "initialize":
		w.Header().Set("Mcp-Session-Id", "s1")
		v.json(200, v.reply(legacyHello))
	case r.Method == http.MethodPost:
		w.WriteHeader(http.StatusAccepted)
	default:
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

func (s *site) count(name string) int {
	synctest.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.visits), func(v string) bool { return v != name }))
}

func newSite(t *testing.T, r routes) *site {
	s := &site{routes: r, conns: make(chan net.Conn)}
	s.client = &http.Client{Transport: &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
		if s.down.Load() {
			return nil, errors.New("connection refused")
		}
		ours, theirs := net.Pipe()
		s.conns <- theirs
		return ours, nil
	}}}
	server := &http.Server{Handler: s}
	go server.Serve(s) //nolint:errcheck // it ends with the listener
	t.Cleanup(func() {
		synctest.Wait()
		close(s.conns)
		server.Close()
	})
	return s
}

func (s *site) dial(t *testing.T, opts transports.Options) (*transports.Conn, error) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	c, err := transports.HTTP(ctx, siteURL, s.client, opts)
	return closeLater(t, c, err)
}

func connectSite(t *testing.T, server config.Server, r routes) (*transports.Conn, *site, *recorder) {
	t.Helper()
	s, rec := newSite(t, r), new(recorder)
	c, err := s.dial(t, transports.Options{Server: &server, Handler: rec})
	must(t, err)
	return c, s, rec
}

func always(status int, contentType, body string) func(visit) {
	return func(v visit) { v.answer(status, contentType, body) }
}

func discovers(v visit) { v.json(200, v.reply(modernHello)) }
