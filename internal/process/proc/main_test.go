//go:build unix

package proc

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"go.uber.org/goleak"
)

// forever is a grace that no test outlasts: a teardown that waits for it hangs.
const forever = time.Hour

// idle is a script's way to stay for longer than any test, but not for good.
const idle = "exec sleep 120"

func TestMain(m *testing.M) {
	if script := os.Getenv("PROC_TEST_HOST"); script != "" {
		host(script)
	}
	if os.Getenv("PROC_TEST_HOG") != "" {
		hog()
	}
	goleak.VerifyTestMain(m)
}

// host supervises a script, relays the first line that it prints, and waits to be
// killed.
func host(script string) {
	prefix := NewMarkerPrefix()
	child, err := Start(shell(script), Options{Marker: prefix + ".1"})
	if err != nil {
		panic(err)
	}
	if os.Getenv("PROC_TEST_WATCHDOG") != "" {
		watchdog, err := StartWatchdog(prefix)
		if err != nil {
			panic(err)
		}
		defer watchdog.Close()
		watchdog.Register(child.PID())
	}
	line, _ := bufio.NewReader(child).ReadString('\n')
	fmt.Print(line)
	time.Sleep(2 * time.Minute)
	panic("the host was not killed")
}

// hogBytes is what hog keeps resident.
const hogBytes = 64 << 20

// hog fills its memory, prints its ID and stays.
func hog() {
	pages, err := syscall.Mmap(-1, 0, hogBytes, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_ANON|syscall.MAP_PRIVATE)
	if err != nil {
		panic(err)
	}
	for i := 0; i < len(pages); i += os.Getpagesize() {
		pages[i] = 1
	}
	fmt.Println(os.Getpid())
	time.Sleep(2 * time.Minute)
	panic("the hog was not killed")
}

func shell(script string) Command {
	return Command{Path: "/bin/sh", Args: []string{"-c", script}, Env: []string{"PATH=" + os.Getenv("PATH")}}
}

func start(t testing.TB, cmd Command, opts Options) *Child {
	t.Helper()
	child, err := Start(cmd, opts)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { closeChild(t, child) })
	return child
}

func closeChild(t testing.TB, child *Child) {
	t.Helper()
	if err := child.Close(); err != nil {
		t.Error(err)
	}
}

// readPIDs reads a line of process IDs, which also shows that a script is ready.
func readPIDs(t testing.TB, from io.Reader) []int {
	t.Helper()
	line, err := bufio.NewReader(from).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	var pids []int
	for word := range strings.FieldsSeq(line) {
		pid, err := strconv.Atoi(word)
		if err != nil {
			t.Fatal(err)
		}
		pids = append(pids, pid)
	}
	return pids
}

// state returns the letter that ps shows for a process, or "" if there is none.
func state(pid int) string {
	if runtime.GOOS == "linux" {
		data, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
		_, rest, _ := strings.Cut(string(data), "State:\t")
		return rest[:min(1, len(rest))]
	}
	out, _ := exec.Command("ps", "-o", "state=", "-p", strconv.Itoa(pid)).Output()
	return string(out[:min(1, len(out))])
}

func alive(pid int) bool { return strings.Trim(state(pid), "ZX") != "" }

func eventually(t *testing.T, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting for " + what)
		}
	}
}

func awaitGone(t *testing.T, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		eventually(t, fmt.Sprint("the end of process ", pid), func() bool { return !alive(pid) })
	}
}

func send(t *testing.T, pid int, signal syscall.Signal) {
	t.Helper()
	if err := syscall.Kill(pid, signal); err != nil {
		t.Error(err)
	}
}

func need(t *testing.T, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("HERMES_MCP_REQUIRE_TOOLS") == "1" {
		t.Fatal(err)
	} else if err != nil {
		t.Skip(err)
	}
	return path
}

type warnings struct {
	mu    sync.Mutex
	texts []string
}

func (w *warnings) add(text, _ string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.texts = append(w.texts, text)
}

func (w *warnings) String() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return strings.Join(w.texts, "\n")
}

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) {
			t.Errorf("got error %v, want one with %q", err, part)
		}
	}
}
