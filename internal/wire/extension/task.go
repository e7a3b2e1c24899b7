package extension

import (
	"encoding/json"
	"fmt"
	"strconv"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// The methods of tasks. The older form has no update, and the extension no result or list.
const (
	GetTask    = "tasks/get"
	UpdateTask = "tasks/update"
	CancelTask = "tasks/cancel"
	TaskResult = "tasks/result"
	ListTasks  = "tasks/list"
	// TaskStatus is the older form's notification, and TaskChanged the extension's.
	TaskStatus  = "notifications/tasks/status"
	TaskChanged = "notifications/tasks"
)

// CodeMissingCapability refuses a request that needs what the client has not declared.
const CodeMissingCapability = -32021

const metaRelatedTask = "io.modelcontextprotocol/related-task"

// A Status is how far a task has come.
type Status string

// The statuses of both forms.
const (
	Working       Status = "working"
	InputRequired Status = "input_required"
	Completed     Status = "completed"
	Failed        Status = "failed"
	Cancelled     Status = "cancelled"
)

// Ended reports whether the status is final.
func (s Status) Ended() bool { return s == Completed || s == Failed || s == Cancelled }

// A Task is what both forms say of one.
type Task struct {
	ID      string        `json:"-"`
	Status  Status        `json:"status"`
	Message string        `json:"message,omitempty"`
	Poll    time.Duration `json:"poll,omitempty"`

	Created, Updated time.Time     `json:"-"`
	TTL              time.Duration `json:"-"`
}

// ShortMessage returns as much of a status message as is kept with a task.
func ShortMessage(message string) string { return fmt.Sprintf("%.2000s", message) }

// ParseTask reads a task of either form, but for when it was made and changed.
func ParseTask(object json.RawMessage) (t Task) {
	for key, value := range jsonrpc.Members(object) {
		switch key {
		case "taskId":
			t.ID, _ = jsonrpc.String(value)
		case "status":
			status, _ := jsonrpc.String(value)
			t.Status = Status(status)
		case "statusMessage":
			message, _ := jsonrpc.String(value)
			t.Message = ShortMessage(message)
		case "ttl", "ttlMs":
			t.TTL = Milliseconds(value)
		case "pollInterval", "pollIntervalMs":
			t.Poll = Milliseconds(value)
		}
	}
	return t
}

// Milliseconds reads a time of up to a year. It returns zero for anything but a positive number.
func Milliseconds(value json.RawMessage) time.Duration {
	ms, err := strconv.ParseFloat(string(value), 64)
	if err != nil || !(ms > 0) {
		return 0
	}
	return time.Duration(min(ms, 365*24*3600*1000) * float64(time.Millisecond))
}

// Handle returns the task that a result stands for. Its ID is empty if it is none.
func Handle(result json.RawMessage, modern bool) Task {
	if !modern {
		return ParseTask(jsonrpc.Get(result, "task"))
	}
	if string(jsonrpc.Get(result, "resultType")) != `"task"` {
		return Task{}
	}
	return ParseTask(result)
}

// Encode returns the task as an object of one form.
func (t *Task) Encode(modern bool) json.RawMessage {
	ttl, poll := "ttl", "pollInterval"
	if modern {
		ttl, poll = "ttlMs", "pollIntervalMs"
	}
	const iso = "2006-01-02T15:04:05.000Z"
	object := fmt.Appendf(nil, `{"taskId":%s,"status":%q,"createdAt":%q,"lastUpdatedAt":%q,%q:%d,%q:%d`,
		jsonrpc.Quote(t.ID), t.Status, t.Created.UTC().Format(iso), t.Updated.UTC().Format(iso),
		ttl, max(t.TTL.Milliseconds(), 1), poll, max(t.Poll.Milliseconds(), 1))
	if t.Message != "" {
		object = jsonrpc.AppendQuote(append(object, `,"statusMessage":`...), t.Message)
	}
	return append(object, '}')
}

// RelatedTask returns the task that a legacy message's params, or its result, belong to, or "".
func RelatedTask(object json.RawMessage) string {
	return jsonrpc.GetString(jsonrpc.Get(jsonrpc.Get(object, "_meta"), metaRelatedTask), "taskId")
}

// RelatedTo returns an object as it is for that task. An empty id leaves it related to none.
func RelatedTo(object json.RawMessage, id string) json.RawMessage {
	meta := jsonrpc.Get(object, "_meta")
	if id != "" {
		return jsonrpc.Set(object, "_meta", jsonrpc.Set(meta, metaRelatedTask, jsonrpc.Set(nil, "taskId", jsonrpc.Quote(id))))
	}
	if jsonrpc.Get(meta, metaRelatedTask) == nil {
		return object
	}
	meta = jsonrpc.Set(meta, metaRelatedTask, nil)
	if jsonrpc.IsEmpty(meta) {
		meta = nil
	}
	return jsonrpc.Set(object, "_meta", meta)
}

// NeedsTasks reports whether an error refuses a request for want of the extension.
func NeedsTasks(err *messages.RPCError) bool {
	return err.Code == CodeMissingCapability && Declares(jsonrpc.Get(err.Data, "requiredCapabilities"), Tasks)
}
