package actors

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// lists is a set of a server's lists, with a bit for each in the order of readLists.
type lists = uint32

const (
	listCount = 4

	toolLists     lists = 0b0001
	promptLists   lists = 0b0010
	resourceLists lists = 0b1100 // one notification covers the templates too
	allLists            = toolLists | promptLists | resourceLists
)

// A listState is what the last reads of one list on a link came to.
type listState struct {
	expires  atomic.Pointer[time.Time] // when its TTL is over
	failures atomic.Int32              // in a row
}

// relist is the state of reading a server's lists again.
type relist struct {
	pace lifecycle.Relister
	// at is when the next is due, or zero.
	at      time.Time
	running bool
}

type listsChanged struct {
	quiet
	link *link
}

// markStale sends one message for any number of notifications.
func (l *link) markStale(which lists) {
	if l.stale.Or(which) == 0 {
		l.server.send(listsChanged{link: l})
	}
}

// readLists reads some of a server's lists over those in raw. Only the tools are
// essential: a server whose other lists fail still serves them.
func (l *link) readLists(ctx context.Context, conn *transports.Conn, raw catalog.Raw, which lists) (*catalog.Listing, error) {
	for i, list := range [listCount]struct {
		kind  transports.ListKind
		name  string
		items *[]json.RawMessage
	}{
		{transports.Tools, "tools", &raw.Tools},
		{transports.Prompts, "prompts", &raw.Prompts},
		{transports.Resources, "resources", &raw.Resources},
		{transports.Templates, "resource templates", &raw.Templates},
	} {
		if which&(1<<i) == 0 {
			continue
		}
		got, err := l.readList(ctx, conn, list.kind)
		if err == nil {
			*list.items, raw.Private = got.Items, raw.Private || got.Private
			if got.TTL > 0 && (raw.TTL == 0 || got.TTL < raw.TTL) {
				raw.TTL = got.TTL
			}
			l.lists[i].failures.Store(0)
			l.lists[i].expires.Store(new(lifecycle.After(time.Now(), got.TTL)))
			continue
		}
		if f := failure.Of(err); list.kind == transports.Tools || ctx.Err() != nil || conn.Err() != nil || f.LockedOut() {
			return nil, fmt.Errorf("listing its %s: %w", list.name, err)
		}
		if len(*list.items) == 0 { // Some pages are better than none.
			*list.items, raw.Private = got.Items, raw.Private || got.Private
		}
		l.listFailed(i, list.name, err)
	}
	return catalog.Parse(l.server.name, raw), nil
}

func (l *link) readList(ctx context.Context, conn *transports.Conn, kind transports.ListKind) (transports.List, error) {
	patience := l.config.Policy.ProbeTimeout // short, since the tools wait for it
	if kind == transports.Tools {
		patience = lifecycle.ListPatience(l.config, time.Duration(l.listTook.Load()))
		began := time.Now()
		defer func() { l.listTook.Store(int64(max(time.Since(began), 1))) }()
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return conn.List(ctx, kind)
}

// listFailed reports a list that is not essential, and may have it read again.
func (l *link) listFailed(i int, name string, err error) {
	f, timedOut := failure.Of(err), errors.Is(err, context.DeadlineExceeded)
	advice := "Answer that list, even if it is empty, or do not declare its capability."
	switch {
	case f.Narrow:
		advice = f.Next
	case timedOut:
		advice = "Answer that list, even if it is empty. If it is only slow, raise probe_timeout."
	}
	l.Warn(fmt.Sprintf("listing its %s: %v", name, err), advice)
	if lifecycle.ListAgain(f, timedOut, int(l.lists[i].failures.Add(1))) {
		l.server.tree.tasks.run(func() {
			if wait.Sleep(l.life, max(f.RetryAfter, l.config.Policy.RelistInterval)) {
				l.markStale(1 << i)
			}
		})
	}
}

// save puts a listing in the cache, whose faults cost only the next start's speed.
func (l *link) save(listing *catalog.Listing) {
	h := l.server
	if err := h.cache.Save(h.name, h.identity, listing, time.Now(), h.redactor()); err != nil {
		h.log.Debug().Msg(h.redact("its lists were not cached: " + err.Error()))
	}
}

// setListing reports whether the listing is new. It keeps the old value if not,
// so that others can tell a change by the pointer.
func (s *server) setListing(listing *catalog.Listing) bool {
	if listing.Equal(s.listing) {
		return false
	}
	s.listing = listing
	for _, text := range listing.Warnings {
		s.warn(text, listing.Advice[text])
	}
	return true
}

func (s *server) listsChanged(l *link) {
	if l != s.link || l.conn == nil || l.stale.Load() == 0 || s.relist.running {
		return
	}
	s.relist.at = s.relist.pace.At(s.now)
	s.arm(s.relist.at)
}

// expireLists has the lists whose TTL is over read again. A TTL is no request to poll,
// so only a call or a keepalive looks.
func (l *link) expireLists(now time.Time) {
	for i := range l.lists {
		expires := &l.lists[i].expires
		if at := expires.Load(); at != nil && lifecycle.Due(now, *at) && expires.CompareAndSwap(at, nil) {
			l.markStale(1 << i)
		}
	}
}

// relistIfDue queues a list, which takes its turn like any other request.
func (s *server) relistIfDue() {
	if !lifecycle.Due(s.now, s.relist.at) {
		return
	}
	s.relist.at, s.relist.running = time.Time{}, true
	l, raw := s.link, s.listing.Raw()
	var fresh *catalog.Listing
	c := s.newChore(func(ctx context.Context, conn *transports.Conn) (err error) {
		which := l.stale.Swap(0)
		if fresh, err = l.readLists(ctx, conn, raw, which); err != nil {
			l.stale.Or(which)
			return err
		}
		l.save(fresh)
		return nil
	})
	c.then = func(err error) {
		if l != s.link {
			return
		}
		changed := err == nil && s.setListing(fresh)
		if changed {
			s.announce(messages.Relisted, s.machine.Condition())
			s.lend()
		}
		if explained, ok := errors.AsType[*messages.Error](err); ok && explained.Kind != messages.Busy {
			s.warn("keeping its old lists: "+explained.Cause, "Announce a change only when the list can be read.")
		}
		s.relist.running = false
		s.relist.pace.Done(s.now, changed, &s.config.Policy)
		s.listsChanged(l)
	}
	s.enqueue(c)
}

// newChore returns a request of the actor's own, which no caller waits for.
func (s *server) newChore(do func(context.Context, *transports.Conn) error) *call {
	return &call{ctx: s.life, began: s.now, to: s.handle, entry: s.config, work: lifecycle.Chore, harmless: true, chore: do}
}
