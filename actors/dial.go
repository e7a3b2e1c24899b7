package actors

import (
	"context"
	"io"
	"os"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/process/launcher"
	"github.com/hermes-mcp/hermes-mcp/internal/process/proc"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A dialer opens a link's connection, and holds what must be closed with it.
type dialer struct {
	link   *link
	conn   *transports.Conn
	client *httpclient.Client
}

func (d *dialer) dial(ctx context.Context) (err error) {
	l := d.link
	h, t := l.server, l.server.tree
	opts := transports.Options{Server: l.config, Capabilities: t.advertised(l.config), Memory: l.memory, Handler: l}
	if l.config.Kind() == config.Stdio {
		d.conn, err = transports.Stdio(ctx, l.open, opts)
		return err
	}
	h.loginTried.Store(new(h.account.Stamp()))
	if d.client, err = httpclient.New(l.config, t.opts.HTTPClient); err != nil {
		return err
	}
	opts.Secrets = h.account.Secrets
	d.conn, err = transports.HTTP(ctx, l.config.URL, d.client.HTTP(h.account.Transport(d.client.Plain())), opts)
	return err
}

func (d *dialer) close() {
	if d.conn != nil {
		if err := d.conn.Close(); err != nil {
			d.link.Warn(err.Error(), "Look for a process or a request that is stuck, and make it end with the connection.")
		}
	}
	if d.client != nil {
		d.client.Close()
	}
}

// open starts the server's process under the reaper's cover.
func (l *link) open(ctx context.Context) (io.ReadWriteCloser, error) {
	h, t := l.server, l.server.tree
	if t.opts.Dial != nil {
		return t.opts.Dial(ctx, *l.config)
	}
	cmd, err := l.command(ctx)
	if err != nil {
		return nil, err
	}
	opts := proc.Options{Sweeper: &t.sweeper, Stderr: h.stderr, Warn: h.warn}
	opts.StdinGrace, opts.TermGrace = t.graces(l.config)
	marker := make(chan string, 1)
	t.send(l.reaper, spawning{marker: marker})
	select {
	case opts.Marker = <-marker:
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if l.config.KeepDetached {
		opts.Marker = ""
	}
	if t.fenced(l.config) {
		return nil, errNotOwner
	}
	child, err := proc.Start(cmd, opts)
	if err != nil {
		return nil, err
	}
	pid := child.PID()
	l.process.Store(int64(pid))
	t.send(l.reaper, cover{pid: pid})
	return &coveredChild{Child: child, uncover: sync.OnceFunc(func() { t.send(l.reaper, uncover{pid: pid}) })}, nil
}

// command returns what to run, once it has passed the malware check.
func (l *link) command(ctx context.Context) (proc.Command, error) {
	t := l.server.tree
	cmd, err := proc.Resolve(l.config, os.Environ(), l.server.home)
	if err != nil {
		return cmd, err
	}
	if pkg, ok := launcher.Parse(cmd); ok && !l.config.SkipMalwareCheck {
		if err := t.malware.Check(ctx, pkg); err != nil {
			return cmd, err
		}
	}
	return launcher.Shortcut(ctx, cmd, t.opts.HTTPClient), nil
}

// A coveredChild leaves the reaper's care once its teardown is over.
type coveredChild struct {
	*proc.Child
	uncover func()
}

func (c *coveredChild) Close() error {
	err := c.Child.Close()
	if err == nil {
		c.uncover()
	}
	return err
}
