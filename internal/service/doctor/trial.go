package doctor

import (
	"context"
	"os"
	"slices"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A trial is a session whose servers run as the user's gateway runs them. Starting one may
// change the environment and the directory of this process.
type trial struct {
	*oneshot.Session
	// losses are, by server, what works in this shell and would not in the background gateway.
	losses       map[string][]Finding
	asBackground bool
}

// startTrial takes a nil background for a target that no background gateway could run.
func startTrial(ctx context.Context, b *background, t *oneshot.Target, opts oneshot.Options) (tr *trial, err error) {
	tr = &trial{}
	dir, _ := os.Getwd() // A directory that has been deleted is in no project.
	if b != nil {
		tr.losses = b.losses(t)
		tr.asBackground = b.isTheOneToTry(tr.losses)
	}
	if tr.asBackground {
		opts.Source = b.endpoint.Options() // The flags may be relative to dir.
		if err := b.enter(t); err != nil {
			return nil, err
		}
	}
	tr.Session, err = oneshot.Diagnose(ctx, t, dir, opts)
	return tr, err
}

// explain adds to the next step for a server that has failed, since it may work when run by hand.
func (tr *trial) explain(server *config.Server, next string) string {
	if !tr.asBackground || server.Kind() != config.Stdio || server.Err != nil {
		return next
	}
	return next + " It was started as in the background gateway, which has none of this shell's variables."
}

// Test connects to a target's servers as the user's gateway does, and reports on each. It may
// change the environment and the directory of this process.
func Test(ctx context.Context, t *oneshot.Target, strict bool, opts oneshot.Options, report func(oneshot.Check)) error {
	var b *background
	if endpoint, err := control.Locate(opts.Source...); err == nil && !t.IsAdHoc() { // With no home there is no gateway.
		b, err = newBackground(endpoint, t.Config, func() []editorEntry { return readEditors(endpoint.Location, nil) })
		if err != nil {
			return err
		}
	}
	opts.Inspect.LeaderFirst = strict
	tr, err := startTrial(ctx, b, t, opts)
	if err != nil {
		return err
	}
	defer tr.End()
	run := tr.CheckEach
	if strict {
		run = tr.CheckStrictly
	}
	return run(ctx, func(c oneshot.Check) {
		server := t.Servers[slices.IndexFunc(t.Servers, func(s *config.Server) bool { return s.Name == c.Name })]
		if c.Error != nil && tr.Failure(server) != nil && c.Error.Kind == messages.Unavailable && c.Gateway == "" {
			c.Error.Next = tr.explain(server, c.Error.Next)
		}
		report(c)
		for _, loss := range tr.losses[c.Name] {
			opts.Warnf("server %q: %s. %s", c.Name, loss.Text, loss.Mend)
		}
	})
}
