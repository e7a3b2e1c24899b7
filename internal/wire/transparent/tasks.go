package transparent

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	maxTasks, maxTaskID = 4096, 1024
	// defaultTTL bounds how long a task with no limit, which its client has forgotten, keeps a process.
	defaultTTL = 24 * time.Hour

	lostTask = "outcome unknown: the server's process ended while it had this task. Check what it did before you repeat it."
)

// tasks are those of the server's whose outcome the client has yet to fetch.
type tasks struct {
	mu   sync.Mutex
	byID map[string]openTask
	// last is the one that expires last, of those in the process that spoke of one last.
	last atomic.Pointer[openTask]
}

type openTask struct {
	extension.Task
	modern bool
	in     Channel
}

func (t *openTask) expiry() time.Time { return t.Updated.Add(cmp.Or(t.TTL, defaultTTL)) }

// TasksUntil returns when the running process will have no task that the client may come back
// for. It is the zero time if it has none.
func (s *Session) TasksUntil(now time.Time) time.Time {
	if t := s.tasks.last.Load(); t != nil && t.in.Context().Err() == nil && now.Before(t.expiry()) {
		return t.expiry()
	}
	return time.Time{}
}

// replied notes what a reply says of a task. It returns the reply, or another in its place if
// that only says that a new process knows nothing of an old one's task.
func (ts *tasks) replied(from Channel, f *Frame, reply *jsonrpc.Message) []byte {
	switch f.Method {
	case string(messages.CallTool):
		if !bytes.Contains(reply.Result, []byte(`"taskId"`)) { // This is quicker than parsing.
			break
		}
		for _, modern := range []bool{false, true} {
			if handle := extension.Handle(reply.Result, modern); handle.ID != "" && len(handle.ID) <= maxTaskID {
				handle.Created, handle.Updated = time.Now(), time.Now()
				ts.put(openTask{handle, modern, from}, true)
			}
		}
	case extension.GetTask, extension.TaskResult, extension.CancelTask:
		ts.mu.Lock()
		t, known := ts.byID[jsonrpc.GetString(f.Params, "taskId")]
		ts.mu.Unlock()
		if !known {
			break
		}
		if reply.Error != nil && t.in != from && f.Method != extension.CancelTask {
			return t.lost(f)
		}
		t.in, t.Updated = from, time.Now()
		ts.put(t, !t.isOver(f.Method, reply))
	}
	return reply.Raw
}

// isOver reports whether the client has no more to ask about the task, after that reply.
func (t *openTask) isOver(method string, reply *jsonrpc.Message) bool {
	switch status := extension.ParseTask(reply.Result).Status; {
	case method == extension.TaskResult:
		return true
	case reply.Error != nil: // A legacy task that has ended refuses a cancellation, and keeps its result.
		return method == extension.GetTask && string(jsonrpc.Get(reply.Error, "code")) == "-32602"
	case t.modern:
		return status.Ended() || method == extension.CancelTask
	default:
		return status == extension.Cancelled
	}
}

// put keeps a task, or forgets it.
func (ts *tasks) put(t openTask, keep bool) {
	ts.mu.Lock()
	defer ts.mu.Unlock()
	delete(ts.byID, t.ID)
	full := len(ts.byID) >= maxTasks
	maps.DeleteFunc(ts.byID, func(_ string, old openTask) bool { return old.expiry().Before(t.Updated) || full && old.in != t.in })
	if ts.byID == nil {
		ts.byID = map[string]openTask{}
	}
	if keep && len(ts.byID) < maxTasks {
		ts.byID[t.ID] = t
	}
	var last *openTask
	for _, other := range ts.byID {
		if other.in == t.in && (last == nil || other.expiry().After(last.expiry())) {
			last = new(other)
		}
	}
	ts.last.Store(last)
}

// lost answers a request about a task whose process has ended.
func (t *openTask) lost(f *Frame) []byte {
	if f.Method == extension.TaskResult {
		return jsonrpc.AppendError(nil, f.ID, jsonrpc.CodeInternalError, lostTask, nil)
	}
	t.Status, t.Message, t.TTL = extension.Failed, lostTask, t.expiry().Sub(t.Created)
	state := t.Encode(t.modern)
	if t.modern {
		failure := jsonrpc.Get(jsonrpc.AppendError(nil, f.ID, jsonrpc.CodeInternalError, lostTask, nil), "error")
		state = jsonrpc.Set(jsonrpc.Set(state, "error", failure), "resultType", json.RawMessage(`"complete"`))
	}
	return jsonrpc.AppendResult(nil, f.ID, state)
}
