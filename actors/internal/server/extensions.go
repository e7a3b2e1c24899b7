package server

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/lifecycle"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// maxBackground bounds the tasks and streams of one worker. Further calls wait.
const maxBackground = 4096

// taskState is what a call's task has reported. Only its follower writes it, but for hasProgress.
type taskState struct {
	begun bool
	// steps counts the messages that have been given as progress.
	steps       int
	message     string
	hasProgress atomic.Bool
}

// asTask reports whether a tool call may become a task.
func asTask(call *backend.Call) bool {
	switch support := call.Tool.TaskSupport; {
	case revision.IsModern(call.Listing.Revision):
		return call.Tasks == backend.TasksIfOffered || call.Tasks == backend.TasksIfSupported
	case support == "optional":
		return call.Tasks == backend.TasksIfSupported && call.Listing.Can("tasks.requests.tools.call")
	default:
		return support == "required"
	}
}

// isRepeatedAsTask reports whether the server has refused the call for want of tasks, so that it
// goes again with them. That is no error of the tool's.
func (c *call) isRepeatedAsTask() bool {
	rpc, ok := errors.AsType[*messages.RPCError](c.replyErr)
	return ok && c.tasks == backend.TasksIfNeeded && c.request.Frame == nil && extension.NeedsTasks(rpc)
}

// holdForTasks tells the machine of a change in a transparent session's tasks.
func (sv *supervisor) holdForTasks(w *workerState) {
	if until := sv.s.usage.tasksUntil(); !until.Equal(w.heldUntil) && sv.isCurrent(w) {
		w.heldUntil = until
		sv.step(lifecycle.Event{Kind: lifecycle.Held, Replica: w.replica, Expiry: until})
	}
}

// Task implements [extension.Exchange]. To a caller that waits for the result, a new message
// is progress.
func (c *call) Task(task extension.Task) {
	t := &c.task
	first := !t.begun
	if first {
		c.to.Send((*detached)(c))
	}
	news := first || task.Message != t.message
	t.begun, t.message = true, task.Message
	switch {
	case c.taskChanged != nil:
		c.renew()
		c.notifications.add(notice{task: &task})
	case news:
		c.renew()
		if c.caller.Progress != nil && !t.hasProgress.Load() && task.Message != "" {
			// Progress must increase, and the server may yet send its own. So these steps are small.
			t.steps++
			c.notifications.add(notice{params: fmt.Appendf(nil, `{"progress":%g,"message":%s}`, float64(t.steps)/1000, jsonrpc.Quote(task.Message))})
		}
	}
}

// Notify implements [extension.Exchange].
func (c *call) Notify(method string, params json.RawMessage) {
	if backend.IsExtension(c.request.Method) {
		c.renew()
	}
	if c.notified != nil && method != logMethod {
		c.notifications.add(notice{method: method, params: params})
	}
}

func (c *call) isStream() bool { return c.request.Open && extension.IsStream(string(c.request.Method)) }

// notified passes on a notification that we know nothing of, if it is sure whose it is.
func (w *workerState) notified(now time.Time, m worker.Notified) {
	if m.Method == elicitationComplete {
		w.urls.completed(m.Params)
		return
	}
	switch c := w.owner(now, m.Carrier, true); {
	case c == nil:
		if m.Carrier == nil && w.callers.notifyOnly != nil {
			w.callers.notifyOnly(m.Method, m.Params)
		}
	case m.Carrier != nil, !w.callers.several:
		c.Notify(m.Method, m.Params)
	case backend.IsExtension(c.request.Method):
		if !slices.ContainsFunc(w.inFlight, func(other *call) bool { return other.isStream() && other.lane != c.lane }) {
			c.Notify(m.Method, m.Params)
		}
	}
}

// callers knows whether a worker has only ever served one client. Whatever it sends is then that one's.
type callers struct {
	first          lifecycle.Lane
	begun, several bool
	// notifyOnly reaches that client outside its requests, if it takes what we know nothing of. Else it is nil.
	notifyOnly func(method string, params json.RawMessage)
}

func (cs *callers) add(c *call) {
	if !cs.begun {
		cs.first, cs.begun = c.lane, true
	}
	cs.several, cs.notifyOnly = cs.several || c.lane != cs.first, nil
	if !cs.several && c.notified != nil {
		cs.notifyOnly = c.client.Notify
	}
}

const (
	elicitationComplete = "notifications/elicitation/complete"
	maxURLs             = 256
)

// urls are the latest URL elicitations, whose completion may come long after their calls.
type urls []urlElicitation

type urlElicitation struct {
	id     string
	notify func(method string, params json.RawMessage)
}

func (us *urls) add(params json.RawMessage, client *backend.Client) {
	if id := jsonrpc.GetString(params, "elicitationId"); id != "" && len(id) <= 1024 && client.Notify != nil {
		*us = append((*us)[max(len(*us)+1-maxURLs, 0):], urlElicitation{id, client.Notify})
	}
}

func (us *urls) completed(params json.RawMessage) {
	id := jsonrpc.GetString(params, "elicitationId")
	if i := slices.IndexFunc(*us, func(u urlElicitation) bool { return u.id == id }); i >= 0 {
		(*us)[i].notify(elicitationComplete, params)
		*us = slices.Delete(*us, i, i+1)
	}
}
