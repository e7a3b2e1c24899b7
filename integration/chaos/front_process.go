package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/process/osv"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
)

const (
	frontFlag = "--chaos-front"
	hostFlag  = "--chaos-host"

	// Our own marks on a server's processes, so that the search for orphans does
	// not rest on the code that it checks.
	serverMark = "HERMES_MCP_CHAOS_SERVER" // the stage's id, a slash and the server's name
	frontMark  = "HERMES_MCP_CHAOS_FRONT"  // the process id of the front that they descend from
)

// mainCalled is a fact about the process. Without Main a front would be the whole
// program, which may well start a run, and fronts, of its own.
var mainCalled atomic.Bool

// Main runs a front, a host or a sample server and exits, if this process was
// started as one. Otherwise it returns at once. It includes [faults.Main].
func Main() {
	mainCalled.Store(true)
	faults.Main()
	var status int
	var err error
	switch args := os.Args[1:]; {
	case len(args) > 2 && args[0] == frontFlag:
		status, err = runFront(args[1], args[2], args[3:])
	case len(args) == 2 && args[0] == hostFlag:
		err = runHost(args[1])
	default:
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "chaos:", err)
		status = 1
	}
	os.Exit(status)
}

// frontProcess makes the entry run a front, which runs the real command. The tree
// will see only the front, so the command is found and vetted here as it would be there.
func (st *stage) frontProcess(ctx context.Context, s *server, actual *config.Server) error {
	cmd, err := proc.Resolve(actual, os.Environ(), st.home)
	if err != nil {
		return err
	}
	launch := launcher.NewPlan(ctx, cmd, nil)
	if pkg, ok := launcher.Parse(cmd); ok && !actual.SkipMalwareCheck {
		if err := osv.New(osv.FromEnv(osv.Options{})).Check(ctx, pkg, launch.Versions); err != nil {
			return err
		}
	}
	cmd = launch.Command
	plan, err := json.Marshal(s.plan)
	if err != nil {
		return err
	}
	e := &s.entry
	e.Args = append([]string{frontFlag, string(plan), cmd.Path}, cmd.Args...)
	e.Dir, e.KeepDetached, e.Env = cmd.Dir, actual.KeepDetached, map[string]string{}
	for _, variable := range cmd.Env {
		name, value, _ := strings.Cut(variable, "=")
		e.Env[name] = value
	}
	if !actual.KeepDetached {
		e.Env[serverMark] = st.id + "/" + actual.Name
	}
	e.Command, err = os.Executable()
	return err
}

func runFront(encodedPlan, path string, args []string) (status int, err error) {
	var plan faults.Plan
	if err := json.Unmarshal([]byte(encodedPlan), &plan); err != nil {
		return 0, err
	}
	if err := os.Setenv(frontMark, strconv.Itoa(os.Getpid())); err != nil {
		return 0, err
	}
	// SIGTERM comes to the whole group. The front outlasts it, to end as the server does.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGTERM)
	cmd := exec.CommandContext(killRequested(), path, args...)
	cmd.Stderr = os.Stderr
	return faults.Wrap(context.Background(), plan, cmd, os.Stdin, os.Stdout)
}
