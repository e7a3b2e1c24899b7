package oneshot

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/remote"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A supervisor runs a session's servers: a System of its own, or a running gateway.
type supervisor interface {
	Catalog() *messages.Catalog
	Changed() <-chan struct{}
	Status() []messages.Status
	Do(context.Context, messages.Request) (messages.Result, error)
	Close() error
}

// open returns a session on the servers of a running gateway, if one runs the
// target's entries as we read them. Otherwise it starts them.
func open(ctx context.Context, t *Target, opts Options) (*Session, error) {
	endpoint, err := control.Locate(opts.Source...)
	if err != nil || t.adHoc || len(t.Servers) == 0 { // With no home there is no gateway.
		return Start(ctx, t, opts)
	}
	gateways := endpoint.Find(ctx, endpoint.RunsConfig)
	if gateways.Unresponsive != nil {
		opts.Warnf("%v", gateways.Unresponsive)
	}
	for i, conn := range gateways.Conns {
		if servers := useGateway(ctx, conn, endpoint.Profile, t, opts); servers != nil {
			gateways.Conns = slices.Delete(gateways.Conns, i, i+1)
			gateways.Close()
			return &Session{Target: t, supervisor: servers, opts: opts}, nil
		}
	}
	gateways.Close()
	return Start(ctx, t, opts)
}

// useGateway returns the target's servers in a gateway, or nil if they cannot be used.
func useGateway(ctx context.Context, conn *control.Conn, profile string, t *Target, opts Options) *remote.Servers {
	dir, _ := os.Getwd() // A directory that has been deleted is in no project.
	var servers *remote.Servers
	_, err := conn.Do(ctx, control.Request{Op: control.Lend, Profile: profile, Dir: dir})
	if err == nil {
		servers, err = remote.Borrow(ctx, conn, t.Config, t.Servers, dir)
	}
	if err != nil {
		if _, old := errors.AsType[*control.VersionError](err); old || opts.Verbose {
			opts.Warnf("the %s is not used: %v", conn.Info.Describe(), err)
		}
		return nil
	}
	// If the gateway has none of them running, starting our own duplicates no process.
	if !slices.ContainsFunc(servers.Status(), func(s messages.Status) bool { return s.State != messages.Parked }) {
		return nil
	}
	servers.Timeout = t.timeout
	if opts.Elicit != nil {
		servers.Ask = questions.Typed(opts.Elicit, nil)
	}
	return servers
}
