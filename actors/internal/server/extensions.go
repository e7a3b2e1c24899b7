package server

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/actors/internal/worker"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
)

// maxBackground bounds the tasks and streams of one worker. Further calls wait.
const maxBackground = 4096

// taskState is what a call's task has reported. Only its follower writes it, but for hasProgress.
type taskState struct {
	reports     int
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

// Task implements [extension.Exchange]. To a caller that waits for the result, a new message
// is progress.
func (c *call) Task(task extension.Task) {
	t := &c.task
	first := t.reports == 0
	if first {
		c.to.Send((*detached)(c))
	}
	news := first || task.Message != t.message
	t.reports, t.message = t.reports+1, task.Message
	switch {
	case c.taskChanged != nil:
		c.renew()
		c.notifications.add(notice{task: &task})
	case news:
		c.renew()
		if c.caller.Progress != nil && !t.hasProgress.Load() {
			c.notifications.add(notice{params: fmt.Appendf(nil, `{"progress":%d,"message":%s}`, t.reports, jsonrpc.Quote(cmp.Or(task.Message, "working")))})
		}
	}
}

// Notify implements [extension.Exchange].
func (c *call) Notify(method string, params json.RawMessage) {
	c.renew()
	if c.notified != nil && method != logMethod {
		c.notifications.add(notice{method: method, params: params})
	}
}

func (c *call) isStream() bool { return c.request.Open && extension.IsStream(string(c.request.Method)) }

// notified passes on a notification that we know nothing of, if it is sure whose it is.
func (w *workerState) notified(now time.Time, m worker.Notified) {
	if m.Method == elicitationComplete {
		w.urls.completed(m.Params)
	} else if c := w.owner(now, m.Carrier, true); c != nil {
		c.Notify(m.Method, m.Params)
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
