//go:build unix

package chaos

import (
	"context"
	"os/signal"
	"syscall"
)

const canSignal = true

// killRequested returns a context that ends when a front is told to kill its server.
func killRequested() context.Context {
	ctx, _ := signal.NotifyContext(context.Background(), syscall.SIGUSR1)
	return ctx
}

// send signals the server behind a front, which leads its process group. A kill
// strikes the server alone, and leaves its children for the tree to find.
func (name signalName) send(front int) error {
	switch name {
	case stop:
		return syscall.Kill(-front, syscall.SIGSTOP)
	case kill:
		if err := syscall.Kill(front, syscall.SIGUSR1); err != nil {
			return err
		}
		_ = resume.send(front) // A stopped front would not act.
		return nil
	default:
		return syscall.Kill(-front, syscall.SIGCONT)
	}
}
