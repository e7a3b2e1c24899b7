package serve

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/page"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// keepSocket makes the control socket again when it is deleted. If another background
// gateway has started meanwhile, it stops this one, which nobody new can reach.
func (s *service) keepSocket() {
	for warned := false; wait.Sleep(s.ctx, socketCheckInterval); {
		restored, err := s.listener.Restore()
		switch {
		case restored:
			s.log.Warn().Msg("the control socket was deleted, and has been made again")
		case errors.Is(err, control.ErrReplaced):
			s.log.Warn().Err(err).Msg("stopping")
			s.cancel(err)
		case err != nil && !warned:
			s.log.Warn().Err(err).Msg("the control socket was deleted, and cannot be made again yet")
		}
		warned = err != nil
	}
}

func (s *service) logPanic(p *task.PanicError) {
	s.log.Error().Err(p).Bytes("stack", p.Stack).Msg("recovered from a panic on the control socket")
}

func (s *service) greeting() control.Info {
	info := s.info
	info.Profiles = s.sys.Profiles()
	if info.Demo {
		info.Profiles = []string{s.reload.At.Profile}
	}
	if info.Kind == control.Run {
		info.Profiles = []string{} // So no version of a verb takes it for a gateway of its config.
	}
	return info
}

// handle answers one request on the control socket.
func (s *service) handle(ctx context.Context, c *control.Conn, req control.Request) {
	view := s.sys.Profile(req.Profile)
	if s.opts.Demo || s.info.Kind == control.Run {
		view = s.sys.View
	}
	var reply control.Reply
	var err error
	switch req.Op {
	case control.Attach, control.Backend:
		if !s.clients.add() {
			return // We are stopping. A client that gets no reply starts another gateway.
		}
		defer s.clients.remove()
		if req.Op == control.Attach {
			s.attach(ctx, c, view, req)
		} else {
			s.serveOneShot(c, view, req.Dir)
		}
		return
	case control.Stop:
		s.log.Info().Msg("stopping on request")
		reply.Limits.StopTimeout = s.stopTimeout()
		_ = c.Reply(reply)
		s.cancel(nil)
		<-ctx.Done()
		return
	case control.Status:
		reply.Report = s.report()
	case control.Page:
		reply.Answer, err = page.LocalOf(s.gateway).Answer(ctx, req.Query)
	case control.Restart:
		err = view.Restart(ctx, req.Server)
	case control.Repin:
		err = view.PinTools(ctx, req.Server, nil)
	case control.Reload:
		reply.Reloaded.Error = "it has no config to read again"
		if s.reloader != nil {
			reply.Reloaded = s.reloader.Reload(ctx)
		}
	default:
		cause := fmt.Sprintf("the gateway is another version, %s, which has no operation %q", s.info.Version, req.Op)
		err = failure.NotSent(messages.Unsupported, "", cause, "Run `hermes-mcp stop`.")
	}
	if err != nil && !errors.As(err, &reply.Error) {
		reply.Error = &messages.Error{Kind: messages.Unavailable, Cause: err.Error(), RetrySafe: true}
	}
	_ = c.Reply(reply) // The client may have left.
}

// attach serves MCP to a `hermes-mcp connect`.
func (s *service) attach(ctx context.Context, c *control.Conn, view *actors.View, req control.Request) {
	refusal := checkAttach(view.Config(), req)
	if refusal != nil && s.reloader != nil {
		s.reloader.Refresh(ctx) // The entry may have been saved a moment ago.
		refusal = checkAttach(view.Config(), req)
	}
	s.replies.Add()
	defer s.replies.Done()
	policy := s.sys.Config().Policy
	limits := control.Limits{MaxMessageBytes: policy.MaxMessageBytes, DrainTimeout: policy.DrainTimeout}
	if c.Reply(control.Reply{Error: refusal, Limits: limits}) != nil || refusal != nil {
		return
	}
	log := s.log.With().Str("dir", req.Dir).Str("only", req.Server).Logger()
	log.Info().Msg("a client has joined")
	err := s.gateway.ServeStream(ctx, c, c, gateway.Scope{Profile: req.Profile, Server: req.Server, Dir: req.Dir, Search: req.Search})
	log.Info().Err(err).Msg("a client has left")
	// The clients of a gateway that was replaced should join the other one at once.
	if cause := context.Cause(s.ctx); err == nil && cause != nil && !errors.Is(cause, control.ErrReplaced) {
		_, _ = io.WriteString(c, control.StoppedNotification)
	}
}

// checkAttach says why a client cannot have what it asks for, or returns nil.
func checkAttach(cfg *config.Config, req control.Request) *messages.Error {
	if cfg == nil {
		return &messages.Error{Kind: messages.UnknownServer, Server: req.Server, RetrySafe: true, Cause: "the gateway does not serve the profile " + req.Profile}
	}
	if req.Server == "" {
		return nil
	}
	t, err := oneshot.Select(cfg, []string{req.Server})
	if err == nil {
		err = t.KeepOfferedIn(req.Dir, true)
	}
	refusal, _ := errors.AsType[*messages.Error](err)
	return refusal
}

func (s *service) report() control.Report {
	report := control.Report{Clients: s.clients.count(), Servers: []control.ServerStatus{}, Nodes: s.sys.Nodes()}
	if s.reloader != nil {
		report.ConfigError = s.reloader.Problem()
	}
	if s.info.Kind == control.Background {
		report.Log = control.At(s.reload.At).Log()
	}
	var pids []int
	for _, profile := range s.sys.Profiles() {
		rows := s.sys.Profile(profile).Status()
		if s.info.Kind == control.Run {
			rows = ownRow(rows)
		}
		for _, status := range rows {
			report.Servers, pids = append(report.Servers, control.ServerStatus{Profile: profile, Status: status}), append(pids, status.PID)
		}
	}
	memory := proc.Memory(pids)
	for i := range report.Servers {
		// Another node's PID means nothing here.
		if server := &report.Servers[i]; server.Owner == "" || server.Owner == server.Node {
			server.Memory = memory[server.PID]
		}
	}
	return report
}
