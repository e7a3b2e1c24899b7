package proc

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
)

// KillHost kills another process that supervises servers, and waits for its
// watchdog to end them.
func KillHost(host *os.Process) error {
	pids := append(childrenOf(host.Pid), host.Pid)
	if err := host.Kill(); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	if left := AwaitExit(watchdogWait, pids...); len(left) > 0 {
		return fmt.Errorf("the processes %v are still there after %v", left, watchdogWait)
	}
	return nil
}

// AwaitExit waits up to limit for processes that are not our children, and returns those that are left.
func AwaitExit(limit time.Duration, pids ...int) (left []int) {
	left, deadline := slices.Clone(pids), time.Now().Add(limit)
	for n := 1; ; n++ {
		left = slices.DeleteFunc(left, func(pid int) bool { return !isRunning(pid) })
		if len(left) == 0 || time.Now().After(deadline) {
			return left
		}
		time.Sleep(backoff.Delay(firstPoll, longestPoll, n))
	}
}
