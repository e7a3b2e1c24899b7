package proc

import (
	"fmt"
	"os"
	"syscall"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

const (
	// killWait is how long a killed process may take to go. One that is stuck in
	// the kernel, on a dead network mount say, must not hold up the host.
	killWait = 5 * time.Second
	// followWait is for descendants that exit when they find that the leader has.
	followWait = 500 * time.Millisecond
	// Only the leader's exit can be waited for. The others are polled.
	firstPoll, longestPoll = time.Millisecond, 100 * time.Millisecond
)

// survivors is what is left of a child.
type survivors struct {
	// group reports whether its process group, or its job, has a live member.
	group bool
	// detached are the processes outside the group that carry its marker.
	detached []int
}

func (s survivors) none() bool { return !s.group && len(s.detached) == 0 }

func (c *Child) teardown() error {
	c.closing.Store(true)
	c.stdin.Close()
	wait.Closed(c.exited, c.opts.StdinGrace)
	err := c.endSurvivors()
	if c.opts.Confinement != nil {
		c.opts.Confinement.Close()
	}

	c.stdout.file.Close()
	c.stderr.close()
	if c.hasExited() {
		c.process.release()
	} else {
		go func() {
			<-c.exited
			c.process.release()
		}()
	}
	return err
}

func (c *Child) endSurvivors() error {
	grace := c.opts.TermGrace
	if c.opts.LeaderFirst {
		began := time.Now()
		c.endLeader()
		grace = max(grace-time.Since(began), followWait)
	}
	stillRunning := !c.hasExited()
	left := c.survivors()
	if left.none() {
		return nil
	}
	if stillRunning {
		c.warnIgnoredEOF()
	} else {
		c.opts.Warn("the process left others behind, which are being terminated",
			"Stop the processes that the server starts, and wait for them, before it exits.")
	}
	c.process.terminate(left)
	left = c.awaitNone(grace, func(survivors) {})
	if left.none() {
		return nil
	}

	c.warnIgnoredTerm()
	c.process.kill(left)
	// A detached process may fork between being found and being killed, so keep killing.
	left = c.awaitNone(killWait, c.process.kill)
	if left.none() {
		return nil
	}
	return fmt.Errorf("process %d, or one that it started, is still there %v after being killed", c.PID(), killWait)
}

// endLeader ends the child alone, and gives its descendants a moment to follow.
func (c *Child) endLeader() {
	leader, err := os.FindProcess(c.PID())
	if err != nil {
		return
	}
	defer leader.Release() //nolint:errcheck // the handle is of no further use
	// Windows has no such signal, and the whole job is ended at once.
	if !c.hasExited() && leader.Signal(syscall.SIGTERM) == nil {
		c.warnIgnoredEOF()
		if !wait.Closed(c.exited, c.opts.TermGrace) {
			c.warnIgnoredTerm()
			_ = leader.Kill() // It may just have exited.
			wait.Closed(c.exited, killWait)
		}
	}
	c.awaitNone(followWait, func(survivors) {})
}

func (c *Child) warnIgnoredEOF() {
	c.opts.Warn("the process did not exit when its stdin closed, and is being terminated",
		"Exit when stdin reaches its end: stop the timers, listeners and threads that keep the process alive.")
}

func (c *Child) warnIgnoredTerm() {
	c.opts.Warn("the process, or one that it started, ignored SIGTERM and is being killed",
		"Exit promptly on SIGTERM, and pass it on to child processes.")
}

func (c *Child) survivors() survivors {
	// Look at the leader first: once it has exited, it starts nothing new.
	running := !c.hasExited()
	left := c.process.survivors()
	left.group = left.group || running
	return left
}

// awaitNone waits up to limit for the survivors to go, and returns the rest. It
// calls seen each time that it finds some.
func (c *Child) awaitNone(limit time.Duration, seen func(survivors)) survivors {
	deadline := time.Now().Add(limit)
	wait.Closed(c.exited, limit)
	for n := 1; ; n++ {
		left := c.survivors()
		if left.none() {
			return left
		}
		seen(left)
		remaining := time.Until(deadline)
		if remaining <= 0 {
			return left
		}
		time.Sleep(min(backoff.Delay(firstPoll, longestPoll, n), remaining))
	}
}
