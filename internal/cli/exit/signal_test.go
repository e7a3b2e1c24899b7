package exit

import (
	"context"
	"errors"
	"os"
	"syscall"
	"testing"
	"testing/synctest"
	"time"
)

func TestASignalThatComesTwiceCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		signals := make(chan os.Signal, 3)
		signals <- syscall.SIGINT
		signals <- syscall.SIGINT
		time.AfterFunc(repeatWindow, func() { signals <- syscall.SIGTERM })
		ctx, cancel := context.WithCancelCause(t.Context())
		second := awaitSecondSignal(signals, cancel)
		if first := context.Cause(ctx); !errors.Is(first, Signal(syscall.SIGINT)) || second != Signal(syscall.SIGTERM) {
			t.Errorf("it stopped for %v, and exited for %v", first, second)
		}
	})
}
