package faults

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync/atomic"
	"syscall"
	"time"
)

// wrapGrace is how long a wrapped server has between SIGTERM and SIGKILL, and how long what it
// leaves behind may hold its pipes.
const wrapGrace = 2 * time.Second

// Wrap runs cmd, a real stdio server, with the plan's faults between it and the client on stdin
// and stdout. It sets cmd.Stdin and cmd.Stdout; faults write their stderr to cmd.Stderr too.
//
// It returns the status for this process to exit with: the server's, or that of a crash, which
// kills the server. When ctx ends the server is terminated. An error means that it did not start.
//
// Wrap is meant to be all that a process does. [IgnoreTerm] changes how the process takes
// signals, [Grandchild] needs it to call [Main], and a Read of stdin may outlast the call.
func Wrap(ctx context.Context, plan Plan, cmd *exec.Cmd, stdin io.Reader, stdout io.Writer) (status int, err error) {
	if err := plan.validateProcess(); err != nil {
		return 0, err
	}
	in, err := newInjector(plan, false)
	if err != nil {
		return 0, err
	}
	inc := in.newIncarnation(ctx)
	defer inc.cancel()
	inc.process = true
	if cmd.Stderr != nil {
		if _, isFile := cmd.Stderr.(*os.File); !isFile {
			cmd.Stderr = &serialWriter{to: cmd.Stderr, turn: newTurn()}
		}
		inc.stderr = cmd.Stderr
	}
	ic := attach(inc, stdout)
	inc.begin() // first, so that the server inherits ignored signals
	if status := inc.crashed.Load(); status != nil {
		return *status, nil
	}

	requests, err := cmd.StdinPipe()
	if err != nil {
		return 0, err
	}
	replies, output, err := os.Pipe()
	if err != nil {
		return 0, errors.Join(err, requests.Close())
	}
	defer replies.Close()
	cmd.Stdout, cmd.WaitDelay = output, wrapGrace
	err = cmd.Start()
	_ = output.Close()
	if err != nil {
		return 0, err
	}

	go func() {
		defer requests.Close()
		inc.readLines(stdin, func(line []byte) {
			ic.fromClient(parseMessage(line), nil, func() { _, _ = requests.Write(append(line, '\n')) })
		})
		inc.outlastEOF()
	}()
	relayed, remains := make(chan struct{}), &draining{pipe: replies}
	go func() {
		defer close(relayed)
		inc.readLines(remains, ic.fromServer)
	}()
	status = inc.supervise(cmd)

	// The server's last replies may still be in the pipe, or held by a fault.
	remains.limit()
	select {
	case <-relayed:
		ic.delayed.Wait()
	case <-inc.ctx.Done():
	}
	if crashed := inc.crashed.Load(); crashed != nil {
		return *crashed, nil
	}
	return status, nil
}

// supervise waits for the server to exit, and ends it if the incarnation ends first.
func (inc *incarnation) supervise(cmd *exec.Cmd) (status int) {
	exited, markExited := context.WithCancel(context.Background())
	defer markExited()
	defer context.AfterFunc(inc.ctx, func() {
		if inc.crashed.Load() != nil || cmd.Process.Signal(syscall.SIGTERM) != nil || sleep(exited, wrapGrace) {
			_ = cmd.Process.Kill()
		}
	})()
	_ = cmd.Wait() // the state says it all
	if state, ok := cmd.ProcessState.Sys().(syscall.WaitStatus); ok && state.Signaled() {
		return 128 + int(state.Signal())
	}
	return cmd.ProcessState.ExitCode()
}

// draining reads a server's stdout. Once the server has gone it stops at the first long
// silence, since a grandchild may hold the pipe open.
type draining struct {
	pipe    *os.File
	limited atomic.Bool
}

func (d *draining) limit() {
	d.limited.Store(true)
	_ = d.pipe.SetReadDeadline(time.Now().Add(wrapGrace)) // Windows has none, and waits
}

func (d *draining) Read(p []byte) (int, error) {
	if d.limited.Load() {
		d.limit()
	}
	return d.pipe.Read(p)
}

// A serialWriter lets the server and the faults share a writer that is not safe for that.
type serialWriter struct {
	to   io.Writer
	turn turn
}

func (w *serialWriter) Write(p []byte) (int, error) {
	w.turn.take(context.Background())
	defer w.turn.release()
	return w.to.Write(p)
}
