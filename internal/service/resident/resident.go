// Package resident is what every running gateway does beside serving its own
// clients: it answers on the control socket, and reloads its config.
package resident

import (
	"cmp"
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"slices"
	"sync"
	"syscall"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/daemon"
	"github.com/hermes-mcp/hermes-mcp/internal/service/reload"
	"github.com/hermes-mcp/hermes-mcp/internal/service/remote"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// lastWords is how long the last answers get to reach clients.
const lastWords = time.Second

// Options describe a running gateway.
type Options struct {
	System  *actors.System
	Gateway *gateway.Gateway
	// Profiles are the configs that it was started with.
	Profiles []*config.Config
	Reload   reload.Options
	// Listener is nil for a gateway that could get no socket.
	Listener *control.Listener
	// Info needs its Version, Kind, URL and Demo.
	Info control.Info
	// Stop makes the gateway shut down, and returns at once.
	Stop func()
}

// A Resident works until it is closed.
type Resident struct {
	opts     Options
	reloader *reload.Reloader
	usage    daemon.Usage
	// leaving ends when the gateway begins to shut down.
	leaving context.Context
	leave   context.CancelFunc
	tasks   sync.WaitGroup
	// owed is read-locked while a client has yet to be sent something.
	owed    sync.RWMutex
	hangups chan os.Signal
}

// Start starts to answer, to watch the config and to reload it on SIGHUP.
func Start(opts Options) *Resident {
	opts.Info.Started, opts.Info.Files = time.Now(), opts.Reload.At.Named
	r := &Resident{opts: opts, hangups: make(chan os.Signal, 1)}
	r.leaving, r.leave = context.WithCancel(context.Background())
	signal.Notify(r.hangups, syscall.SIGHUP)
	if !opts.Info.Demo && opts.Reload.At.Root != "" {
		r.reloader = reload.New(opts.System, opts.Profiles, opts.Reload)
		r.tasks.Go(func() { r.reloader.Watch(r.leaving) })
		r.tasks.Go(r.reloadOnHangup)
	}
	if opts.Info.Kind == control.Background {
		r.tasks.Go(r.stopWhenIdle)
	}
	if opts.Listener != nil {
		opts.Listener.Serve(r.info, r.handle)
	}
	return r
}

// Withdraw takes no more clients. It comes before the gateway's shutdown.
func (r *Resident) Withdraw() {
	r.usage.Close()
	r.leave()
	if r.opts.Listener != nil {
		r.opts.Listener.Withdraw()
	}
}

// Close comes after the gateway's shutdown, and tells whoever waits for that.
func (r *Resident) Close() {
	r.Withdraw()
	r.tasks.Wait()
	signal.Stop(r.hangups)
	if r.opts.Listener == nil {
		return
	}
	paid := make(chan struct{})
	go func() {
		r.owed.Lock()
		defer r.owed.Unlock()
		close(paid)
	}()
	select {
	case <-paid:
	case <-time.After(lastWords):
	}
	r.opts.Listener.Close()
}

func (r *Resident) owe() (pay func()) {
	r.owed.RLock()
	return r.owed.RUnlock
}

func (r *Resident) reloadOnHangup() {
	for {
		select {
		case <-r.hangups:
			r.reloader.Reload(r.leaving)
		case <-r.leaving.Done():
			return
		}
	}
}

func (r *Resident) stopWhenIdle() {
	if r.usage.Idle(r.leaving, func() time.Duration { return r.opts.System.Config().Gateway.IdleExit }) {
		r.opts.Reload.Log.Info().Msg("stopping: no client has come for mcp.gateway.idle_exit")
		r.opts.Stop()
	}
}

func (r *Resident) info() control.Info {
	info := r.opts.Info
	if info.Profiles = r.opts.System.Profiles(); info.Demo {
		info.Profiles = []string{r.opts.Reload.At.Profile}
	}
	return info
}

func (r *Resident) handle(ctx context.Context, c *control.Conn, req control.Request) {
	view := r.opts.System.Profile(req.Profile)
	if r.opts.Info.Demo {
		view = r.opts.System.View
	}
	var reply control.Reply
	var err error
	switch req.Op {
	case control.Attach, control.Lend:
		// A client that gets no reply starts our successor.
		if r.usage.Enter() {
			defer r.usage.Leave()
			r.serve(ctx, c, view, req)
		}
		return
	case control.Stop:
		r.opts.Reload.Log.Info().Msg("stopping on request")
		_ = c.Reply(reply)
		r.opts.Stop()
		<-ctx.Done()
		return
	case control.Status:
		reply.Report = r.report()
	case control.Restart:
		err = view.Restart(ctx, req.Server)
	case control.Repin:
		err = view.PinTools(ctx, req.Server, nil)
	case control.Reload:
		if reply.Reloaded.Error = "it has no config to read again"; r.reloader != nil {
			reply.Reloaded = r.reloader.Reload(ctx)
		}
	default:
		err = &messages.Error{Kind: messages.Unsupported, Cause: "the gateway is too old to " + string(req.Op), RetrySafe: true, Next: "Run `hermes-mcp stop`."}
	}
	if err != nil && !errors.As(err, &reply.Error) {
		reply.Error = &messages.Error{Kind: messages.Unavailable, Cause: err.Error(), RetrySafe: true}
	}
	_ = c.Reply(reply) // it may have left
}

func (r *Resident) serve(ctx context.Context, c *control.Conn, view *actors.View, req control.Request) {
	if req.Op == control.Lend {
		if c.Reply(control.Reply{}) == nil {
			remote.Lend(ctx, c, view, req.Dir, r.owe)
		}
		return
	}
	refused := refusal(view.Config(), req)
	if refused != nil && r.reloader != nil {
		r.reloader.Refresh(ctx) // the entry may be a moment old
		refused = refusal(view.Config(), req)
	}
	defer r.owe()()
	policy := r.opts.System.Config().Policy
	limits := control.Limits{MaxMessageBytes: policy.MaxMessageBytes, DrainTimeout: policy.DrainTimeout}
	if c.Reply(control.Reply{Error: refused, Limits: limits}) != nil || refused != nil {
		return
	}
	log := r.opts.Reload.Log.With().Str("dir", req.Dir).Str("only", req.Server).Logger()
	log.Info().Msg("a client has joined")
	err := r.opts.Gateway.ServeStream(ctx, c, c, gateway.Scope{Profile: req.Profile, Server: req.Server, Dir: req.Dir, Search: req.Search})
	log.Info().Err(err).Msg("a client has left")
	if err == nil && r.leaving.Err() != nil {
		_, _ = io.WriteString(c, control.Farewell)
	}
}

// refusal says why a client cannot have what it asks for, or is nil.
func refusal(cfg *config.Config, req control.Request) *messages.Error {
	e := &messages.Error{Kind: messages.UnknownServer, Server: req.Server, RetrySafe: true}
	if cfg == nil {
		e.Cause = "the gateway does not serve the profile " + req.Profile
		return e
	}
	names := make([]string, len(cfg.Servers))
	for i := range cfg.Servers {
		names[i] = cfg.Servers[i].Name
	}
	switch i := slices.Index(names, req.Server); {
	case req.Server == "":
		return nil
	case i < 0:
		e.Cause, e.Next = "it is not configured", "Run `hermes-mcp list` to see those that are."
		if near := suggest.Nearest(req.Server, names); len(near) > 0 {
			e.Next = "Did you mean " + near[0] + "?"
		}
	case cfg.Servers[i].Disabled:
		e.Kind, e.Cause, e.Next = messages.InvalidConfig, "it is disabled", "Set enabled: true in "+cfg.Servers[i].Source+"."
	case !cfg.Servers[i].OfferedIn(req.Dir):
		e.Cause, e.Next = "it is not offered in "+cmp.Or(req.Dir, "an unknown directory"), "Add that directory to its projects."
	default:
		return nil
	}
	return e
}

func (r *Resident) report() control.Report {
	report := control.Report{Clients: r.usage.Clients(), Servers: []control.ServerStatus{}, Nodes: r.opts.System.Nodes()}
	if r.reloader != nil {
		report.ConfigError = r.reloader.Problem()
	}
	if r.opts.Info.Kind == control.Background {
		report.Log = control.At(r.opts.Reload.At).Log()
	}
	var pids []int
	for _, profile := range r.opts.System.Profiles() {
		for _, status := range r.opts.System.Profile(profile).Status() {
			report.Servers, pids = append(report.Servers, control.ServerStatus{Profile: profile, Status: status}), append(pids, status.PID)
		}
	}
	memory := proc.Memory(pids)
	for i := range report.Servers {
		// Another node's PID means nothing here.
		if s := &report.Servers[i]; s.Owner == "" || s.Owner == s.Node {
			s.Memory = memory[s.PID]
		}
	}
	return report
}
