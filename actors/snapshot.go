package actors

import (
	"context"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A snapshot is what every profile offers at one moment. It is immutable, so
// callers resolve names in it without a message or a lock.
type snapshot struct {
	version int // of the roster that it shows
	pages   map[string]*page
	// changed is closed when there is a newer snapshot.
	changed chan struct{}
}

// A page is one profile's part of a snapshot.
type page struct {
	*profile
	rows  []*row // one for each entry
	index *catalog.Index
}

// A row is one entry, with what its server offers through that entry's filters.
type row struct {
	*entry
	offer *offer
	// pinned are the tools that trust withholds.
	pinned  []messages.Withheld
	section *catalog.Section
}

// row returns the row of a server, or nil. p may be nil.
func (p *page) row(server string) *row {
	if p == nil {
		return nil
	}
	i, ok := p.byName[server]
	if !ok {
		return nil
	}
	return p.rows[i]
}

// await returns once the current snapshot is one that ok accepts.
func (t *tree) await(ctx context.Context, ok func(*snapshot) bool) error {
	for {
		s := t.snapshot.Load()
		if ok(s) {
			return nil
		}
		select {
		case <-s.changed:
		case <-ctx.Done():
			return failure.Cancelled(ctx, "", true)
		case <-t.closing.Done():
			return failure.Closed("")
		}
	}
}
