//go:build unix

package faults_test

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func TestStubbornProcesses(t *testing.T) {
	script := with("ignore-term", "ignore-eof", "grandchild", "grandchild:setsid")
	script.Ledger = filepath.Join(t.TempDir(), "ledger")
	cmd := command(script)
	p, stdin := start(t, cmd)
	p.shake()
	spawned := must(faults.ReadLedger(script.Ledger)).Of(faults.Spawned)
	for _, e := range spawned {
		defer func() { equal(t, syscall.Kill(e.PID, syscall.SIGKILL), nil) }()
		equal(t, syscall.Kill(e.PID, syscall.SIGTERM), nil)
	}

	equal(t, cmd.Process.Signal(syscall.SIGTERM), nil)
	p.send("tools/call", call("sleep", `{"ms":100}`))
	stdin.Close()
	contains(t, p.read(), "slept")
	equal(t, must(syscall.Getpgid(spawned[0].PID)), syscall.Getpgrp())
	equal(t, must(syscall.Getpgid(spawned[1].PID)), spawned[1].PID)
}
