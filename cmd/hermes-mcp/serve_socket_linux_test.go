package main

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// inetd and socat give a program one socket as both stdin and stdout.
func TestServeEndsCleanlyWhenItsSocketIsReset(t *testing.T) {
	s := newServed(t)
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	s.must(err)
	ours, theirs := os.NewFile(uintptr(fds[0]), "ours"), os.NewFile(uintptr(fds[1]), "theirs")
	var stderr strings.Builder
	cmd := exec.CommandContext(t.Context(), "hermes-mcp", "serve")
	cmd.Env = append(os.Environ(), "HERMES_HOME="+s.home, "HERMES_MCP_CONFIG=")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = theirs, theirs, &stderr
	s.must(cmd.Start())
	s.must(theirs.Close())

	_, err = ours.WriteString(`{"jsonrpc":"2.0","id":1,"method":"ping"}` + "\n")
	s.must(err)
	_, err = ours.Read(make([]byte, 1)) // and leave the rest of the answer unread
	s.must(err)
	s.must(ours.Close())
	if err := cmd.Wait(); err != nil {
		t.Errorf("%v\n%s", err, &stderr)
	}
}
