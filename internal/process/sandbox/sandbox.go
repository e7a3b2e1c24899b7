// Package sandbox confines a stdio server to the files and hosts that its entry names.
//
// It works out which paths that comes to, gives the server a private home, and has its package
// installed by steps that are confined in their turn. Package kernel enforces the result, and
// package egress decides about connections.
package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox/kernel"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Options describe one start of a confined server.
type Options struct {
	// Entry is resolved, and has a Sandbox.
	Entry *config.Server
	// Home is the profile's, and State our directory. With no State, nothing outlasts the process.
	Home, State string
	// Client is the host's, or nil.
	Client *http.Client
	// Approve may refuse the plan, before anything is installed.
	Approve func(*launcher.Plan) error
	// Run runs a step of an install to its end, and returns what it printed.
	Run func(context.Context, proc.Command, proc.Confinement) ([]byte, error)
	// Warn is told of each refused host, from any goroutine, and of a path that is not wholly allowed.
	Warn func(text, advice string)
	// Log is the server's, where a refused host is noted too.
	Log *proc.Log
}

// Check says what this system lacks to confine an entry as it asks. Its error is permanent.
func Check(entry *config.Server) error {
	if entry.Sandbox == nil {
		return nil
	}
	if name := filepath.Base(entry.Command); name == "docker" || name == "podman" {
		return permanent(fmt.Errorf("the sandbox cannot confine %s, whose containers run outside it", name), "Remove sandbox from the entry, and limit the container.")
	}
	if err := kernel.Probe().Check(networkOf(entry.Sandbox)); err != nil {
		return unenforceable(err)
	}
	return nil
}

func unenforceable(err error) error {
	return permanent(fmt.Errorf("the sandbox cannot be enforced: %w", err), "Run it on a system that has this, or remove sandbox from its entry to run it unconfined.")
}

func permanent(err error, next string) error {
	return &failure.Error{Class: failure.Permanent, Next: next, Err: err}
}

func networkOf(b *config.Sandbox) kernel.Network {
	switch {
	case b.AnyNetwork:
		return kernel.Open
	case len(b.Hosts) > 0:
		return kernel.Filtered
	}
	return kernel.Closed
}

// Describe returns what confines an entry's processes, or nil if they are not confined or cannot start.
func Describe(entry *config.Server, home, state string) *messages.Sandbox {
	b := entry.Sandbox
	if b == nil || Check(entry) != nil {
		return nil
	}
	s := &messages.Sandbox{EnforcedBy: kernel.Probe().String(), Read: b.Read, Write: b.Write, Hosts: b.Hosts, AnyNetwork: b.AnyNetwork}
	if dir := privateDir(entry, home, state); dir != "" {
		s.Home = filepath.Join(dir, "home")
	}
	return s
}

// Prepare installs what cmd would fetch, and returns the command to start with its confinement.
func Prepare(ctx context.Context, cmd proc.Command, opts Options) (_ proc.Command, _ proc.Confinement, err error) {
	if err := Check(opts.Entry); err != nil {
		return cmd, nil, err
	}
	c, err := newConfinement(opts)
	if err != nil {
		return cmd, nil, err
	}
	defer func() {
		if err != nil {
			c.Close()
		}
	}()
	dir := privateDir(opts.Entry, opts.Home, opts.State)
	if dir == "" {
		dir = c.scratch
	}
	p := newPlaces(opts, dir)
	if err := errors.Join(os.MkdirAll(p.home, 0o700), os.MkdirAll(p.packages, 0o700)); err != nil {
		return cmd, nil, fmt.Errorf("making the sandbox's home: %w", err)
	}
	b := opts.Entry.Sandbox
	read, write := absolute(cmd, b.Read), absolute(cmd, b.Write)
	c.access = newAccess(p, write)
	c.access.allowOwn(p.home, true)
	c.access.allowOwn(p.packages, false)
	if err := errors.Join(c.allowAll("sandbox.read", read, false), c.allowAll("sandbox.write", write, true)); err != nil {
		return cmd, nil, err
	}

	plan := launcher.NewPrivatePlan(ctx, cmd, opts.Client, p.packages, func(path string) bool { return c.access.canWrite(realPath(filepath.Dir(path))) })
	if err := opts.Approve(plan); err != nil {
		return cmd, nil, err
	}
	err = plan.Install(ctx, func(ctx context.Context, step launcher.Step) ([]byte, error) {
		return runStep(ctx, step, p, write, opts)
	})
	if err != nil {
		return cmd, nil, fmt.Errorf("installing its package: %w", err)
	}
	userHome, _ := os.UserHomeDir()
	cmd, linked := allowProgram(c.access, plan.Command)
	p.linkHome(userHome, slices.Concat(read, write, linked))
	cmd, err = c.finish(cmd, p.home, opts.Entry.Env, networkOf(b), b.Hosts)
	return cmd.WithEnv(referenceVariables(plan.Command, p.home)...), c, err
}

