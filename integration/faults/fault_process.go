package faults

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"syscall"
	"time"
)

func ignoreEOF(_ Fault, inc *incarnation) { inc.ignoresEOF.Store(inc.process) }

func ignoreTerm(_ Fault, inc *incarnation) {
	if inc.process {
		ignoreSignals()
	}
}

func ignoreSignals() { signal.Ignore(syscall.SIGTERM, syscall.SIGINT, syscall.SIGHUP, syscall.SIGPIPE) }

func grandchild(f Fault, inc *incarnation) {
	if !inc.process {
		return
	}
	pid, err := startGrandchild(f, inc.ledger.path)
	if err != nil {
		fmt.Fprintln(inc.stderr, "faults: starting a grandchild:", err)
		return
	}
	inc.ledger.record(Entry{Event: Spawned, PID: pid})
}

// startGrandchild returns once the process ignores signals. The label shows in its command line.
func startGrandchild(f Fault, label string) (pid int, err error) {
	self, err := os.Executable()
	if err != nil {
		return 0, err
	}
	cmd := exec.Command(self, lingerFlag, label)
	if f.Setsid {
		cmd.SysProcAttr = detached()
	}
	if f.HoldStdout {
		cmd.Stdout = os.Stdout
	}
	ready, err := cmd.StderrPipe()
	if err != nil {
		return 0, err
	}
	if err := cmd.Start(); err != nil {
		return 0, err
	}
	said, err := io.ReadAll(ready)
	go func() { _ = cmd.Wait() }()
	if len(said) > 0 {
		return 0, fmt.Errorf("does this program call faults.Main? It said %.80q", said)
	}
	return cmd.Process.Pid, err
}

// linger is all that a grandchild does.
func linger() {
	ignoreSignals()
	_ = os.Stderr.Close()
	time.Sleep(lingerLimit)
}

func leak(f Fault, x *exchange) {
	kept := make([]byte, cmp.Or(f.Count, 16<<20))
	for i := 0; i < len(kept); i += os.Getpagesize() {
		kept[i] = 1 // A page is resident only once it has been written.
	}
	context.AfterFunc(x.incarnation.ctx, func() { runtime.KeepAlive(kept) })
}
