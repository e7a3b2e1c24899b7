//go:build unix

package httpclient

import (
	"errors"
	"io"
	"net"
	"testing"
)

func TestNothingIsWrittenToAPeerThatHasHungUp(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	conn, err := dialChecked(&net.Dialer{})(t.Context(), "tcp", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	peer, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	if _, err := conn.Write([]byte("a")); err != nil {
		t.Fatal(err)
	}
	_, _ = io.ReadFull(peer, make([]byte, 1)) // unread data would make the close a reset
	peer.Close()
	_, _ = io.Copy(io.Discard, conn) // waits until the close has arrived
	if n, err := conn.Write([]byte("b")); n != 0 || !errors.Is(err, errPeerClosed) {
		t.Errorf("wrote %d bytes, %v", n, err)
	}
}
