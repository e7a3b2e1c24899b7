package exit

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// A Signal is the cause of a context that a signal ended.
type Signal syscall.Signal

func (s Signal) Error() string { return syscall.Signal(s).String() }

// Status is the one that a shell reports for a process killed by the signal.
func (s Signal) Status() int { return 128 + int(s) }

// SignalContext returns a context that SIGINT or SIGTERM ends. A second signal
// exits at once, and leaves the servers to the watchdog.
func SignalContext() context.Context {
	// A closed stdout must fail a write, not end the process before it has cleaned
	// up. Children would inherit an ignored signal, so it is caught.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() { os.Exit(awaitSecondSignal(signals, cancel).Status()) }()
	return ctx
}

// repeatWindow is how long a signal's repeats count as the same one. timeout(1)
// signals its child and then its group, and a wrapper passes on a Ctrl-C that the
// terminal has also sent.
const repeatWindow = 250 * time.Millisecond

// awaitSecondSignal cancels at the first signal, and returns the second.
func awaitSecondSignal(signals <-chan os.Signal, cancel context.CancelCauseFunc) Signal {
	next := func() Signal {
		number, _ := (<-signals).(syscall.Signal)
		return Signal(number)
	}
	cancel(next())
	for first := time.Now(); ; {
		if again := next(); time.Since(first) >= repeatWindow {
			return again
		}
	}
}
