package ui

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/monitor/history"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/page"
	"github.com/hermes-mcp/hermes-mcp/internal/service/control"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// patience is how long one gateway can hold up the page, to greet and again to answer.
const patience = 2 * time.Second

// A home is the [page.Source] of every gateway and run that has a control socket in one home.
// It connects for each query, as `status` does, and so follows them as they come and go.
type home struct {
	endpoint control.Endpoint
	version  string
	launched time.Time

	mu sync.Mutex
	// calls has the last total of each process, also of those that have ended.
	calls map[process]int64
}

type process struct {
	pid     int
	started int64
}

func newHome(endpoint control.Endpoint, version string) *home {
	return &home{endpoint: endpoint, version: version, launched: time.Now(), calls: map[process]int64{}}
}

// Histories implements [page.Source] for every profile.
func (h *home) Histories() []string {
	dirs := []string{h.endpoint.Root}
	profiles, _ := os.ReadDir(h.endpoint.ProfilesDir()) // Most homes have none.
	for _, p := range profiles {
		if dir := filepath.Join(h.endpoint.ProfilesDir(), p.Name()); isDir(dir) {
			dirs = append(dirs, dir)
		}
	}
	for i, dir := range dirs {
		dirs[i] = history.File(filepath.Join(dir, "hermes-mcp"))
	}
	return dirs
}

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}

// A response is what came of asking one process.
type response struct {
	control.Info
	page.Answer
	err error
}

// Answer implements [page.Source].
func (h *home) Answer(ctx context.Context, q page.Query) (page.Answer, error) {
	ofAll := q.Kind == page.ForTree || q.Kind == page.ForSearch
	responses, silent := h.ask(ctx, q, func(info control.Info) bool { return ofAll || info.PID == q.Subject.Process })
	switch {
	case q.Kind == page.ForTree:
		return page.Answer{Tree: h.merge(responses, silent)}, nil
	case q.Kind == page.ForSearch:
		found := page.Tools{List: []page.Tool{}}
		for _, r := range responses {
			found.Add(r.Tools)
		}
		return page.Answer{Tools: found}, nil
	case len(responses) == 0:
		return page.Answer{Gone: true}, nil
	default:
		return responses[0].Answer, responses[0].err
	}
}

// ask puts a query to the processes that match. silent is about those that do not even greet.
func (h *home) ask(ctx context.Context, q page.Query, match func(control.Info) bool) (_ []response, silent error) {
	finding, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	gateways := h.endpoint.Find(finding, match)
	defer gateways.Close()
	if q.Kind != page.ToRestart {
		ctx, cancel = context.WithTimeout(ctx, patience)
		defer cancel()
	}
	responses := make([]response, len(gateways.Conns))
	var asking sync.WaitGroup
	for i, c := range gateways.Conns {
		r := &responses[i]
		asking.Go(func() {
			r.Info, r.err = c.Info, task.Try(func() error {
				reply, err := c.Do(ctx, control.Request{Op: control.Page, Query: q})
				r.Answer = reply.Answer
				return err
			})
			for i := range r.Tools.List {
				r.Tools.List[i].Of.Process = r.PID
			}
		})
	}
	asking.Wait()
	return responses, gateways.Unresponsive()
}

// merge makes one tree of each process's own.
func (h *home) merge(responses []response, silent error) *page.Tree {
	all := &page.Tree{Version: h.version, Launched: h.launched, Now: time.Now(), Profiles: []page.Profile{}}
	all.From = all.Now
	notice := func(n page.Notice) {
		if !slices.Contains(all.Notices, n) { // Several gateways may run one config.
			all.Notices = append(all.Notices, n)
		}
	}
	if silent != nil {
		notice(page.Notice{Title: "A process does not answer", Text: "Its servers are not shown. Run hermes-mcp status to see which.", Grave: true})
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, r := range responses {
		if r.Tree == nil {
			if r.err != nil && !errors.Is(r.err, control.ErrNone) {
				notice(page.Notice{Title: "Not shown: " + r.Describe(), Text: explain(r.err), Grave: true})
			}
			continue
		}
		h.calls[process{r.PID, r.Started.UnixNano()}] = r.Tree.Calls
		all.Sessions += r.Tree.Sessions
		if r.Tree.From.Before(all.From) {
			all.From = r.Tree.From
		}
		if all.Nodes == nil { // Each node of a cluster lists them all.
			all.Nodes = r.Tree.Nodes
		}
		for _, n := range r.Tree.Notices {
			notice(n)
		}
		for _, p := range r.Tree.Profiles {
			p.Process, p.Heading = r.PID, heading(r.Info, p.Name)
			all.Profiles = append(all.Profiles, p)
		}
	}
	for calls := range maps.Values(h.calls) {
		all.Calls += calls
	}
	return all
}

func heading(info control.Info, profile string) string {
	info.Profiles = []string{profile}
	return info.Describe()
}

func explain(err error) string {
	if e, ok := errors.AsType[*messages.Error](err); ok && e.Kind == messages.Unsupported {
		return "It is an earlier release of hermes-mcp. Run hermes-mcp status to see it."
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "It does not answer."
	}
	return err.Error()
}