func absolute(cmd proc.Command, paths []string) (abs []string) {
	userHome, _ := os.UserHomeDir()
	for _, path := range paths {
		if rest, ok := strings.CutPrefix(path+"/", "~/"); ok && userHome != "" {
			path = filepath.Join(userHome, rest) // An entry that was built in code still has it.
		}
		abs = append(abs, cmd.Abs(path))
	}
	return abs
}

// allowAll allows the paths of one key.
func (c *confinement) allowAll(key string, paths []string, write bool) error {
	for _, path := range paths {
		switch partly, err := c.access.allow(path, write); {
		case errors.Is(err, errOurs) && within(realPath(path), realAbs(filepath.Join(c.opts.Home, "hermes-mcp", "work"))):
			// The background gateway's empty directory stands in for a project while tools are listed.
		case errors.Is(err, errPlanted):
			c.opts.Warn(fmt.Sprintf("%s: %s stays closed: it %v", key, path, err), "Name the link's target in its place.")
		case errors.Is(err, fs.ErrNotExist) && !write:
			c.opts.Warn(fmt.Sprintf("%s: %s does not exist", key, path), "Correct it, or create it and restart the server.")
		case errors.Is(err, fs.ErrNotExist):
			return permanent(fmt.Errorf("%s: %s does not exist", key, path), "Create it, or name the directory that the server creates it in.")
		case err != nil:
			return permanent(fmt.Errorf("%s: %s %w", key, path, err), "Name another path.")
		case partly && write:
			c.opts.Warn(fmt.Sprintf("%s: %s holds the state of hermes-mcp, which stays closed, so nothing can be created or removed directly in it", key, path),
				"Name the directories inside it that the server needs.")
		case write && within(c.access.source, realPath(path)):
			c.opts.Warn(fmt.Sprintf("%s: %s holds the server's own entry, so it can lift its sandbox", key, path), "Keep the config file elsewhere.")
		}
	}
	return nil
}

// runStep runs a step of an install, with nothing of the server's but its packages.
func runStep(ctx context.Context, step launcher.Step, p *places, untrusted []string, opts Options) ([]byte, error) {
	c, err := newConfinement(opts)
	if err != nil {
		return nil, err
	}
	c.installing, c.access = true, newAccess(p, untrusted)
	for _, path := range slices.Concat(step.Read, step.Write) {
		if within(path, p.packages) {
			c.access.allowOwn(path, slices.Contains(step.Write, path))
		} else if target, planted := c.access.resolve(path); !planted {
			c.access.imply(target)
		}
	}
	userHome, _ := os.UserHomeDir()
	cmd, linked := allowProgram(c.access, step.Command)
	linkInto(c.tmp, userHome, append(linked, step.Read...), nil)
	// Install scripts download binaries, from hosts that nobody could list.
	network, hosts := kernel.Closed, append([]string{"*"}, opts.Entry.Sandbox.Hosts...)
	if step.Fetches || opts.Entry.Sandbox.AnyNetwork {
		network = kernel.Open
	}
	cmd, err = c.finish(cmd, c.tmp, nil, network, hosts)
	if err != nil {
		c.Close()
		return nil, err
	}
	return opts.Run(ctx, cmd, c)
}
