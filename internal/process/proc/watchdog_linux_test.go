package proc

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

func watchdog(t *testing.T, shell, prefix string) *Watchdog {
	w, err := startWatchdog(shell, os.Getenv("PATH"), prefix)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(w.Close)
	return w
}

func TestWatchdogInEachShell(t *testing.T) {
	for _, name := range []string{"dash", "bash", "busybox"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sh := filepath.Join(t.TempDir(), "sh")
			if err := os.Symlink(need(t, name), sh); err != nil {
				t.Fatal(err)
			}
			prefix := NewMarkerPrefix()
			w := watchdog(t, sh, prefix)
			spawn := func(script, marker string) (*Child, int) {
				child := start(t, shell(script), Options{Marker: marker, StdinGrace: -1})
				return child, readPIDs(t, child)[0]
			}
			polite, _ := spawn("trap 'exit 9' TERM; echo $$; read _", "")
			stubborn, grandchild := spawn("trap '' TERM; "+idle+" & echo $!; "+idle, "")
			_, daemon := spawn(detached(t, "trap '' TERM;")+idle, prefix+".1") // never registered
			keeper, kept := spawn(detached(t, "")+idle, "")
			defer send(t, kept, syscall.SIGKILL)
			_, foreign := spawn("echo $$; "+idle, NewMarkerPrefix()+".1")
			_, released := spawn("echo $$; "+idle, "")
			for _, pid := range []int{polite.PID(), stubborn.PID(), keeper.PID(), released} {
				w.Register(pid)
			}
			w.Unregister(released)

			w.Close()
			awaitGone(t, stubborn.PID(), grandchild, daemon, keeper.PID())
			_, err := polite.Read(make([]byte, 1))
			wantError(t, err, "exit status 9")
			if !alive(kept) || !alive(foreign) || !alive(released) {
				t.Errorf("alive: kept %v, another host's %v, unregistered %v", alive(kept), alive(foreign), alive(released))
			}
		})
	}
}

func TestKillingTheHostEndsItsServers(t *testing.T) {
	t.Parallel()
	host := exec.Command(os.Args[0])
	host.Env = append(os.Environ(), "PROC_TEST_WATCHDOG=1", "PROC_TEST_HOST=trap '' TERM; "+idle+" & echo $$ $!; "+idle)
	host.SysProcAttr = ownSession()
	out, err := host.StdoutPipe()
	if err == nil {
		err = host.Start()
	}
	if err != nil {
		t.Fatal(err)
	}
	pids := readPIDs(t, out)
	send(t, -host.Process.Pid, syscall.SIGKILL)
	wantError(t, host.Wait(), "killed")
	awaitGone(t, pids...)
}

func TestWatchdogIsApartFromTheHost(t *testing.T) {
	w := watchdog(t, "/bin/sh", NewMarkerPrefix())
	eventually(t, "the watchdog to ignore HUP, INT, QUIT and TERM", func() bool {
		status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", w.PID()))
		_, rest, _ := strings.Cut(string(status), "SigIgn:")
		var ignored uint64
		_, _ = fmt.Sscanf(rest, "%x", &ignored)
		return ignored&0x4007 == 0x4007
	})
	if pgid, _ := syscall.Getpgid(w.PID()); pgid != w.PID() {
		t.Errorf("its group is %d", pgid)
	}
	for _, fd := range []int{1, 2} {
		if target, _ := os.Readlink(fmt.Sprintf("/proc/%d/fd/%d", w.PID(), fd)); target != os.DevNull {
			t.Errorf("its descriptor %d is %q", fd, target)
		}
	}
}

func TestAStalledOrDeadWatchdogBlocksNobody(t *testing.T) {
	w := watchdog(t, "/bin/sh", NewMarkerPrefix())
	send(t, w.PID(), syscall.SIGSTOP)
	const aboveAnyPID = 1 << 23
	for i := range 50_000 {
		w.Unregister(aboveAnyPID + i)
	}
	send(t, w.PID(), syscall.SIGKILL)
	<-w.Done()
	w.Register(aboveAnyPID)
	w.Close()
	if s := state(w.PID()); s != "" {
		t.Errorf("the watchdog is not reaped: state %s", s)
	}
}
