package transports

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// ackWait is how long connecting waits for the listen for list changes, so that
// none is missed between the first list and the listen.
const ackWait = time.Second

// Subscribe asks for a resource's updates, which go to [Handler.Notify]. It returns
// once the server has agreed. One Unsubscribe undoes any number of these calls, and
// so does the end of the Conn.
func (c *Conn) Subscribe(ctx context.Context, uri string) error {
	if !c.modern {
		_, err := c.roundTrip(ctx, methodSubscribe, uriParams(uri))
		return err
	}
	if err := c.Err(); err != nil {
		return classed(err, true)
	}
	c.mu.Lock()
	l, known := c.listens[uri]
	if !known {
		l = c.newListen(fmt.Appendf(nil, `{"resourceSubscriptions":[%s]}`, jsonrpc.Quote(uri)))
		l.missed = func() { c.handler.Notify(nil, "notifications/resources/updated", uriParams(uri)) }
		if c.listens == nil {
			c.listens = make(map[string]*listen)
		}
		c.listens[uri] = l
	}
	c.mu.Unlock()
	if !known {
		c.tasks.Go(l.run)
	}
	err := l.await(ctx)
	if err != nil && !known {
		c.unlisten(uri, l)
	}
	return err
}

// Unsubscribe ends a subscription.
func (c *Conn) Unsubscribe(ctx context.Context, uri string) error {
	if !c.modern {
		_, err := c.roundTrip(ctx, methodUnsubscribe, uriParams(uri))
		return err
	}
	c.unlisten(uri, nil)
	return nil
}

func uriParams(uri string) json.RawMessage { return jsonrpc.Set(nil, "uri", jsonrpc.Quote(uri)) }

// unlisten ends the listen for uri, if it is only or only is nil.
func (c *Conn) unlisten(uri string, only *listen) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if l := c.listens[uri]; l != nil && (only == nil || l == only) {
		l.stop()
		delete(c.listens, uri)
	}
}

// listenForChanges opens whatever carries the server's unasked notifications.
func (c *Conn) listenForChanges(ctx context.Context, handshake time.Duration) {
	if !c.modern {
		if l, ok := c.link.(*httpLink); ok && l.endpoint == nil {
			l.opening, l.opened = context.WithTimeout(c.ctx, maxOpeningWait)
			c.tasks.Go(func() {
				l.standBy(openingWait + 3*handshake)
				close(l.deaf)
			})
		}
		return
	}
	var filter json.RawMessage
	for _, kind := range c.changing() {
		filter = jsonrpc.Set(filter, kind.capability()+"ListChanged", json.RawMessage("true"))
	}
	if filter == nil {
		return
	}
	l := c.newListen(filter)
	l.missed = c.missedChanges
	c.tasks.Go(l.run)
	ctx, cancel := context.WithTimeout(ctx, ackWait)
	defer cancel()
	if err := l.await(ctx); err != nil && c.Err() == nil {
		c.warn(faultListen, "changes to the server's lists may go unnoticed", []byte(err.Error()))
	}
}

// changing returns the lists whose changes the server announces.
func (c *Conn) changing() []ListKind {
	return slices.DeleteFunc([]ListKind{Tools, Prompts, Resources}, func(kind ListKind) bool {
		return !c.can(kind.capability(), "listChanged")
	})
}

// missedChanges reports the lists that may have changed while nothing listened.
func (c *Conn) missedChanges() {
	for _, kind := range c.changing() {
		c.handler.Notify(nil, kind.changed(), nil)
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

func (c *Conn) newListen(filter json.RawMessage) *listen {
	l := &listen{conn: c, filter: filter, tried: make(chan struct{})}
	l.ctx, l.stop = context.WithCancel(c.ctx)
	return l
}

func (l *listen) await(ctx context.Context) error {
	select {
	case <-l.tried:
		return l.err
	case <-l.conn.ctx.Done():
		return classed(l.conn.Err(), false)
	case <-ctx.Done():
		return noAnswer(ctx, methodListen)
	}
}

func (l *listen) run() {
	reopen := streamBackoff()
	for first := true; ; first = false {
		began, acknowledged := time.Now(), false
		err := l.once(first, func(granted json.RawMessage) {
			if acknowledged = true; first {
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
	cl.standing = true
	l.conn.start(cl, nil)
	var swallowed <-chan time.Time
	if !first {
		swallowed = time.After(swallowedAfter)
	}
	for acks := ex.acks; ; {
		select {
		case granted := <-acks:
			acknowledged(granted)
			acks, swallowed = nil, nil
		case <-swallowed:
			l.conn.abandon(cl)
			return errSwallowed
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
