package egress

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox/kernel"
)

// maxConns bounds the descriptors of ours that a process can use up.
const maxConns = 256

// A listener is on loopback, and accepts only the sockets that admit has connected. Otherwise
// another server, or another user, could reach this one's hosts through it.
type listener struct {
	net.Listener
	addr     netip.AddrPort
	admitted sync.Map // by the peer's address
}

func listen() (*listener, error) {
	l, err := net.ListenTCP("tcp4", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return nil, err
	}
	return &listener{Listener: netutil.LimitListener(l, maxConns), addr: netip.MustParseAddrPort(l.Addr().String())}, nil
}

func (l *listener) admit(s kernel.Socket) error {
	// It is bound already if the process only asks how an earlier connect went.
	if peer, err := s.BindLoopback(); err == nil {
		l.admitted.Store(peer.String(), true)
	}
	return s.Connect(l.addr)
}

// Accept fails only once the listener is closed.
func (l *listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if errors.Is(err, net.ErrClosed) {
			return nil, err
		} else if err != nil {
			time.Sleep(10 * time.Millisecond) // We are out of descriptors.
			continue
		}
		if _, ok := l.admitted.LoadAndDelete(conn.RemoteAddr().String()); ok {
			return conn, nil
		}
		conn.Close()
	}
}
