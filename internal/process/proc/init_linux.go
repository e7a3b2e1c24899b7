package proc

import (
	"os"
	"os/exec"
	"os/signal"
	"syscall"

	"golang.org/x/sys/unix"
)

// ServeAsInit does nothing unless this is process 1, as in a container with no init.
// Then it runs the program again as its child, passes signals on, reaps every orphan,
// and exits with the child's status. A program calls it before anything else.
//
// One process cannot do both jobs, since a wait for any child would take the exit
// status of those that package os and [Child] are waiting for.
func ServeAsInit() {
	if os.Getpid() != 1 {
		return
	}
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, unix.SIGHUP, unix.SIGINT, unix.SIGQUIT, unix.SIGTERM, unix.SIGUSR1, unix.SIGUSR2)
	self, err := os.Executable()
	if err != nil {
		self, _ = exec.LookPath(os.Args[0]) // There is no /proc.
	}
	child, err := syscall.ForkExec(self, os.Args, &syscall.ProcAttr{Env: os.Environ(), Files: []uintptr{0, 1, 2}})
	if err != nil {
		signal.Stop(signals)
		return // It is better to leave zombies than not to run.
	}
	go func() {
		for received := range signals {
			number, _ := received.(syscall.Signal)
			_ = unix.Kill(child, number) // It may have just exited.
		}
	}()
	for {
		var status unix.WaitStatus
		switch pid, _ := unix.Wait4(-1, &status, 0, nil); { // While the child runs, only a signal fails it.
		case pid != child:
		case status.Signaled():
			os.Exit(128 + int(status.Signal()))
		default:
			os.Exit(status.ExitStatus())
		}
	}
}
