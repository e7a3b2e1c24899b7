// Package serve runs a gateway as a process: on stdio, on HTTP or in the background.
// It starts the servers, answers on the control socket and reloads the config.
package serve

import (
	"context"
	"errors"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"sync"
	"syscall"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/cluster"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/page"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/gctune"
	"github.com/hermes-mcp/hermes-mcp/internal/service/reload"
	"github.com/hermes-mcp/hermes-mcp/internal/service/telemetry"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

const (
	// flushTimeout is how long the last replies get to reach their clients at shutdown.
	flushTimeout = time.Second
	// socketCheckInterval is how often a gateway looks whether its socket is still there.
	socketCheckInterval = time.Second
)

// Options are what a gateway needs, on stdio or on HTTP.
type Options struct {
	// Config is the first profile. It was read from Source, unless Demo says that
	// it holds the sample servers.
	Config  *config.Config
	Source  []config.Option
	Demo    bool
	Gateway gateway.Options
}

// A service is a System and its gateway, with their control socket and reloader.
type service struct {
	// These are set before start. node and listener may be nil.
	opts     Options
	info     control.Info
	profiles []*config.Config
	reload   reload.Options
	node     *cluster.Node
	listener *control.Listener
	tracing  telemetry.Mode

	// ctx ends when the service should stop.
	ctx      context.Context
	cancel   context.CancelCauseFunc
	log      zerolog.Logger
	sys      *actors.System
	gateway  *gateway.Gateway
	reloader *reload.Reloader // nil if there are no files to read again
	ballast  gctune.Ballast
	// flushSpans is set with sys.
	flushSpans func()
	hangups    chan os.Signal
	tasks      sync.WaitGroup
	clients    clientCount
	// replies counts what has yet to be written to clients of the control socket.
	replies task.Group
}

func newService(kind control.Kind, opts Options) *service {
	return &service{
		opts: opts, profiles: []*config.Config{opts.Config}, log: opts.Gateway.Logger,
		info: control.Info{Kind: kind, Version: opts.Gateway.Version, Demo: opts.Demo},
	}
}

// Stdio serves one client, which works in dir, until it leaves or ctx ends.
func Stdio(ctx context.Context, opts Options, in io.Reader, out io.Writer, dir string) error {
	s := newService(control.Stdio, opts)
	if err := s.start(ctx); err != nil {
		return err
	}
	stop := sync.OnceFunc(s.stop)
	defer stop()
	defer context.AfterFunc(s.ctx, stop)()
	// The gateway's shutdown ends the stream, once its calls have their answers.
	return s.gateway.ServeStream(context.WithoutCancel(ctx), in, out, gateway.Scope{Dir: dir})
}

// start starts everything. If it succeeds, the caller must call stop.
func (s *service) start(ctx context.Context) error {
	if err := s.startServers(ctx); err != nil {
		return err
	}
	s.ctx, s.cancel = context.WithCancelCause(ctx)
	s.gateway = gateway.New(s.sys, s.opts.Gateway)

	endpoint, err := control.Locate(s.opts.Source...)
	if err == nil && s.listener == nil {
		s.listener, err = endpoint.Listen(ctx, s.info.Kind)
	}
	if err != nil && s.info.Kind != control.Run {
		s.log.Warn().Err(err).Msg("there is no control socket, so `hermes-mcp status` will not find this gateway")
	}
	s.info.Started, s.info.Files = time.Now(), endpoint.Named
	s.reload.At, s.reload.Log = endpoint.Location, s.log
	s.hangups = make(chan os.Signal, 1)
	if s.info.Kind != control.Run {
		signal.Notify(s.hangups, syscall.SIGHUP) // Uncaught, it would end the process.
	}
	if !s.opts.Demo && s.info.Kind != control.Run && endpoint.Root != "" {
		s.reloader = reload.New(s.sys, s.profiles, s.reload)
		s.tasks.Go(func() { s.reloader.Watch(s.ctx) })
		s.tasks.Go(s.reloadOnHangup)
	}
	s.describeToPage(page.LocalOf(s.gateway))
	if s.listener != nil {
		s.listener.Serve(control.Service{Info: s.greeting, Handle: s.handle, Panicked: s.logPanic})
		s.tasks.Go(s.keepSocket)
	}
	return nil
}

func (s *service) startServers(ctx context.Context) (err error) {
	s.ballast = gctune.NewBallast()
	opts := actors.Options{Logger: s.log, Gateway: true, History: via(s.info.Kind)}
	if at, err := config.Locate(s.opts.Source...); err == nil && s.opts.Demo {
		opts.StateDir = filepath.Join(at.Home, "hermes-mcp") // The samples have no home, and their calls belong in the history.
	}
	opts.TracerProvider, s.flushSpans = telemetry.Start(ctx, s.tracing, s.log)
	if s.node != nil {
		opts = s.node.Options(opts)
	} else if s.info.Kind == control.Background {
		opts.Cluster = onDemand{}
	}
	if s.sys, err = actors.Start(ctx, s.profiles[0], opts); err != nil {
		return err
	}
	for _, cfg := range s.profiles[1:] {
		if err := s.sys.Apply(ctx, cfg); err != nil {
			return errors.Join(err, s.sys.Close())
		}
	}
	if s.node != nil {
		s.node.Join(s.sys)
	}
	go func() {
		if s.sys.WaitReady(ctx) == nil {
			gctune.Soon()
		}
	}()
	return nil
}

// describeToPage adds what the gateway does not know of its own process.
func (s *service) describeToPage(source *page.Local) {
	source.Alone = s.info.Kind == control.Run
	if s.reloader != nil {
		source.ConfigProblem = s.reloader.Problem
	}
	overHTTP, onStdio := source.Sessions, 0
	if s.info.Kind == control.Run || s.info.Kind == control.Stdio {
		onStdio = 1
	}
	source.Sessions = func() int { return overHTTP() + s.clients.count() + onStdio }
}

// via returns the verb by which clients reach a kind of gateway, which names it in the history.
func via(kind control.Kind) string {
	switch kind {
	case control.Run:
		return "run"
	case control.Background:
		return "connect"
	default:
		return "serve"
	}
}

func (s *service) reloadOnHangup() {
	for {
		select {
		case <-s.hangups:
			s.reloader.Reload(s.ctx)
		case <-s.ctx.Done():
			return
		}
	}
}

// stopTimeout is longer than stop can take, unless it hangs.
func (s *service) stopTimeout() time.Duration {
	var longest time.Duration
	for _, profile := range s.sys.Profiles() {
		cfg := s.sys.Profile(profile).Config()
		if cfg == nil {
			continue // A reload has just dropped it.
		}
		for _, entry := range cfg.Servers {
			p := cfg.Resolve(entry).Policy
			longest = max(longest, max(p.DrainTimeout, 0)+max(p.StdinGrace, 0)+max(p.TermGrace, 0))
		}
	}
	if s.node != nil {
		longest *= 2 // Its servers are handed over first, and the rest stopped after.
	}
	return max(longest, s.opts.Config.Policy.DrainTimeout) + control.HangAfter
}

// stop refuses new clients, lets running calls finish within drain_timeout, and stops every server.
func (s *service) stop() {
	s.clients.close()
	s.cancel(nil)
	if s.listener != nil {
		s.listener.StopAccepting()
		// Closing it tells `hermes-mcp stop` that we are done, so that comes last.
		defer s.listener.Close()
	}

	// The gateway and the System drain together, so that no call waits for a server to connect.
	var draining sync.WaitGroup
	drain := func(shutdown func(context.Context) error) {
		draining.Go(func() {
			if err := shutdown(context.Background()); err != nil {
				s.log.Warn().Err(err).Msg("stopping")
			}
		})
	}
	drain(s.gateway.Shutdown)
	if s.node != nil {
		// Queued calls follow their servers to other nodes, for which they need the System.
		s.node.Leave()
		draining.Wait()
	}
	drain(s.sys.Shutdown)
	draining.Wait()

	s.tasks.Wait()
	signal.Stop(s.hangups)
	flushing, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	s.replies.Wait(flushing)
	s.flushSpans()
}
