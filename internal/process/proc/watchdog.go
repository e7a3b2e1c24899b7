package proc

import (
	_ "embed"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
)

//go:embed watchdog.sh
var watchdogScript string

// watchdogWait bounds Close. It is well above the script's own grace.
const watchdogWait = 10 * time.Second

// A Watchdog is a shell that outlives the host. When the host ends, it ends the
// registered process groups and, on Linux, whatever carries the host's markers.
type Watchdog struct {
	cmd  *exec.Cmd
	pipe *os.File // closing it triggers the watchdog
	done chan struct{}

	mu       sync.Mutex
	changes  map[int]bool // not yet sent: whether each group is registered
	closing  bool
	wake     chan struct{}
	sendDone chan struct{}
}

// StartWatchdog starts a watchdog for the markers that begin with markerPrefix.
// Windows needs none, and gets [errors.ErrUnsupported].
func StartWatchdog(markerPrefix string) (*Watchdog, error) {
	if onWindows {
		return nil, errors.ErrUnsupported
	}
	return startWatchdog("/bin/sh", os.Getenv("PATH"), markerPrefix)
}

func startWatchdog(shell, path, markerPrefix string) (*Watchdog, error) {
	theirs, ours, err := os.Pipe()
	if err != nil {
		return nil, fmt.Errorf("cannot start the watchdog: %w", err)
	}
	defer theirs.Close()
	// The script travels in the environment to keep it out of process listings.
	cmd := exec.Command(shell, "-c", `eval "$WATCHDOG"`, "hermes-mcp-watchdog", markerStem+markerPrefix)
	cmd.Env = []string{"WATCHDOG=" + watchdogScript, "PATH=/usr/bin:/bin:" + path, "LC_ALL=C"}
	cmd.Dir = "/"
	cmd.Stdin = theirs
	cmd.SysProcAttr = ownSession()
	if err := cmd.Start(); err != nil {
		ours.Close()
		return nil, fmt.Errorf("cannot start the watchdog: %w", err)
	}
	w := &Watchdog{
		cmd:      cmd,
		pipe:     ours,
		done:     make(chan struct{}),
		changes:  map[int]bool{},
		wake:     make(chan struct{}, 1),
		sendDone: make(chan struct{}),
	}
	go w.sendChanges()
	go func() {
		_ = cmd.Wait() // however it ended, the owner starts another
		close(w.done)
	}()
	return w, nil
}

// Register adds the group that pid leads to those that the watchdog ends. It never blocks.
func (w *Watchdog) Register(pid int) { w.update(func() { w.changes[pid] = true }) }

// Unregister removes a group that has ended. It never blocks.
func (w *Watchdog) Unregister(pid int) { w.update(func() { w.changes[pid] = false }) }

// PID returns the watchdog's process ID.
func (w *Watchdog) PID() int { return w.cmd.Process.Pid }

// Done is closed when the watchdog has exited.
func (w *Watchdog) Done() <-chan struct{} { return w.done }

// Close triggers the watchdog, as the host's death would, and waits for it.
func (w *Watchdog) Close() {
	w.update(func() { w.closing = true })
	if !wait.Closed(w.done, watchdogWait) {
		_ = w.cmd.Process.Kill() // fails only if it has just exited
		wait.Closed(w.done, killWait)
	}
	w.pipe.Close()
	<-w.sendDone
}

func (w *Watchdog) update(change func()) {
	w.mu.Lock()
	change()
	w.mu.Unlock()
	select {
	case w.wake <- struct{}{}:
	default:
	}
}

// sendChanges sends the changes, so that a stalled watchdog stalls nobody else.
func (w *Watchdog) sendChanges() {
	defer close(w.sendDone)
	defer w.pipe.Close()
	for {
		select {
		case <-w.wake:
		case <-w.done:
			return
		}
		lines, closing := w.takeChanges()
		if _, err := w.pipe.Write(lines); err != nil || closing {
			return
		}
	}
}

func (w *Watchdog) takeChanges() (lines []byte, closing bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for pid, registered := range w.changes {
		if !registered {
			lines = append(lines, "un"...)
		}
		lines = fmt.Appendf(lines, "register %d\n", pid)
	}
	clear(w.changes)
	return lines, w.closing
}
