package worker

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
	"github.com/hermes-mcp/hermes-mcp/transports"
)

// A listSet has the bit 1<<kind for each [transports.ListKind] in it.
type listSet = uint32

const (
	toolList      listSet = 1 << transports.Tools
	promptList    listSet = 1 << transports.Prompts
	resourceLists listSet = 1<<transports.Resources | 1<<transports.Templates // one notification covers both
	allLists              = toolList | promptList | resourceLists
)

// A Lister reads a worker's lists, and knows which of them are out of date.
type Lister struct {
	worker *Worker
	stale  atomic.Uint32
	// toolsTook is how long the last list of tools took, or zero.
	toolsTook atomic.Int64
	lists     [transports.Templates + 1]struct {
		expires  atomic.Pointer[time.Time] // nil without a TTL
		failures atomic.Int32              // in a row
	}
}

// Stale reports whether any list should be read again.
func (l *Lister) Stale() bool { return l.stale.Load() != 0 }

// markStale sends one message for any number of notifications.
func (l *Lister) markStale(which listSet) {
	if l.worker.Spec.Session == nil && l.stale.Or(which) == 0 {
		l.worker.Supervisor.Send(ListsChanged{l.worker.report()})
	}
}

// Recheck has the tools listed again.
func (l *Lister) Recheck() { l.markStale(toolList) }

// Expire marks the lists whose TTL is over. A TTL is no request to poll, so only a call
// or a keepalive looks.
func (l *Lister) Expire(now time.Time) {
	for kind := range l.lists {
		expires := &l.lists[kind].expires
		if at := expires.Load(); at != nil && !now.Before(*at) && expires.CompareAndSwap(at, nil) {
			l.markStale(1 << kind)
		}
	}
}

// Refresh returns a listing with its stale lists read again.
func (l *Lister) Refresh(ctx context.Context, conn *transports.Conn, old *catalog.Listing) (*catalog.Listing, error) {
	which := l.stale.Swap(0)
	fresh, err := l.read(ctx, conn, old.Raw(), which)
	if err != nil {
		l.stale.Or(which)
		return nil, err
	}
	if l.worker.Spec.Variant == "" { // What one client makes of its instance is not where the next starts.
		l.save(fresh)
	}
	return fresh, nil
}

// read reads some lists over those in raw. Only the tools are essential: a server whose
// other lists fail still serves them.
func (l *Lister) read(ctx context.Context, conn *transports.Conn, raw catalog.Raw, which listSet) (*catalog.Listing, error) {
	for _, list := range []struct {
		kind  transports.ListKind
		name  string
		items *[]json.RawMessage
	}{
		{transports.Tools, "tools", &raw.Tools},
		{transports.Prompts, "prompts", &raw.Prompts},
		{transports.Resources, "resources", &raw.Resources},
		{transports.Templates, "resource templates", &raw.Templates},
	} {
		if which&(1<<list.kind) == 0 {
			continue
		}
		what := "listing its " + list.name
		got, err := l.readOne(ctx, conn, list.kind)
		if err == nil || len(*list.items) == 0 { // Some pages are better than none.
			*list.items, raw.Private = got.Items, raw.Private || got.Private
		}
		switch f := failure.Of(err); {
		case err == nil:
			l.succeeded(list.kind, what, got.TTL)
			if got.TTL > 0 && (raw.TTL == 0 || got.TTL < raw.TTL) {
				raw.TTL = got.TTL
			}
		case list.kind == transports.Tools || ctx.Err() != nil || conn.Err() != nil || f.LockedOut():
			return nil, fmt.Errorf("%s: %w", what, err)
		default:
			l.failed(list.kind, what, f)
		}
	}
	return catalog.Parse(l.worker.Spec.Entry.Name, raw), nil
}

func (l *Lister) readOne(ctx context.Context, conn *transports.Conn, kind transports.ListKind) (transports.List, error) {
	entry := l.worker.Spec.Entry
	timeout := entry.Policy.ProbeTimeout // short, since the tools wait for it
	if kind == transports.Tools {
		timeout = lifecycle.ListTimeout(entry, time.Duration(l.toolsTook.Load()))
		began := time.Now()
		defer func() { l.toolsTook.Store(int64(max(time.Since(began), 1))) }()
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	return conn.List(ctx, kind)
}

func (l *Lister) succeeded(kind transports.ListKind, what string, ttl time.Duration) {
	var expires *time.Time
	if ttl > 0 {
		expires = new(time.Now().Add(ttl))
	}
	l.lists[kind].expires.Store(expires)
	l.lists[kind].failures.Store(0)
	l.worker.Warnings.Clear(what)
}

// failed reports a list that is not essential, and may have it read again.
func (l *Lister) failed(kind transports.ListKind, what string, f failure.Error) {
	w, timedOut := l.worker, errors.Is(f.Err, context.DeadlineExceeded)
	advice := "Answer that list, even if it is empty, or do not declare its capability."
	switch {
	case f.Narrow:
		advice = f.Next
	case timedOut:
		advice = "Answer that list, even if it is empty. If it is only slow, raise probe_timeout."
	}
	w.Warnings.Set(what, f.Error(), advice)
	if lifecycle.ListAgain(f, timedOut, int(l.lists[kind].failures.Add(1))) {
		w.Go(func() {
			if wait.Sleep(w.ctx, max(f.RetryAfter, w.Spec.Entry.Policy.RelistInterval)) {
				l.markStale(1 << kind)
			}
		})
	}
}

// save puts a listing in the cache, whose faults cost only the next start's speed.
func (l *Lister) save(listing *catalog.Listing) {
	spec := l.worker.Spec
	if err := spec.Cache.Save(spec.Entry.Name, spec.Digest+spec.Variant, listing, time.Now(), spec.Redactor()); err != nil {
		l.worker.Log.Debug().Msg(spec.Redact("its lists were not cached: " + err.Error()))
	}
}
