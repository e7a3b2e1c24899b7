package worker

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"sync"
	"syscall"

	"golang.org/x/time/rate"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/process/sandbox"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A dialer opens a worker's connection, and holds what must be closed with it.
type dialer struct {
	worker *Worker
	memory transports.Memory
	// entry is the worker's, with its secrets.
	entry  *config.Server
	conn   *transports.Conn
	client *httpclient.Client
	// closed gets why the connection ended by itself.
	closed chan error
}

func (d *dialer) dial(ctx context.Context) (err error) {
	w := d.worker
	d.entry, err = w.Spec.Fetch(ctx)
	if err != nil {
		return err
	}
	entry, account := d.entry, w.Spec.Account
	opts := transports.Options{Server: entry, Capabilities: w.Spec.Capabilities, Memory: d.memory, Session: w.Spec.Session, Handler: handler{w, d.closed, rate.NewLimiter(5, 100)}}
	opts.Received = w.Env.Inspect.Received
	if entry.Kind() == config.Stdio {
		d.conn, err = transports.Stdio(ctx, d.open, opts)
		if err != nil {
			return launcher.ExplainAddon(err)
		}
		return nil
	}
	w.loginStamp.Store(new(account.Stamp()))
	d.client, err = httpclient.New(entry, w.Env.HTTPClient)
	if err != nil {
		return err
	}
	opts.Secrets = w.Spec.tokens
	d.conn, err = transports.HTTP(ctx, entry.URL, d.client.HTTP(w.Spec.Credentials.Transport(account.Transport(d.client.Plain()))), opts)
	return err
}

func (d *dialer) close() {
	if d.conn != nil {
		err := d.conn.Close()
		if _, panicked := errors.AsType[*task.PanicError](err); err != nil && !panicked {
			d.worker.Warnings.Add(err.Error(), "Look for a process or a request that is stuck, and make it end with the connection.")
		}
	}
	if d.client != nil {
		d.client.Close()
	}
}

// open starts the server's process.
func (d *dialer) open(ctx context.Context) (io.ReadWriteCloser, error) {
	env, spec := d.worker.Env, d.worker.Spec
	if spec.Entry.InProcess != nil {
		return d.worker.connectInProcess()
	}
	if env.Dial != nil && spec.Entry.Sandbox != nil {
		return nil, &failure.Error{
			Class: failure.Permanent, Err: errors.New("the sandbox cannot be enforced: the host starts this server itself"), Next: "Remove sandbox from its entry, or Options.Dial.",
		}
	} else if env.Dial != nil {
		return env.Dial(ctx, *d.entry)
	}
	cmd, confinement, err := d.command(ctx)
	if err != nil {
		return nil, err
	}
	child, err := d.start(ctx, cmd, confinement)
	if err != nil {
		return nil, err
	}
	d.worker.child.Store(child.Child)
	return child, nil
}

// start starts a process, and registers it with the reaper.
func (d *dialer) start(ctx context.Context, cmd proc.Command, confinement proc.Confinement) (_ *registeredChild, err error) {
	env, spec := d.worker.Env, d.worker.Spec
	opts := proc.Options{Sweeper: &env.Sweeper, Stderr: spec.Stderr, Warn: d.worker.Warnings.Add, LeaderFirst: env.Inspect.LeaderFirst, Confinement: confinement}
	if spec.Entry.Inherit {
		opts.Echo = os.Stderr
	}
	opts.StdinGrace, opts.TermGrace = spec.graces()
	opts.Marker, err = spec.Reaper.Marker(ctx)
	if err == nil && !spec.MayRun() {
		err = backend.ErrNotOwner
	}
	if err != nil {
		if confinement != nil {
			confinement.Close()
		}
		return nil, err
	}
	if spec.Entry.KeepDetached {
		opts.Marker = ""
	}
	child, err := proc.Start(cmd, opts)
	if errors.Is(err, syscall.ENOEXEC) && spec.Entry.Inherit && confinement == nil {
		// An editor starts it with execvp, which gives a script with no #! line to the shell.
		cmd.Path, cmd.Args = "/bin/sh", append([]string{cmd.Path}, cmd.Args...)
		child, err = proc.Start(cmd, opts)
	}
	if err != nil {
		return nil, err
	}
	pid := child.PID()
	spec.Reaper.Register(pid)
	return &registeredChild{Child: child, unregister: sync.OnceFunc(func() { spec.Reaper.Unregister(pid) })}, nil
}

// run runs a step of an install to its end.
func (d *dialer) run(ctx context.Context, cmd proc.Command, confinement proc.Confinement) ([]byte, error) {
	child, err := d.start(ctx, cmd, confinement)
	if err != nil {
		return nil, err
	}
	out, err := child.Output(ctx)
	return out, cmp.Or(err, child.Close())
}

// CheckCommand says why a stdio server's command cannot be started, without starting it.
func CheckCommand(env *Env, spec *Spec) error {
	if env.Dial != nil || spec.Entry.InProcess != nil || spec.Entry.Kind() != config.Stdio {
		return nil
	}
	_, err := proc.Resolve(spec.Entry, os.Environ(), spec.Home)
	return err
}

// Fingerprint returns a text that changes with a stdio server's program, where that can be told.
func Fingerprint(spec *Spec) string {
	cmd, err := proc.Resolve(spec.Entry, os.Environ(), spec.Home)
	if err != nil || spec.Entry.Kind() != config.Stdio {
		return ""
	}
	return launcher.Fingerprint(cmd)
}

// command returns what to run, once it has passed the malware check, and its confinement if it has one.
func (d *dialer) command(ctx context.Context) (proc.Command, proc.Confinement, error) {
	env, spec := d.worker.Env, d.worker.Spec
	cmd, err := proc.Resolve(d.entry, os.Environ(), spec.Home)
	if err != nil {
		return cmd, nil, err
	}
	approve := func(plan *launcher.Plan) error {
		if pkg, ok := launcher.Parse(cmd); ok && !spec.Entry.SkipMalwareCheck {
			if err := env.Malware.Check(ctx, pkg, plan.Versions); err != nil {
				return err
			}
		}
		if plan.Warning != "" {
			d.worker.Warnings.Add(plan.Warning, plan.Advice)
		}
		return nil
	}
	if spec.Entry.Sandbox != nil {
		return sandbox.Prepare(ctx, cmd, sandbox.Options{
			Entry: spec.Entry, Home: spec.Home, State: spec.State, Client: env.HTTPClient, Approve: approve, Run: d.run, Warn: d.worker.Warnings.Add, Log: spec.Stderr,
		})
	}
	plan := launcher.AsWritten(cmd, env.HTTPClient)
	if !spec.Entry.Inherit { // npx gives a program variables that its shortcut does not.
		plan = launcher.NewPlan(ctx, cmd, env.HTTPClient)
	}
	return plan.Command, nil, approve(plan)
}

// A registeredChild is known to the reaper until its teardown has succeeded.
type registeredChild struct {
	*proc.Child
	unregister func()
}

func (c *registeredChild) Close() error {
	err := c.Child.Close()
	if err == nil {
		c.unregister()
	}
	return err
}
