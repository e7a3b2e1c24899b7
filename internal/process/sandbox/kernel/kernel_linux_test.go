//go:build amd64 || arm64

package kernel

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// With --dial NETWORK ADDRESS the test binary exits with 0 if it can connect.
func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == "--dial" {
		if _, err := net.Dial(os.Args[2], os.Args[3]); err != nil {
			syscall.Exit(1)
		}
		syscall.Exit(0)
	}
	os.Exit(m.Run())
}

func running(t *testing.T) System {
	s := Probe()
	if err := s.Check(Filtered); err != nil {
		t.Skip(err)
	}
	return s
}

func dials(t *testing.T, s System, rules Rules, to net.Addr) bool {
	t.Helper()
	self, _ := os.Executable()
	rules.Read = []string{"/"}
	pid, release, err := s.ForkExec(rules, self, []string{self, "--dial", to.Network(), to.String()}, &syscall.ProcAttr{Files: []uintptr{0, 1, 2}})
	if err != nil {
		t.Fatal(err)
	}
	defer release()
	var status syscall.WaitStatus
	if _, err := syscall.Wait4(pid, &status, 0, nil); err != nil || !status.Exited() {
		t.Fatalf("it ended with %v, %v", status, err)
	}
	return status.ExitStatus() == 0
}

// What an earlier Landlock leaves open, the filter closes.
func TestEachVersionOfLandlockClosesTheSame(t *testing.T) {
	newest := running(t).abi
	listen := func(network, address string) net.Addr {
		l, err := net.Listen(network, address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { l.Close() })
		return l.Addr()
	}
	allowed, other, unix := listen("tcp", "127.0.0.1:0"), listen("tcp", "127.0.0.1:0"), listen("unix", filepath.Join(t.TempDir(), "s"))
	udp := net.UDPAddrFromAddrPort(netip.MustParseAddrPort(allowed.String()))
	connect := func(s Socket, to netip.AddrPort) error {
		if to.String() != allowed.String() {
			return syscall.EACCES
		}
		return s.Connect(to)
	}
	for _, abi := range []int{abiSignals, min(abiUnixSockets, newest), newest} {
		for network, want := range map[Network]string{Filtered: "[true false false false]", Open: "[true true true false]"} {
			var got []bool
			for _, to := range []net.Addr{allowed, other, udp, unix} {
				got = append(got, dials(t, System{abi: abi}, Rules{Network: network, Connect: connect}, to))
			}
			if fmt.Sprint(got) != want {
				t.Errorf("ABI %d, network %d: got %v, want %s", abi, network, got, want)
			}
		}
		if abi >= abiUnixSockets && !dials(t, System{abi: abi}, Rules{Write: []string{unix.String()}, Connect: connect}, unix) {
			t.Errorf("ABI %d refuses a socket that is named", abi)
		}
	}
	_, _, err := System{abi: abiSignals}.ForkExec(Rules{Write: []string{unix.String()}}, "/bin/true", nil, &syscall.ProcAttr{})
	if err == nil || !strings.Contains(err.Error(), "needs Landlock ABI 9") {
		t.Errorf("a named socket under ABI 6: got %v", err)
	}
}

func TestNothingStartsOnASystemThatLacksSomething(t *testing.T) {
	missing := errors.New("no Landlock")
	if pid, _, err := (System{missing: missing}).ForkExec(Rules{Read: []string{"/"}}, "/bin/true", nil, &syscall.ProcAttr{}); pid != 0 || !errors.Is(err, missing) {
		t.Errorf("got process %d, %v", pid, err)
	}
}

func TestTheHostStaysUnconfined(t *testing.T) {
	s := running(t)
	for range 20 {
		dials(t, s, Rules{Network: Open}, &net.UnixAddr{Net: "unix", Name: t.TempDir()})
	}
	threads, _ := filepath.Glob("/proc/self/task/*/status")
	for _, path := range threads {
		if status, _ := os.ReadFile(path); strings.Contains(string(status), "NoNewPrivs:\t1") && !inherited() {
			t.Errorf("%s is confined", path)
		}
	}
}

// inherited reports whether whatever runs the tests has set no_new_privs itself.
func inherited() bool {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", os.Getppid()))
	return strings.Contains(string(status), "NoNewPrivs:\t1")
}
