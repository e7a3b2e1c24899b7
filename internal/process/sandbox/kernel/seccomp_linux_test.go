//go:build amd64 || arm64

package kernel

import (
	"encoding/binary"
	"runtime"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

// The filter runs in an interpreter here, so the test needs none of these calls of the kernel.
func TestTheFilterClosesWhatLandlockDoesNotSee(t *testing.T) {
	vm, err := bpf.NewVM(compile(System{abi: abiUDP}.filterRules(Filtered, true)))
	if err != nil {
		t.Fatal(err)
	}
	native := map[string]uint32{"amd64": unix.AUDIT_ARCH_X86_64, "arm64": unix.AUDIT_ARCH_AARCH64}[runtime.GOARCH]
	for name, tc := range map[string]struct {
		arch, call uint32
		args       [4]uint32
		want       uint32
	}{
		"read":             {native, unix.SYS_READ, [4]uint32{}, allow},
		"a 32-bit call":    {unix.AUDIT_ARCH_I386, unix.SYS_READ, [4]uint32{}, absent},
		"io_uring":         {native, unix.SYS_IO_URING_SETUP, [4]uint32{}, absent},
		"keyrings":         {native, unix.SYS_KEYCTL, [4]uint32{}, absent},
		"System V IPC":     {native, unix.SYS_SHMGET, [4]uint32{}, absent},
		"its own limits":   {native, unix.SYS_PRLIMIT64, [4]uint32{}, allow},
		"another's limits": {native, unix.SYS_PRLIMIT64, [4]uint32{1}, refuse},
		"TCP":              {native, unix.SYS_SOCKET, [4]uint32{unix.AF_INET6, unix.SOCK_STREAM | unix.SOCK_CLOEXEC}, allow},
		"UDP":              {native, unix.SYS_SOCKET, [4]uint32{unix.AF_INET6, unix.SOCK_DGRAM}, refuse},
		"Multipath TCP":    {native, unix.SYS_SOCKET, [4]uint32{unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP}, refuse},
		"vsock":            {native, unix.SYS_SOCKET, [4]uint32{unix.AF_VSOCK, unix.SOCK_STREAM}, refuse},
		"connect":          {native, unix.SYS_CONNECT, [4]uint32{}, ask},
		"send":             {native, unix.SYS_SENDTO, [4]uint32{3: unix.MSG_NOSIGNAL}, allow},
		"Fast Open":        {native, unix.SYS_SENDTO, [4]uint32{3: unix.MSG_NOSIGNAL | unix.MSG_FASTOPEN}, refuse},
	} {
		// This is struct seccomp_data, in the interpreter's byte order.
		data := make([]byte, 64)
		binary.BigEndian.PutUint32(data, tc.call)
		binary.BigEndian.PutUint32(data[4:], tc.arch)
		for i, arg := range tc.args {
			binary.BigEndian.PutUint32(data[16+8*i:], arg)
		}
		if got, err := vm.Run(data); err != nil || uint32(got) != tc.want {
			t.Errorf("%s: got %#x, %v, want %#x", name, got, err, tc.want)
		}
	}
}
