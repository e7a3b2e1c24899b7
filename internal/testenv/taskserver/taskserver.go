// Package taskserver is an MCP server for tests whose tools run as tasks, in either form. They
// include those that the conformance suite's task scenarios ask for.
package taskserver

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const tasksExtension = "io.modelcontextprotocol/tasks"

// A Server is one process's worth of tasks.
type Server struct {
	modern bool
	conn   io.ReadWriteCloser

	mu       sync.Mutex
	tasks    map[string]*task
	received []string
	answers  map[string]chan json.RawMessage // of legacy questions, by id
}

type task struct {
	id, status, message string
	result, failure     string
	questions           map[string]chan json.RawMessage
	cancel              context.CancelFunc
	// awaited is closed by the first tasks/result, and ended with the task.
	awaited, ended chan struct{}
}

// Start serves a connection until it ends.
func Start(conn io.ReadWriteCloser, modern bool) *Server {
	s := &Server{modern: modern, conn: conn, tasks: map[string]*task{}, answers: map[string]chan json.RawMessage{}}
	go func() {
		ctx, cancel := context.WithCancel(context.Background())
		defer cancel()
		defer conn.Close()
		for lines := jsonrpc.NewLineReader(conn, 1<<30); ; {
			line, err := lines.Next()
			if err != nil {
				return
			}
			if m, err := jsonrpc.Parse(line, 0); err == nil {
				go s.serve(ctx, m)
			}
		}
	}()
	return s
}

// Main serves stdio and exits, if the program's one argument is "tasks-legacy" or "tasks-modern".
func Main() {
	if len(os.Args) == 2 && (os.Args[1] == "tasks-legacy" || os.Args[1] == "tasks-modern") {
		Start(stdio{os.Stdin, os.Stdout}, os.Args[1] == "tasks-modern")
		select {}
	}
}

type stdio struct {
	io.Reader
	io.Writer
}

func (stdio) Close() error {
	os.Exit(0)
	return nil
}

// Crash ends the connection.
func (s *Server) Crash() { _ = s.conn.Close() }

// Count returns how many requests of a method have come.
func (s *Server) Count(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(s.received), func(m string) bool { return m != method }))
}

func (s *Server) send(format string, args ...any) {
	_, _ = s.conn.Write(fmt.Appendf(nil, `{"jsonrpc":"2.0",`+format+"}\n", args...))
}

func (s *Server) serve(ctx context.Context, m jsonrpc.Message) {
	s.mu.Lock()
	s.received = append(s.received, m.Method)
	t, answer := s.tasks[jsonrpc.GetString(m.Params, "taskId")], s.answers[string(m.ID)]
	s.mu.Unlock()
	switch {
	case m.Method == "" && answer != nil:
		answer <- m.Result
	case m.ID == nil || m.Method == "":
	case strings.HasPrefix(m.Method, "tasks/") && t == nil:
		s.send(`"id":%s,"error":{"code":-32602,"message":"no such task"}`, m.ID)
	default:
		s.send(`"id":%s,%s`, m.ID, s.reply(ctx, m, t))
	}
}

func (s *Server) reply(ctx context.Context, m jsonrpc.Message, t *task) string {
	switch {
	case m.Method == "initialize" && !s.modern:
		return `"result":{"protocolVersion":"2025-11-25","capabilities":{"tools":{},"tasks":{"cancel":{},"requests":{"tools":{"call":{}}}}}}`
	case m.Method == "server/discover" && s.modern:
		return `"result":{"supportedVersions":["2026-07-28"],"capabilities":{"tools":{},"extensions":{"` + tasksExtension + `":{}}}}`
	case m.Method == "tools/list":
		return `"result":{"tools":[` + s.tools() + `]}`
	case m.Method == "tools/call":
		return s.call(ctx, m.Params)
	case m.Method == "tasks/get":
		return `"result":` + s.describe(t)
	case m.Method == "tasks/cancel":
		t.cancel()
		<-t.ended
		return `"result":` + s.describe(t)
	case m.Method == "tasks/update" && s.modern:
		s.mu.Lock()
		defer s.mu.Unlock()
		for key, answer := range jsonrpc.Members(jsonrpc.Get(m.Params, "inputResponses")) {
			if waiting := t.questions[key]; waiting != nil {
				waiting <- answer
				delete(t.questions, key)
			}
		}
		return `"result":{}`
	case m.Method == "tasks/result" && !s.modern:
		close(t.awaited)
		<-t.ended
		if t.result == "" {
			return `"error":` + cmp.Or(t.failure, `{"code":-32603,"message":"it has no result"}`)
		}
		return `"result":` + string(jsonrpc.Set([]byte(t.result), "_meta", []byte(related(t))))
	default:
		return `"error":{"code":-32601,"message":"Method not found"}`
	}
}

func related(t *task) string {
	return `{"io.modelcontextprotocol/related-task":{"taskId":"` + t.id + `"}}`
}

func support(tool string) string {
	return cmp.Or(map[string]string{"greet": "forbidden", "cancelled": "forbidden", "slow_compute": "optional"}[tool], "required")
}

func (s *Server) tools() string {
	var all []string
	for _, name := range []string{"greet", "cancelled", "slow_compute", "slow_job", "failing_job", "protocol_error_job", "confirm_delete", "multi_input", "test_tool_with_task"} {
		execution := `,"execution":{"taskSupport":"` + support(name) + `"}`
		if s.modern {
			execution = ""
		}
		all = append(all, `{"name":"`+name+`","description":"A fixture.","inputSchema":{"type":"object"}`+execution+`}`)
	}
	return strings.Join(all, ",")
}

