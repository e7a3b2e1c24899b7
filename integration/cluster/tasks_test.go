//go:build unix

package cluster

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/config"
	front "github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// ask sends the request of a modern client that takes tasks. key is "name" or "taskId".
func ask(gw http.Handler, method, key, name, more string) jsontest.Value {
	req := httptest.NewRequest(http.MethodPost, "http://localhost/mcp", strings.NewReader(fmt.Sprintf(
		`{"jsonrpc":"2.0","id":1,"method":%q,"params":{%q:%q,%s"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28",`+
			`"io.modelcontextprotocol/clientCapabilities":{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}}}}`, method, key, name, more)))
	for header, value := range map[string]string{
		"Accept": "application/json", "Content-Type": "application/json", "Authorization": "Bearer " + taskToken,
		mcpheader.ProtocolVersion: "2026-07-28", mcpheader.Method: method, mcpheader.Name: name,
	} {
		req.Header.Set(header, value)
	}
	out := httptest.NewRecorder()
	gw.ServeHTTP(out, req)
	return jsontest.Parse(out.Body.String())
}

const taskToken = "task-token-0123456789"

func TestTasksCrossTheHop(t *testing.T) {
	t.Parallel()
	cfg := &config.Config{Servers: []config.Server{
		{Name: "old", Command: must(os.Executable()), Args: []string{"tasks-legacy"}, Labels: far, Protocol: config.Legacy},
		{Name: "new", Command: must(os.Executable()), Args: []string{"tasks-modern"}, Labels: far, Protocol: config.Stateless},
	}}
	e, creds := startEtcd(t), newCredentials(t)
	owner, near := join(t, e, creds, "owner", far, cfg), join(t, e, creds, "near", nil, cfg)
	eventually(t, "the other node knows every list", func() bool { return near.WaitReady(t.Context()) == nil })
	gw := front.New(near.System, front.Options{Tokens: []config.Token{{Name: "a", Secret: taskToken}}})
	defer func() { _ = gw.Shutdown(context.Background()) }()

	for _, server := range []string{"old", "new"} {
		t.Run(server+", for a caller that waits", func(t *testing.T) {
			caller := messages.Caller{Capabilities: []byte(`{"elicitation":{}}`), Ask: func(context.Context, messages.Question) (json.RawMessage, error) {
				return []byte(`{"action":"accept"}`), nil
			}}
			if got := near.text(t, server+"__multi_input", `{}`, caller); got != "accept accept" {
				t.Error(got)
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			_, err := near.Call(ctx, server+"__slow_job", []byte(`{"seconds":600}`), func(messages.Progress) { cancel() })
			failure(t, err, messages.Cancelled, false)
			eventually(t, "the server hears of it", func() bool { return near.text(t, server+"__cancelled", `{}`, caller) == "1" })
		})
		t.Run(server+", for a client with a handle", func(t *testing.T) {
			var id string
			begin := func() {
				handle := ask(gw, "tools/call", "name", server+"__confirm_delete", "")
				id = handle.Get("result.taskId").Str
				if id == "" {
					t.Fatal(handle.Raw)
				}
			}
			await := func(status string) (task jsontest.Value) {
				eventually(t, "the task is "+status, func() bool {
					task = ask(gw, "tasks/get", "taskId", id, "").Get("result")
					return task.Get("status").Str == status
				})
				return task
			}
			begin()
			for key := range await("input_required").Get("inputRequests").Map() {
				ask(gw, "tasks/update", "taskId", id, fmt.Sprintf(`"inputResponses":{%q:{"action":"accept"}},`, key))
			}
			if task := await("completed"); task.Get("result.content.0.text").Str != "accept" {
				t.Error(task.Raw)
			}
			begin()
			await("input_required")
			if pid := owner.status(server).PID; pid <= 0 || syscall.Kill(pid, syscall.SIGKILL) != nil {
				t.Fatalf("cannot kill process %d", pid)
			}
			if task := await("failed"); !strings.Contains(task.Get("error.message").Str, "outcome unknown") {
				t.Error(task.Raw)
			}
		})
	}
}
