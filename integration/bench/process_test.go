//go:build linux

package bench

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const (
	mib = 1 << 20
	// patience bounds a wait for something that must happen.
	patience = 2 * time.Minute
)

// A process is a child that takes and gives lines.
type process struct {
	b   *testing.B
	pid int
	in  io.WriteCloser
	out *bufio.Reader
	// stop closes its stdin, and waits for it to exit.
	stop func()
}

func start(b *testing.B, cmd *exec.Cmd) *process {
	in, err := cmd.StdinPipe()
	check(b, err)
	out, err := cmd.StdoutPipe()
	check(b, err)
	log, err := os.Create(filepath.Join(b.TempDir(), "stderr"))
	check(b, err)
	defer log.Close()
	cmd.Stderr = log
	check(b, cmd.Start())

	p := &process{b: b, pid: cmd.Process.Pid, in: in, out: bufio.NewReaderSize(out, 64<<10)}
	p.stop = sync.OnceFunc(func() {
		in.Close()
		defer time.AfterFunc(patience, func() { _ = cmd.Process.Kill() }).Stop()
		if err := cmd.Wait(); err != nil {
			said, _ := os.ReadFile(log.Name())
			b.Errorf("%s: %v\n%s", cmd.Args[1], err, said[max(0, len(said)-2000):])
		}
	})
	b.Cleanup(p.stop)
	return p
}

// line appends the next line of output to buf.
func (p *process) line(buf []byte) []byte {
	for {
		part, err := p.out.ReadSlice('\n')
		if buf = append(buf, part...); err != bufio.ErrBufferFull { //nolint:errorlint // bufio does not wrap it
			check(p.b, err)
			return buf
		}
	}
}

// status returns a number from /proc/PID/status.
func (p *process) status(field string) float64 {
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid))
	check(p.b, err)
	_, rest, found := bytes.Cut(text, []byte("\n"+field+":"))
	if !found {
		p.b.Fatalf("the status of process %d has no %s", p.pid, field)
	}
	n, err := strconv.ParseFloat(strings.Fields(string(rest))[0], 64)
	check(p.b, err)
	return n
}

func (p *process) residentMiB() float64 { return p.status("VmRSS") / 1024 }
func (p *process) peakMiB() float64     { return p.status("VmHWM") / 1024 }

// cpu returns the time that its threads have run for, without its children's.
func (p *process) cpu() time.Duration {
	var t unix.Timespec
	check(p.b, unix.ClockGettime(int32(^p.pid<<3|2), &t)) // the id that clock_getcpuclockid makes
	return time.Duration(t.Nano())
}

// cpuPerCall returns the microseconds of CPU time that one call costs the process.
func (p *process) cpuPerCall(call func()) float64 {
	before := p.cpu()
	calls := len(latencies(100*time.Millisecond, call))
	return micros(p.cpu()-before) / float64(calls)
}
