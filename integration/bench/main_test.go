//go:build linux

package bench

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"sync"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

// These flags give the test binary another part to play.
const (
	relayFlag    = "--relay"
	upstreamFlag = "--upstream"
	hostFlag     = "--host"
)

// built is the command, once a benchmark has needed it.
var built struct {
	once sync.Once
	dir  string
	err  error
}

func TestMain(m *testing.M) {
	faults.Main()
	parts := map[string]func([]string) error{relayFlag: runRelay, upstreamFlag: runUpstream, hostFlag: runHost}
	if len(os.Args) > 1 && parts[os.Args[1]] != nil {
		if err := parts[os.Args[1]](os.Args[2:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	m.Run()
	os.RemoveAll(built.dir)
}

// hermes returns the path of the command, as it is released.
func hermes(b *testing.B) string {
	built.once.Do(func() {
		if built.dir, built.err = os.MkdirTemp("", "bench"); built.err != nil {
			return
		}
		build := exec.Command("go", "build", "-tags", "grpcnotrace", "-trimpath", "-ldflags", "-s -w", "-o", built.dir, "../../cmd/hermes-mcp")
		build.Env = append(os.Environ(), "CGO_ENABLED=0")
		if out, err := build.CombinedOutput(); err != nil {
			built.err = fmt.Errorf("building the command: %w\n%s", err, out)
		}
	})
	check(b, built.err)
	return filepath.Join(built.dir, "hermes-mcp")
}

// self returns a command that runs the test binary.
func self(b *testing.B, args ...string) *exec.Cmd {
	path, err := os.Executable()
	check(b, err)
	return exec.Command(path, args...)
}

func check(b *testing.B, err error) {
	if err != nil {
		b.Helper()
		b.Fatal(err)
	}
}

// runRelay copies bytes to and from a command: the least that any gateway must do.
func runRelay(command []string) error {
	cmd := exec.Command(command[0], command[1:]...)
	// The wrappers hide the files, which the child would otherwise inherit.
	cmd.Stdin, cmd.Stdout = struct{ io.Reader }{os.Stdin}, struct{ io.Writer }{os.Stdout}
	return cmd.Run()
}

// runUpstream prints the address of an HTTP server, and serves until stdin ends.
func runUpstream([]string) error {
	server, err := faults.New(faults.Script{JSONReplies: true, NoMemory: true})
	if err != nil {
		return err
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	go http.Serve(listener, server) //nolint:errcheck // it ends with the process
	fmt.Println(listener.Addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}
