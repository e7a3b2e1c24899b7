package actors_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/taskserver"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// runWithTasks runs a test against a server of each form of tasks. Its host accepts any question
// after the given time.
func runWithTasks(t *testing.T, thinks time.Duration, test func(r *rig, server *taskserver.Server)) {
	for name, protocol := range map[string]config.Protocol{"legacy": config.Legacy, "modern": config.Stateless} {
		t.Run(name, func(t *testing.T) {
			var server atomic.Pointer[taskserver.Server]
			s := setup{entry: config.Server{Protocol: protocol, Policy: config.Policy{Timeout: 3 * time.Second}}}
			s.dial = func(func() io.ReadWriteCloser) (io.ReadWriteCloser, error) {
				near, far := net.Pipe()
				server.Store(taskserver.Start(far, protocol == config.Stateless))
				return near, nil
			}
			s.opts.Elicit = func(ctx context.Context, _ string, _ *mcp.ElicitParams) (*mcp.ElicitResult, error) {
				select {
				case <-time.After(thinks):
					return &mcp.ElicitResult{Action: "accept"}, nil
				case <-ctx.Done():
					return nil, ctx.Err()
				}
			}
			s.run(t, func(r *rig) { test(r, server.Load()) })
		})
	}
}

func TestCallGivesATasksMessagesAsProgressThatRenewsItsTimeout(t *testing.T) {
	runWithTasks(t, 0, func(r *rig, _ *taskserver.Server) {
		var heard []string
		var last float64
		res, err := r.Call(r.t.Context(), "mcp__s__slow_job", []byte(`{"seconds":4}`), func(p messages.Progress) {
			equal(r, "progress increases", p.Progress > last, true)
			heard, last = append(heard, p.Message), p.Progress
		})
		r.must(err)
		equal(r, "the result", string(res.Raw), `{"content":[{"type":"text","text":"done"}]}`)
		equal(r, "progress", fmt.Sprint(heard), "[first half second half]")
		equal(r, "calls counted", r.status().Calls, 1)
	})
}

func TestCallGivesUpATaskThatHasNoNews(t *testing.T) {
	runWithTasks(t, 0, func(r *rig, server *taskserver.Server) {
		_, err := r.call("slow_job", `{"seconds":200}`)
		r.fails(err, messages.Timeout)
		synctest.Wait()
		equal(r, "cancellations", server.Count("tasks/cancel"), 1)
	})
}

func TestATasksQuestionsReachTheHost(t *testing.T) {
	runWithTasks(t, 5*time.Second, func(r *rig, _ *taskserver.Server) {
		equal(r, "the result", r.text("multi_input"), "accept accept")
	})
}

func TestCancellingACallCancelsItsTask(t *testing.T) {
	runWithTasks(t, time.Hour, func(r *rig, server *taskserver.Server) {
		for i, tool := range []string{"slow_job", "confirm_delete"} {
			p := r.begin(request(tool, `{"seconds":100}`))
			time.Sleep(time.Second)
			p.cancel()
			r.fails(p.wait(), messages.Cancelled)
			synctest.Wait()
			equal(r, "cancellations", server.Count("tasks/cancel"), i+1)
		}
		equal(r, "restarts", r.status().Restarts, 0)
	})
}

func TestATaskWhoseServerDiesIsOutcomeUnknown(t *testing.T) {
	runWithTasks(t, 0, func(r *rig, server *taskserver.Server) {
		p := r.begin(request("slow_job", `{"seconds":100}`))
		time.Sleep(time.Second)
		server.Crash()
		equal(r, "it is safe to retry", r.fails(p.wait(), messages.OutcomeUnknown).RetrySafe, false)
	})
}
