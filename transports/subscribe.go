package transports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// ackWait is how long connecting waits for the listen for list changes, so that
// none is missed between the first list and the listen.
const ackWait = time.Second

// subscriptions holds the listens of a modern Conn: one for the changes of its lists,
// and one for each resource.
type subscriptions struct {
	conn *Conn

	mu    sync.Mutex
	byURI map[string]*listen
}

// add listens for a resource's updates, and waits until the server has agreed.
func (s *subscriptions) add(ctx context.Context, uri string) error {
	if err := s.conn.Err(); err != nil {
		return requestFailure(err, true)
	}
	s.mu.Lock()
	l, known := s.byURI[uri]
	if !known {
		l = startListen(s.conn, fmt.Appendf(nil, `{"resourceSubscriptions":[%s]}`, jsonrpc.Quote(uri)), func() {
			s.conn.handler.Notify(nil, "notifications/resources/updated", uriParams(uri))
		})
		s.byURI[uri] = l
	}
	s.mu.Unlock()
	err := l.await(ctx)
	if err != nil && !known {
		s.remove(uri, l)
	}
	return err
}

// remove ends the listen for uri. If only is not nil, it leaves any other listen alone.
func (s *subscriptions) remove(uri string, only *listen) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.byURI[uri]; l != nil && (only == nil || l == only) {
		l.stop()
		delete(s.byURI, uri)
	}
}

func uriParams(uri string) json.RawMessage { return jsonrpc.Set(nil, "uri", jsonrpc.Quote(uri)) }

// listenForListChanges asks a modern server for what a legacy one sends unasked.
func (s *subscriptions) listenForListChanges(ctx context.Context) {
	c := s.conn
	var filter json.RawMessage
	for _, kind := range s.changingLists() {
		filter = jsonrpc.Set(filter, kind.capability()+"ListChanged", json.RawMessage("true"))
	}
	if !c.modern || filter == nil {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, ackWait)
	defer cancel()
	if err := startListen(c, filter, s.reportListsChanged).await(ctx); err != nil && c.Err() == nil {
		c.warnings.report(faultListen, "changes to the server's lists may go unnoticed", []byte(err.Error()))
	}
}

// changingLists returns the lists whose changes the server announces.
func (s *subscriptions) changingLists() []ListKind {
	return slices.DeleteFunc([]ListKind{Tools, Prompts, Resources}, func(kind ListKind) bool {
		return !s.conn.advertises(kind.capability(), "listChanged")
	})
}

// reportListsChanged follows a time in which the server's notifications were lost.
func (s *subscriptions) reportListsChanged() {
	for _, kind := range s.changingLists() {
		if relay := s.conn.relay; relay != nil {
			relay.session.ListChanged(kind.changed())
		} else {
			s.conn.handler.Notify(nil, kind.changed(), nil)
		}
	}
}

// A listen keeps one subscriptions/listen request open.
type listen struct {
	conn   *Conn
	filter json.RawMessage
	missed func() // reports what may have changed while the listen was closed
	ctx    context.Context
	stop   context.CancelFunc

	tried chan struct{} // closed when the first attempt has an outcome
	err   error         // that outcome
}

func startListen(c *Conn, filter json.RawMessage, missed func()) *listen {
	l := &listen{conn: c, filter: filter, missed: missed, tried: make(chan struct{})}
	l.ctx, l.stop = context.WithCancel(c.ctx)
	c.tasks.Go(l.run)
	return l
}

// await returns the outcome of the first attempt.
func (l *listen) await(ctx context.Context) error {
	select {
	case <-l.tried:
		return l.err
	case <-l.conn.ctx.Done():
		return requestFailure(l.conn.Err(), false)
	case <-ctx.Done():
		return noAnswer(ctx, methodListen)
	}
}

func (l *listen) run() {
	reopen := streamBackoff()
	for first := true; ; first = false {
		began, acknowledged := time.Now(), false
		err := l.once(first, func(granted json.RawMessage) {
			acknowledged = true
			if first {
				l.err = l.declined(granted)
				close(l.tried)
			} else {
				l.missed()
			}
		})
		if first && !acknowledged {
			l.err = err
			close(l.tried)
		}
		if code, _ := rpcCode(err); code == jsonrpc.CodeMethodNotFound || !wait.Sleep(l.ctx, reopen.Next(time.Since(began))) {
			return
		}
	}
}

// declined returns an error if an acknowledgement leaves out part of the filter.
// One that names no filter at all is taken to grant everything.
func (l *listen) declined(granted json.RawMessage) error {
	if !jsonrpc.IsObject(granted) {
		return nil
	}
	for key := range jsonrpc.Members(l.filter) {
		if value := jsonrpc.Get(granted, key); jsonrpc.IsNull(value) || isBlank(value) {
			// To a caller this is the server's refusal, and no fault of the connection.
			return &messages.RPCError{Code: jsonrpc.CodeInvalidParams, Message: "the server does not grant " + key}
		}
	}
	return nil
}

// once makes the request, and returns why it ended. Whoever awaits the first one
// decides how long to wait for its acknowledgement.
func (l *listen) once(first bool, acknowledged func(granted json.RawMessage)) error {
	ex := listener{make(waiter, 1), make(chan json.RawMessage, 1)}
	cl := l.conn.newCall(methodListen, jsonrpc.Set(nil, "notifications", l.filter), ex)
	cl.longLived = true
	l.conn.start(cl, nil)
	var timeout <-chan time.Time
	if !first {
		timeout = time.After(streamAnswerWait)
	}
	for acks := ex.acks; ; {
		select {
		case granted := <-acks:
			acknowledged(granted)
			acks, timeout = nil, nil
		case <-timeout:
			l.conn.abandon(cl)
			return errStreamUnanswered
		case out := <-ex.waiter:
			if len(acks) > 0 {
				acknowledged(<-acks)
			}
			if out.err == nil {
				return errors.New("the server ended the subscription")
			}
			return out.err
		case <-l.ctx.Done():
			l.conn.abandon(cl)
			return noAnswer(l.ctx, methodListen)
		}
	}
}

// A listener is the Exchange of a listen. Its progress is the acknowledgement.
type listener struct {
	waiter
	acks chan json.RawMessage // the filter that was granted
}

func (l listener) Progress(params json.RawMessage) {
	select {
	case l.acks <- jsonrpc.Get(params, "notifications"):
	default:
	}
}
