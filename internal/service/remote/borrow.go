package remote

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/questions"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// ErrDiffers says that the gateway does not run the entries as the command reads
// them: it has yet to reload, or sees other variables.
var ErrDiffers = errors.New("its entries differ from ours")

// Servers are those that a gateway lent, as a System of the command's own would
// show them once they had started. They take one request at a time.
type Servers struct {
	// Timeout, if positive, bounds a request. Ask, if not nil, answers questions.
	Timeout time.Duration
	Ask     questions.Answerer

	conn    io.Closer
	wire    *wire
	catalog *messages.Catalog
	status  []messages.Status
}

// Borrow asks for some of a config's servers, for a command that works in dir. It
// owns conn.
func Borrow(ctx context.Context, conn io.ReadWriteCloser, cfg *config.Config, servers []*config.Server, dir string) (*Servers, error) {
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	w := want{Servers: map[string]string{}}
	for _, server := range servers {
		resolved := cfg.Resolve(*server)
		w.Servers[server.Name], w.Wait = fingerprint(&resolved, dir), max(w.Wait, resolved.Policy.ConnectTimeout)
	}
	s := &Servers{conn: conn, wire: newWire(conn)}
	var l loan
	err := s.wire.send(w)
	if err == nil {
		err = s.wire.Decode(&l)
	}
	if err == nil && len(l.Servers) != len(servers) {
		err = ErrDiffers
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	s.rename(cfg, l)
	return s, nil
}

// rename builds the catalog again, since a gateway's names are shorter than a host's.
func (s *Servers) rename(cfg *config.Config, l loan) {
	names, filters := make([]string, len(cfg.Servers)), map[string]config.Tools{}
	for i, server := range cfg.Servers {
		names[i], filters[server.Name] = server.Name, server.Tools
	}
	prefixes := catalog.Prefixes(catalog.Host, names, nil)
	var parts []catalog.Part
	for _, server := range l.Servers {
		status, name := server.Status, server.Status.Server
		var listing *catalog.Listing
		if server.Listed {
			listing = catalog.Parse(name, server.Lists)
			listing.Withheld = status.Withheld
		} else {
			// A command does not sit through backoff: to it, the server is down.
			status.State, status.Error = messages.Parked, cmp.Or(status.Error, "it is still starting")
		}
		s.status = append(s.status, status)
		parts = append(parts, catalog.Part{Section: catalog.NewSection(catalog.Host, name, prefixes[name], filters[name], listing, nil)})
	}
	s.catalog = catalog.Merge(parts).Catalog()
}

// Catalog returns what the servers offered when they were lent.
func (s *Servers) Catalog() *messages.Catalog { return s.catalog }

// Changed returns a channel that is never closed.
func (s *Servers) Changed() <-chan struct{} { return nil }

// Status describes the servers as they were when they were lent.
func (s *Servers) Status() []messages.Status { return s.status }

// Close gives the servers back. They keep running.
func (s *Servers) Close() error {
	_ = s.conn.Close() // a cancelled request has closed it already
	return nil
}

// Do has the gateway carry out a request. Any error is a [*messages.Error].
func (s *Servers) Do(ctx context.Context, req messages.Request) (messages.Result, error) {
	var answering sync.WaitGroup
	defer answering.Wait()
	running, end := context.WithCancelCause(ctx)
	defer end(nil)
	defer context.AfterFunc(running, func() { _ = s.conn.Close() })()
	limit := time.AfterFunc(1<<62, func() { end(context.DeadlineExceeded) })
	defer limit.Stop()
	wind := func() {
		if s.Timeout > 0 {
			limit.Reset(s.Timeout)
		}
	}
	wind()

	err := s.wire.send(order{Request: &request{
		Method: req.Method, Server: req.Server, Name: req.Name, Arguments: req.Arguments,
		CanApprove: req.Caller.Approve != nil, CanBeAsked: s.Ask != nil,
	}})
	for err == nil {
		var r report
		switch err = s.wire.Decode(&r); {
		case err != nil:
		case r.Result != nil:
			return *r.Result, nil
		case r.Error != nil:
			return messages.Result{}, r.Error
		case r.Progress == nil:
			limit.Stop() // A person's time does not count.
			answering.Go(func() {
				answer := s.answer(running, &req.Caller, r)
				wind()
				_ = s.wire.send(answer) // the reader finds out if it has gone
			})
		case req.Caller.Progress != nil:
			req.Caller.Progress(*r.Progress)
		}
	}

	e := &messages.Error{Kind: messages.OutcomeUnknown, Server: req.Server, Name: req.Name, Cause: "the gateway ended before it answered"}
	if ctx.Err() != nil {
		e.Kind, e.Cause, e.Err = messages.Cancelled, ctx.Err().Error(), ctx.Err()
	} else if running.Err() != nil {
		e.Kind, e.Cause = messages.Timeout, fmt.Sprintf("no answer came within %v", s.Timeout)
	}
	return messages.Result{}, e
}

func (s *Servers) answer(ctx context.Context, caller *messages.Caller, r report) order {
	o := order{Question: r.Question}
	switch {
	case r.Approve != nil && caller.Approve != nil:
		approved, err := caller.Approve(ctx, *r.Approve)
		o.Approved = approved && err == nil
	case r.Ask != nil && s.Ask != nil:
		var err error
		if o.Answer, err = s.Ask(ctx, *r.Ask); err != nil && !errors.As(err, &o.Refusal) {
			o.Refusal = &messages.RPCError{Code: jsonrpc.CodeInternalError, Message: err.Error()}
		}
	}
	return o
}