const question = `{"method":"elicitation/create","params":{"mode":"form","message":"Sure?","requestedSchema":{"type":"object","properties":{}}}}`

func (s *Server) call(ctx context.Context, params json.RawMessage) string {
	name, asked := jsonrpc.GetString(params, "name"), jsonrpc.Get(params, "task") != nil
	if s.modern {
		asked = jsonrpc.Lookup(params, "_meta", "io.modelcontextprotocol/clientCapabilities", "extensions", tasksExtension) != nil
	}
	switch {
	case !asked && support(name) == "required":
		return `"error":{"code":-32021,"message":"it needs tasks","data":{"requiredCapabilities":{"extensions":{"` + tasksExtension + `":{}}}}}`
	case !asked || support(name) == "forbidden":
		return `"result":` + s.work(ctx, nil, params)
	case name == "test_tool_with_task" && s.modern && jsonrpc.Get(params, "inputResponses") == nil:
		return `"result":{"resultType":"input_required","inputRequests":{"user_name":` + question + `},"requestState":"asked"}`
	}
	t := &task{status: "working", questions: map[string]chan json.RawMessage{}, awaited: make(chan struct{}), ended: make(chan struct{})}
	ctx, t.cancel = context.WithCancel(ctx)
	s.mu.Lock()
	t.id = "upstream-" + strconv.Itoa(len(s.tasks))
	s.tasks[t.id] = t
	s.mu.Unlock()
	handle := s.describe(t)
	go s.run(ctx, t, params)
	if s.modern {
		return `"result":` + string(jsonrpc.Set([]byte(handle), "resultType", []byte(`"task"`)))
	}
	return `"result":{"task":` + handle + `}`
}

func (s *Server) run(ctx context.Context, t *task, params json.RawMessage) {
	defer close(t.ended)
	result := s.work(ctx, t, params)
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case ctx.Err() != nil:
		t.status = "cancelled"
	case jsonrpc.GetString(params, "name") == "protocol_error_job":
		t.status, t.failure = "failed", `{"code":-32603,"message":"it broke"}`
	case !s.modern && jsonrpc.Get([]byte(result), "isError") != nil:
		t.status, t.result = "failed", result
	default:
		t.status, t.result = "completed", result
	}
}

// work returns a tool's result. t is nil unless it runs as a task.
func (s *Server) work(ctx context.Context, t *task, params json.RawMessage) string {
	arguments, text := jsonrpc.Get(params, "arguments"), "done"
	switch jsonrpc.GetString(params, "name") {
	case "greet":
		text = "Hello, " + jsonrpc.GetString(arguments, "name") + "!"
	case "slow_compute", "slow_job":
		seconds, _ := strconv.ParseFloat(string(jsonrpc.Get(arguments, "seconds")), 64)
		size, _ := strconv.Atoi(string(jsonrpc.Get(arguments, "bytes")))
		for _, message := range []string{"first half", "second half"} {
			if t != nil {
				s.mu.Lock()
				t.message = message
				s.mu.Unlock()
			}
			wait.Sleep(ctx, time.Duration(seconds*float64(time.Second)/2))
		}
		text += strings.Repeat(".", size)
	case "cancelled":
		text = strconv.Itoa(s.Count("tasks/cancel"))
	case "failing_job":
		return `{"content":[{"type":"text","text":"it failed"}],"isError":true}`
	case "confirm_delete":
		text = s.ask(ctx, t, "sure")
	case "multi_input":
		text = s.ask(ctx, t, "one", "two")
	case "test_tool_with_task":
		text = "Hello, " + jsonrpc.GetString(jsonrpc.Lookup(params, "inputResponses", "user_name", "content"), "name")
	}
	return `{"content":[{"type":"text","text":` + string(jsonrpc.Quote(text)) + `}]}`
}

// ask asks all the questions at once, and returns the actions that come back.
func (s *Server) ask(ctx context.Context, t *task, keys ...string) string {
	answers := map[string]chan json.RawMessage{}
	s.mu.Lock()
	for _, key := range keys {
		answers[key] = make(chan json.RawMessage, 1)
		t.questions[key], s.answers[`"`+t.id+key+`"`] = answers[key], answers[key]
	}
	s.mu.Unlock()
	if !s.modern && wait.All(ctx, t.awaited) {
		for _, key := range keys {
			s.send(`"id":%q,"method":"elicitation/create","params":%s`, t.id+key, jsonrpc.Set(jsonrpc.Get([]byte(question), "params"), "_meta", []byte(related(t))))
		}
	}
	var actions []string
	for _, key := range keys {
		select {
		case answer := <-answers[key]:
			if jsonrpc.GetString(answer, "action") != "accept" { // A cancellation may be on its way.
				wait.Sleep(ctx, time.Second)
			}
			actions = append(actions, jsonrpc.GetString(answer, "action"))
		case <-ctx.Done():
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(t.questions)
	return strings.Join(actions, " ")
}

func (s *Server) describe(t *task) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	status, more := t.status, `"ttl":null,"pollInterval":50`
	if len(t.questions) > 0 {
		status = "input_required"
	}
	if s.modern {
		more = `"ttlMs":null,"pollIntervalMs":50`
		var requests json.RawMessage
		for key := range t.questions {
			requests = jsonrpc.Set(requests, key, []byte(question))
		}
		for key, value := range map[string]string{"inputRequests": string(requests), "result": t.result, "error": t.failure} {
			if value != "" {
				more += `,"` + key + `":` + value
			}
		}
	}
	const at = "2026-01-01T00:00:00Z"
	return fmt.Sprintf(`{"taskId":%q,"status":%q,"statusMessage":%q,"createdAt":%q,"lastUpdatedAt":%q,%s}`, t.id, status, t.message, at, at, more)
}
