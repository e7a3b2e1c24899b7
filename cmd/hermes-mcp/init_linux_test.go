package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// asProcessOne returns a command that runs as in a container with no init.
func (d *testHome) asProcessOne(args ...string) *exec.Cmd {
	prefix := []string{"unshare", "--map-root-user", "--pid", "--fork", "--mount-proc", "--kill-child"}
	probe := exec.Command(prefix[0], append(prefix[1:], "true")...)
	if out, err := probe.CombinedOutput(); err != nil {
		d.t.Skipf("cannot make a PID namespace: %v: %s", err, out)
	}
	cmd := d.command(args...)
	cmd.Path, cmd.Args = probe.Path, slices.Concat(prefix, cmd.Args)
	return cmd
}

func childrenOf(pid string) (children []string) {
	files, _ := filepath.Glob("/proc/" + pid + "/task/*/children")
	for _, file := range files {
		list, _ := os.ReadFile(file)
		children = append(children, strings.Fields(string(list))...)
	}
	return children
}

func TestProcessOneReapsOrphansAndNoServer(t *testing.T) {
	d := newTestHome(t, "")
	d.write("config.yaml", fmt.Sprintf(`
mcp: {gateway: {startup_wait: 120}}
mcp_servers:
  a: {command: sh, args: [-c, "for i in 1 2 3 4 5; do (true &); done; exec fake %s"]}
  b: {command: sh, args: [-c, "exit 7"]}
`, filepath.Join(d.home, "script.json")))
	e := d.open(d.asProcessOne("serve"))
	e.reply()
	d.equal("the counter", e.call("a__counter", "{}"), "1")
	one := childrenOf(strconv.Itoa(e.cmd.Process.Pid))[0]
	d.await("the orphans to be reaped", func() bool { return len(childrenOf(one)) == 1 })
	d.await("the exit status of a server", func() bool { return strings.Contains(d.status().Raw, "exit status 7") })

	pid, err := strconv.Atoi(one)
	d.must(err)
	d.must(syscall.Kill(pid, syscall.SIGTERM))
	d.await("it to stop", func() bool { return !running(pid) })

	cmd := d.asProcessOne("no-such-verb")
	_ = cmd.Run()
	d.equal("the exit status", cmd.ProcessState.ExitCode(), 2)
}
