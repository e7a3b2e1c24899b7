package gateway

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// The methods of tasks, in both forms. A task is a call that has been detached from its
// request: its server's own task, if it has one, is followed further down.

// taskMode says what a client's call may become.
func taskMode(r *request, req *messages.Request) backend.TaskMode {
	switch {
	case req.Method != messages.CallTool:
		return backend.TasksIfNeeded
	case r.modern && extension.Declares(r.state.capabilities, extension.Tasks):
		return backend.TasksIfOffered
	case r.modern && !r.client.endpoint.merged():
		return backend.TasksDeclined // It gets the server's own refusal, as the extension requires.
	case r.modern, isLegacy(r.state.proposed) && r.state.proposed != revision.LatestLegacy, !jsonrpc.IsObject(jsonrpc.Get(r.params, "task")):
		return backend.TasksIfNeeded
	}
	l := r.awaitListing()
	if tool := l.tools()[req.Name]; tool != nil && l.takesTasks(tool) {
		return backend.TasksIfSupported
	}
	return backend.TasksIfNeeded
}

// startLegacyTask answers a call that asked for a task. That form has the handle come at once.
func startLegacyTask(r *request, req *messages.Request) (messages.Result, error) {
	place := r.g.tasks.reserve(r)
	if place == nil {
		return messages.Result{}, r.g.tasks.full()
	}
	t := r.g.tasks.open(r, place, startResumable(r, *req), extension.Milliseconds(jsonrpc.Get(jsonrpc.Get(r.params, "task"), "ttl")))
	return t.handle(false), nil
}

// detach returns the handle of a modern client's call, or false if there is no room for a task.
func detach(r *request, call *resumableCall) (messages.Result, bool) {
	place := r.g.tasks.reserve(r)
	if place == nil {
		return messages.Result{}, false
	}
	return r.g.tasks.open(r, place, call, 0).handle(true), true
}

func serveTask(r *request) reply {
	switch legacyOnly := r.method == extension.TaskResult || r.method == extension.ListTasks; {
	case r.modern && legacyOnly, !r.modern && r.method == extension.UpdateTask:
		return noSuchMethod(r.method)
	case r.modern && !extension.Declares(r.state.capabilities, extension.Tasks):
		return tasksUndeclared()
	case r.method == extension.ListTasks:
		return listTasks(r)
	}
	t := r.g.tasks.find(r, jsonrpc.GetString(r.params, "taskId"))
	switch {
	case t == nil:
		return invalidParams("there is no such task: it has expired, has given way to others, or is another client's")
	case r.method == extension.GetTask:
		return reply{result: describeTask(r, t)}
	case r.method == extension.TaskResult:
		return awaitTask(r, t)
	case r.method == extension.UpdateTask:
		t.call.answer(jsonrpc.Get(r.params, "inputResponses"))
		return success("{}")
	}
	switch cancelled := t.cancel(); {
	case r.modern:
		return success("{}")
	case !cancelled:
		return invalidParams("the task has ended, and cannot be cancelled")
	default:
		return reply{result: describeTask(r, t)}
	}
}

func tasksUndeclared() reply {
	return failf(extension.CodeMissingCapability, "the request does not declare the extension %s", extension.Tasks).
		withData(jsonrpc.Set(nil, "requiredCapabilities", extension.With(nil, extension.Tasks, "{}")))
}

func listTasks(r *request) reply {
	if jsonrpc.GetString(r.params, "cursor") != "" {
		return invalidParams("the cursor is not ours: every list is one page")
	}
	var all []json.RawMessage
	for _, t := range r.g.tasks.of(r) {
		all = append(all, describeTask(r, t))
	}
	return reply{result: jsonrpc.Set(nil, "tasks", jsonrpc.Array(all...))}
}

// describeTask returns a task as the request's form has it. The extension's holds the
// questions and the outcome.
func describeTask(r *request, t *clientTask) json.RawMessage {
	state, open, _ := t.state(r.modern)
	object := state.Encode(r.modern)
	if !r.modern {
		return object
	}
	switch state.Status {
	case extension.InputRequired:
		return jsonrpc.Set(object, "inputRequests", inputRequests(open))
	case extension.Completed, extension.Failed:
		answer := t.outcome(r)
		if answer.err == nil {
			if jsonrpc.Get(answer.result, "resultType") == nil { // The server is a legacy one.
				answer.result = jsonrpc.Set(answer.result, "resultType", []byte(`"complete"`))
			}
			return jsonrpc.Set(object, "result", answer.result)
		}
		state.Status = extension.Failed // Its result may have been lost from its file.
		return jsonrpc.Set(state.Encode(true), "error", jsonrpc.Get(modernError(answer).frame(nil, nil).head, "error"))
	default:
		return object
	}
}

// awaitTask serves tasks/result, which carries a legacy task's questions until it has ended.
func awaitTask(r *request, t *clientTask) reply {
	r.out.yield()
	defer t.attend(r.out)()
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithCancel(r.ctx)
	defer cancel()
	for {
		state, open, changed := t.state(false)
		if state.Status.Ended() {
			answer := t.outcome(r)
			if answer.err == nil {
				answer.result = extension.RelatedTo(answer.result, state.ID)
			}
			return answer
		}
		for _, q := range open {
			if !q.taken.Swap(true) {
				asking.Go(func() { forwardQuestion(ctx, r, q, state.ID) })
			}
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return failf(codeCancelled, "the request was cancelled")
		case <-r.out.disconnected():
			return failf(codeCancelled, "the client has gone")
		}
	}
}

// forwardQuestion leaves a question open for the next tasks/result, if this one ends first.
func forwardQuestion(ctx context.Context, r *request, q *question, taskID string) {
	defer r.g.work.Recover()
	asked, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(q.ctx, cancel)()
	related := q.Question
	related.Params = extension.RelatedTo(q.Params, taskID)
	result, err := r.ask(asked, related)
	if err != nil && (ctx.Err() != nil || wait.IsClosed(r.out.disconnected())) {
		q.taken.Store(false)
		return
	}
	q.settle(extension.RelatedTo(result, ""), err)
}

// listenToTasks returns the ids that a listen is granted, and what sends their changes until it ends.
func listenToTasks(r *request, ids json.RawMessage, send func(notice) bool) (granted json.RawMessage, run func()) {
	var found []*clientTask
	var names []json.RawMessage
	for raw := range jsonrpc.Elements(ids) {
		id, _ := jsonrpc.String(raw)
		if t := r.g.tasks.find(r, id); t != nil && !slices.Contains(found, t) {
			found, names = append(found, t), append(names, raw)
		}
	}
	if found == nil {
		return nil, func() {}
	}
	return jsonrpc.Array(names...), func() {
		for _, t := range found {
			go func() {
				defer r.g.work.Recover()
				for {
					state, _, changed := t.state(true)
					if !send(notice{method: extension.TaskChanged, params: describeTask(r, t)}) || state.Status.Ended() || !wait.All(r.ctx, changed) {
						return
					}
				}
			}()
		}
	}
}
