//go:build !linux || !(amd64 || arm64)

package kernel

import (
	"fmt"
	"runtime"
	"syscall"
)

// A System is what the running kernel can enforce.
type System struct{}

// Probe returns the running system.
func Probe() System { return System{} }

func (System) String() string { return "" }

// Check says what the system lacks.
func (System) Check(Network) error {
	return fmt.Errorf("it needs Landlock, on Linux for amd64 or arm64, and this is %s/%s", runtime.GOOS, runtime.GOARCH)
}

// ForkExec fails.
func (s System) ForkExec(rules Rules, _ string, _ []string, _ *syscall.ProcAttr) (pid int, release func(), err error) {
	return 0, nil, s.Check(rules.Network)
}
