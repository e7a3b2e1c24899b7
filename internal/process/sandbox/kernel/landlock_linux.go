//go:build amd64 || arm64

package kernel

import (
	"fmt"
	"io/fs"
	"os"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
)

const (
	readFile  = ll.AccessFSReadFile | ll.AccessFSExecute
	writeFile = readFile | ll.AccessFSWriteFile | ll.AccessFSTruncate
	readDir   = readFile | ll.AccessFSReadDir
	// writeDir leaves out making devices, through which root could read a whole disk.
	writeDir = readDir | writeFile | ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir | ll.AccessFSMakeReg |
		ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym | ll.AccessFSRefer
)

// ruleset returns a descriptor of the rules, which restricts nobody yet.
func (s System) ruleset(r Rules) (fd int, err error) {
	conf := landlock.V6
	switch {
	case s.abi >= abiUDP:
		conf = landlock.V10
	case s.abi >= abiUnixSockets:
		conf = landlock.V9
	}
	if r.Network == Open {
		conf.HandledAccessNet = 0
	}
	var rules []landlock.Rule
	allow := func(path string, access landlock.AccessFSSet) {
		rules = append(rules, landlock.PathAccess(access, path).IgnoreIfMissing())
	}
	for _, path := range r.List {
		allow(path, ll.AccessFSReadDir)
	}
	for _, path := range r.Read {
		switch info, err := os.Stat(path); {
		case err != nil:
		case info.IsDir():
			allow(path, readDir)
		default:
			allow(path, readFile)
		}
	}
	for _, path := range r.Write {
		switch info, err := os.Stat(path); {
		case err != nil:
		case info.IsDir():
			allow(path, writeDir)
		case info.Mode()&fs.ModeDevice != 0:
			allow(path, writeFile|ll.AccessFSIoctlDev)
		case info.Mode()&fs.ModeSocket == 0:
			allow(path, writeFile)
		case s.abi >= abiUnixSockets:
			allow(path, ll.AccessFSResolveUnix)
		default:
			return -1, fmt.Errorf("allowing the socket %s needs Landlock ABI %d, and the kernel has ABI %d", path, abiUnixSockets, s.abi)
		}
	}
	fd, _, err = conf.NewRulesetFD(rules...)
	return fd, err
}
