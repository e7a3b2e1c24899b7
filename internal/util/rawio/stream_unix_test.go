//go:build unix

package rawio_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/hermes-mcp/hermes-mcp/internal/testenv/platform"
	"github.com/hermes-mcp/hermes-mcp/internal/util/rawio"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func closeLater(t *testing.T, files ...io.Closer) {
	for _, f := range files {
		t.Cleanup(func() { _ = f.Close() })
	}
}

func pipe(t *testing.T) (r, w *os.File) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	closeLater(t, r, w)
	return r, w
}

// namedPipe is a kind of file for which Linux has only the ordinary calls.
func namedPipe(t *testing.T) (r, w *os.File) {
	platform.Linux(t, "only there does the runtime poll named pipes")
	path := filepath.Join(t.TempDir(), "pipe")
	if err := unix.Mkfifo(path, 0o600); err != nil {
		t.Fatal(err)
	}
	r = must(os.OpenFile(path, os.O_RDONLY|syscall.O_NONBLOCK, 0))
	w = must(os.OpenFile(path, os.O_WRONLY, 0))
	closeLater(t, r, w)
	return r, w
}

// blockingPipe is written to as stdout is.
func blockingPipe(t *testing.T) (r, w *os.File) {
	var fds [2]int
	if err := errors.Join(syscall.Pipe(fds[:]), syscall.SetNonblock(fds[0], true)); err != nil {
		t.Fatal(err)
	}
	r, w = os.NewFile(uintptr(fds[0]), "r"), os.NewFile(uintptr(fds[1]), "w")
	closeLater(t, r, w)
	return r, w
}

func TestBytesArriveWholeAndInOrder(t *testing.T) {
	for name, open := range map[string]func(*testing.T) (r, w *os.File){"pipe": pipe, "named": namedPipe, "blocking": blockingPipe} {
		t.Run(name, func(t *testing.T) {
			r, w := open(t)
			random := rand.NewChaCha8([32]byte{1})
			want := make([]byte, 4<<20)
			_, _ = random.Read(want)
			go func() {
				defer w.Close()
				for out, rest := rawio.New(w), want; len(rest) > 0; {
					size := min(1+int(random.Uint64()%(100<<10)), len(rest))
					if n, err := out.Write(rest[:size]); n != size || err != nil {
						t.Errorf("wrote %d of %d bytes: %v", n, size, err)
						return
					}
					rest = rest[size:]
				}
			}()
			if got, err := io.ReadAll(rawio.New(r)); err != nil || !bytes.Equal(got, want) {
				t.Errorf("read %d bytes of %d, or other ones: %v", len(got), len(want), err)
			}
		})
	}
}

func TestDeadlinesAndCloseEndAWait(t *testing.T) {
	r, w := pipe(t)
	in := rawio.New(r)
	_ = r.SetReadDeadline(time.Now().Add(time.Millisecond))
	if _, err := in.Read(make([]byte, 1)); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("a read past its deadline: %v", err)
	}
	out := rawio.New(w)
	for must(out.TryWrite([]byte("filler"))) > 0 {
		continue
	}
	go w.Close()
	if _, err := out.Write([]byte("one too many")); err == nil {
		t.Error("a write to a full pipe succeeded")
	}
}

func TestAReaderThatHasLeftBreaksThePipe(t *testing.T) {
	r, w := pipe(t)
	_ = r.Close()
	if n, err := rawio.New(w).Write([]byte("x")); n != 0 || !errors.Is(err, syscall.EPIPE) {
		t.Errorf("wrote %d bytes: %v", n, err)
	}
}

// A collection waits for every call that the runtime was not told of, so one that
// blocked would hang this test.
func TestADescriptorMadeBlockingStopsNothing(t *testing.T) {
	r, w := pipe(t)
	in := rawio.New(r)
	_ = must(r.SyscallConn()).Control(func(fd uintptr) { _ = syscall.SetNonblock(int(fd), false) })
	got := make(chan []byte)
	go func() { got <- must(io.ReadAll(in)) }()
	for range 10 {
		runtime.GC()
		must(w.WriteString("x"))
	}
	_ = w.Close()
	if text := string(<-got); text != "xxxxxxxxxx" {
		t.Errorf("read %q", text)
	}
}

func TestAResetReadsAsItDoesInPackageNet(t *testing.T) {
	l := rawio.Listener(must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})))
	client := must(net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr)))
	server := must(l.Accept())
	closeLater(t, l, server)
	_ = client.SetLinger(0)
	_ = client.Close()
	_, err := server.Read(make([]byte, 1))
	if op, ok := errors.AsType[*net.OpError](err); !ok || op.Op != "read" || !errors.Is(err, syscall.ECONNRESET) {
		t.Errorf("got %#v", err)
	}
}
