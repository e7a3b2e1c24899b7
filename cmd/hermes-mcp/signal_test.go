package main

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
		time.AfterFunc(echoWindow, func() { signals <- syscall.SIGTERM })
		ctx, cancel := context.WithCancelCause(t.Context())
		second := awaitInsistence(signals, cancel)
		if first := context.Cause(ctx); !errors.Is(first, interruption(syscall.SIGINT)) || second != interruption(syscall.SIGTERM) {
			t.Errorf("it stopped for %v, and exited for %v", first, second)
		}
	})
}
