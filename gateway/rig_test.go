package gateway_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func TestMain(m *testing.M) {
	faults.Main()
	goleak.VerifyTestMain(m)
}

const (
	token  = "first-token-0123456789"
	legacy = "2025-11-25"
	modern = "2026-07-28"
)

// A backend is a server's entry and the script that it runs.
type backend struct {
	config.Server
	faults.Script
}

// server returns a healthy backend that speaks one revision.
func server(name, revision string, fault ...string) backend {
	return backend{
		config.Server{Name: name, Command: "faults", Args: []string{name}},
		faults.Script{Name: name, Revisions: []string{revision}, Faults: faults.MustParse(fault...)},
	}
}

// A rig is a gateway with its System, servers and network, all in memory, so
// that it runs on the clock of a synctest bubble.
type rig struct {
	t       *testing.T
	sys     *actors.System
	gw      *gateway.Gateway
	servers map[string]*faults.Server
	http    *http.Client
}

type setup struct {
	config  config.Config
	options gateway.Options
	// started, if not nil, gets the server's end of each connection, for the test to play the server.
	started chan net.Conn
	// http serves the entries that have a URL.
	http *http.Client
}

func newRig(t *testing.T, backends ...backend) *rig { return setup{}.start(t, backends...) }

func (s setup) start(t *testing.T, backends ...backend) *rig {
	t.Helper()
	r := &rig{t: t, servers: map[string]*faults.Server{}}
	for _, b := range backends {
		server, err := faults.New(b.Script)
		if err != nil {
			t.Fatal(err)
		}
		r.servers[b.Server.Name] = server
		s.config.Servers = append(s.config.Servers, b.Server)
	}
	var err error
	r.sys, err = actors.Start(t.Context(), &s.config, actors.Options{
		Gateway: true, HTTPClient: s.http,
		Dial: func(_ context.Context, entry config.Server) (io.ReadWriteCloser, error) {
			if s.started != nil {
				near, far := net.Pipe()
				s.started <- far
				return near, nil
			}
			return r.servers[entry.Args[0]].Dial(), nil
		},
	})
	if err != nil {
		t.Fatal(err)
	}
	s.options.Tokens = append(s.options.Tokens, config.Token{Name: "first", Secret: token})
	r.gw = gateway.New(r.sys, s.options)

	network := &pipes{conns: make(chan net.Conn), closed: make(chan struct{})}
	front := &http.Server{Handler: r.gw, Protocols: new(http.Protocols)}
	front.Protocols.SetHTTP1(true)
	front.Protocols.SetUnencryptedHTTP2(true)
	go func() { _ = front.Serve(network) }()
	r.http = &http.Client{Transport: &http.Transport{DialContext: network.dial}}
	t.Cleanup(func() {
		_ = r.gw.Shutdown(context.Background())
		_ = front.Close()
		r.http.CloseIdleConnections()
		if err := r.sys.Close(); err != nil {
			t.Error(err)
		}
		for _, server := range r.servers {
			server.Close()
		}
		time.Sleep(2 * time.Second) // a dead letter leaves the actor system a timer
	})
	return r
}

// count returns how often something has happened to a server, once all is quiet.
func (r *rig) count(server string, event faults.Event, names ...string) int {
	synctest.Wait()
	return r.servers[server].Ledger().Count(event, names...)
}

// pipes is a listener in memory. Its connections have no buffer.
type pipes struct {
	conns  chan net.Conn
	closed chan struct{}
}

func (p *pipes) dial(context.Context, string, string) (net.Conn, error) {
	near, far := net.Pipe()
	select {
	case p.conns <- far:
		return near, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Accept() (net.Conn, error) {
	select {
	case c := <-p.conns:
		return c, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipes) Close() error   { close(p.closed); return nil }
func (p *pipes) Addr() net.Addr { return &net.TCPAddr{} }

// A kind is a sort of client.
type kind struct{ transport, revision string }

func kinds() []kind {
	return []kind{{"stream", legacy}, {"stream", modern}, {"http", legacy}, {"http", modern}}
}

func bubble(t *testing.T, name string, test func(*testing.T)) {
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// eachClient runs a test for both transports and both eras.
func eachClient(t *testing.T, test func(*testing.T, kind)) {
	for _, k := range kinds() {
		bubble(t, k.transport+"-"+k.revision, func(t *testing.T) { test(t, k) })
	}
}

// eachPairing runs a test for every client against servers of both eras.
func eachPairing(t *testing.T, test func(t *testing.T, k kind, upstream string)) {
	for _, upstream := range []string{legacy, modern} {
		t.Run("server-"+upstream, func(t *testing.T) {
			eachClient(t, func(t *testing.T, k kind) { test(t, k, upstream) })
		})
	}
}
