package control

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
)

// Gateways are the result of a search among the running gateways.
type Gateways struct {
	// Conns has a connection to each that matched, and Others names the rest.
	Conns  []*Conn
	Others []string
	// Runs counts the Others that are of the kind [Run].
	Runs int
	// failures are about the gateways that have a socket and do not answer.
	failures []error
	key      string // of the endpoint
}

// Find connects to the gateways under the endpoint's Root that match: the background
// ones first, and then the oldest. The caller must Close them.
func (e Endpoint) Find(ctx context.Context, match func(Info) bool) *Gateways {
	g := &Gateways{key: e.key}
	paths, err := e.sockets()
	if err == nil {
		err = makePrivate(e.dir)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return &Gateways{failures: []error{err}}
	}
	conns, errs := make([]*Conn, len(paths)), make([]error, len(paths))
	var dialling sync.WaitGroup
	for i, path := range paths {
		dialling.Go(func() {
			errs[i] = task.Try(func() (err error) {
				conns[i], err = dial(ctx, path)
				return err
			})
		})
	}
	dialling.Wait()
	for i, path := range paths {
		switch c, err := conns[i], errs[i]; {
		case errors.Is(err, ErrNone):
			removeIfStale(path)
		case err != nil:
			g.failures = append(g.failures, err)
		case match(c.Info):
			g.Conns = append(g.Conns, c)
		default:
			g.Others = append(g.Others, c.Info.Describe())
			if c.Info.Kind == Run {
				g.Runs++
			}
			_ = c.Close()
		}
	}
	rank := map[Kind]int{Background: -1}
	slices.SortFunc(g.Conns, func(a, b *Conn) int {
		return cmp.Or(rank[a.Info.Kind]-rank[b.Info.Kind], a.Info.Started.Compare(b.Info.Started))
	})
	return g
}

// RunsConfig reports whether a gateway runs the entries of the endpoint's config.
func (e Endpoint) RunsConfig(info Info) bool { return info.Serves(e.Location) && !info.Demo }

// Close closes the connections.
func (g *Gateways) Close() {
	for _, c := range g.Conns {
		_ = c.Close()
	}
}

// Unresponsive is about the gateways that have a socket and do not answer, or nil.
func (g *Gateways) Unresponsive() error { return errors.Join(g.failures...) }

// TakeSilent takes those that match out of the unresponsive gateways. All that is known
// of one is its PID, and whether it was started for the endpoint's config.
func (g *Gateways) TakeSilent(match func(pid int, ofConfig bool) bool) (taken []*SilentError) {
	g.failures = slices.DeleteFunc(g.failures, func(err error) bool {
		silent, ok := errors.AsType[*SilentError](err)
		if !ok || !match(silent.Info.PID, strings.HasPrefix(filepath.Base(silent.path), g.key)) {
			return false
		}
		taken = append(taken, silent)
		return true
	})
	return taken
}

// Missing explains why no gateway matched. It is nil if one did.
func (g *Gateways) Missing() error {
	switch {
	case len(g.Conns) > 0:
		return nil
	case len(g.failures) > 0:
		return g.Unresponsive()
	case len(g.Others) > 0:
		return fmt.Errorf("%w that matches. Choose one of these with --pid:\n  %s", ErrNone, strings.Join(g.Others, "\n  "))
	default:
		return fmt.Errorf("%w, and no editor has a server under `hermes-mcp run`. After `hermes-mcp setup`, start or restart an editor; "+
			"`hermes-mcp connect` and `hermes-mcp serve` start a gateway", ErrNone)
	}
}

// Describe names a gateway by how it was started.
func (i Info) Describe() string {
	if i.Kind == Run {
		return fmt.Sprintf("run of %s (pid %d) in %s", i.Server, i.PID, i.Dir)
	}
	text := strings.TrimSpace(string(i.Kind) + " gateway")
	if i.PID != 0 {
		text += fmt.Sprintf(" (pid %d)", i.PID)
	}
	if i.URL != "" {
		text += " at " + i.URL
	}
	if i.Demo {
		return text + " with the sample servers"
	}
	if len(i.Files) > 0 {
		text += " of " + strings.Join(i.Files, ", ")
	}
	if len(i.Profiles) > 0 && !slices.Equal(i.Profiles, []string{"default"}) {
		text += " for profile " + strings.Join(i.Profiles, ", ")
	}
	return text
}
