package main

import (
	"context"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// An interruption is the cause of a context that a signal ended.
type interruption syscall.Signal

func (i interruption) Error() string { return syscall.Signal(i).String() }

// status is the one that a shell reports for a process killed by the signal.
func (i interruption) status() int { return 128 + int(i) }

// interruptible returns a context that SIGINT or SIGTERM ends. A second signal
// exits at once, and leaves the servers to the watchdog.
func interruptible() context.Context {
	// A closed stdout must fail a write, not end the process before it has cleaned
	// up. Children would inherit an ignored signal, so it is caught.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)

	signals := make(chan os.Signal, 2)
	signal.Notify(signals, os.Interrupt, syscall.SIGTERM)
	ctx, cancel := context.WithCancelCause(context.Background())
	go func() { os.Exit(awaitInsistence(signals, cancel).status()) }()
	return ctx
}

// echoWindow is how long a signal's repeats count as the same one. timeout(1)
// signals its child and then its group, and a wrapper passes on a Ctrl-C that the
// terminal has also sent.
const echoWindow = 250 * time.Millisecond

// awaitInsistence cancels at the first signal, and returns the second.
func awaitInsistence(signals <-chan os.Signal, cancel context.CancelCauseFunc) interruption {
	next := func() interruption {
		number, _ := (<-signals).(syscall.Signal)
		return interruption(number)
	}
	cancel(next())
	for first := time.Now(); ; {
		if again := next(); time.Since(first) >= echoWindow {
			return again
		}
	}
}
