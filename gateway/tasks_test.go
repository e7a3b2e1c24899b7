package gateway_test

import (
	"cmp"
	"fmt"
	"net"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/taskserver"
)

const takesTasks = `{"elicitation":{},"extensions":{"io.modelcontextprotocol/tasks":{}}}`

// A taskRig has one server, "s", whose tools run as tasks.
type taskRig struct {
	*rig
	latest atomic.Pointer[taskserver.Server]
	starts atomic.Int32
}

func newTaskRig(t *testing.T, upstream string, cfg config.Config) *taskRig {
	r, started := &taskRig{}, make(chan net.Conn, 100)
	entry := config.Server{Name: "s", Command: "none", Protocol: config.Legacy}
	if upstream == modern {
		entry.Protocol = config.Stateless
	}
	cfg.Servers = append(cfg.Servers, entry)
	r.rig = setup{config: cfg, started: started}.start(t)
	go func() {
		for {
			select {
			case conn := <-started:
				r.starts.Add(1)
				r.latest.Store(taskserver.Start(conn, upstream == modern))
			case <-t.Context().Done():
				return
			}
		}
	}()
	synctest.Wait()
	return r
}

func (r *taskRig) asked(method string) int { synctest.Wait(); return r.latest.Load().Count(method) }

// begin calls a tool as a task, in the peer's form, and returns the params that name it.
func (p *peer) begin(tool, arguments string) string {
	p.t.Helper()
	m := p.once("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s,"task":{}}`, tool, arguments))
	id := cmp.Or(m.Get("result.task.taskId").Str, m.Get("result.taskId").Str)
	if id == "" || strings.Contains(m.Raw, "upstream") {
		p.t.Fatalf("this is no handle of ours: %s", m.Raw)
	}
	return `{"taskId":"` + id + `"}`
}

// finish answers a task's questions, and returns its last state with its result or its error.
func (p *peer) finish(task string) (status string, outcome jsontest.Value) {
	p.t.Helper()
	if p.revision != modern {
		outcome = p.request("tasks/result", task)
		return p.request("tasks/get", task).Get("result.status").Str, outcome
	}
	for ; ; time.Sleep(time.Second) {
		outcome = p.request("tasks/get", task).Get("result")
		for key := range outcome.Get("inputRequests").Map() {
			p.request("tasks/update", strings.TrimSuffix(task, "}")+fmt.Sprintf(`,"inputResponses":{%q:%s}}`, key, p.answer))
		}
		if status := outcome.Get("status").Str; status != "working" && status != "input_required" {
			return status, outcome
		}
	}
}

func TestTasksWorkInBothFormsAndBetweenThem(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		r := newTaskRig(t, upstream, config.Config{})
		p := r.connect(peer{kind: k, capabilities: takesTasks})
		status, outcome := p.finish(p.begin("s__multi_input", "{}"))
		equal(t, status+": "+outcome.Get("result.content.0.text").Str, "completed: accept accept")
		lacks(t, outcome.Raw+fmt.Sprint(p.heard), "upstream")

		status, outcome = p.finish(p.begin("s__failing_job", "{}"))
		equal(t, status, map[string]string{legacy: "failed", modern: "completed"}[k.revision])
		equal(t, outcome.Get("result.isError").Bool(), true)

		status, outcome = p.finish(p.begin("s__protocol_error_job", "{}"))
		equal(t, status+": "+outcome.Get("error.message").Str, "failed: it broke")

		waiting := p.begin("s__confirm_delete", "{}")
		time.Sleep(time.Second)
		equal(t, p.request("tasks/get", waiting).Get("result.status").Str, "input_required")
		equal(t, p.call("s__greet", `{"name":"you"}`), "Hello, you!") // It holds no slot of a serial server.
		p.request("tasks/cancel", waiting)
		equal(t, p.request("tasks/get", waiting).Get("result.status").Str, "cancelled")
		equal(t, r.asked("tasks/cancel"), 1)

		lost := p.begin("s__confirm_delete", "{}")
		time.Sleep(time.Second)
		r.latest.Load().Crash()
		synctest.Wait()
		status, outcome = p.finish(lost)
		contains(t, status+outcome.Get("error.message").Str, "failed", "outcome unknown")
	})
}

func TestAClientThatKnowsNoTasksJustGetsTheResult(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		r := newTaskRig(t, upstream, config.Config{})
		p := r.join(k)
		lacks(t, p.request("tools/list", "{}").Raw, "required")
		equal(t, p.call("s__multi_input", "{}"), "accept accept")
		before := r.asked("tasks/get")
		equal(t, p.call("s__slow_compute", `{"seconds":1}`), "done")
		equal(t, r.asked("tasks/get"), before) // It needs none.
	})
}

func TestALiveTaskKeepsItsWorkerAndOutlastsTheTimeout(t *testing.T) {
	for _, era := range []string{legacy, modern} {
		bubble(t, era, func(t *testing.T) {
			r := newTaskRig(t, era, config.Config{Policy: config.Policy{IdleTimeout: time.Second, MaxLifetime: 2 * time.Second, Timeout: 3 * time.Second}})
			p := r.connect(peer{kind: kind{"stream", era}, capabilities: takesTasks})
			task := p.begin("s__slow_compute", `{"seconds":20}`)
			time.Sleep(15 * time.Second)
			equal(t, p.request("tasks/get", task).Get("result.statusMessage").Str, "second half")
			status, _ := p.finish(task)
			equal(t, status, "completed")
			equal(t, r.starts.Load(), 1)
		})
	}
}

func TestASlowCallBecomesATaskThatOnlyItsOwnerCanFetchAfterADisconnect(t *testing.T) {
	eachPairing(t, func(t *testing.T, k kind, upstream string) {
		slow := server("s", upstream)
		slow.Policy.TaskAfter = 2 * time.Second
		r := setup{options: gateway.Options{Tokens: []config.Token{{Name: "other", Secret: "other-token-0123456789"}}}}.start(t, slow)
		p := r.connect(peer{kind: k, capabilities: takesTasks})
		equal(t, p.call("s__sleep", `{"ms":1000}`), "slept")
		contains(t, p.call("s__ask", "{}"), "teal")
		equal(t, r.join(k).call("s__sleep", `{"ms":5000}`), "slept")
		task := p.begin("s__sleep", `{"ms":60000}`)
		stranger := r.connect(peer{kind: k, capabilities: takesTasks, name: "another"})
		equal(t, stranger.request("tasks/get", task).Get("error.code").Raw, "-32602")
		equal(t, stranger.request("tasks/cancel", task).Get("error.code").Raw, "-32602")

		p.hangUp()
		time.Sleep(10 * time.Minute)
		if k.transport == "http" {
			thief := r.connect(peer{kind: k, capabilities: takesTasks, token: "other-token-0123456789"})
			equal(t, thief.request("tasks/get", task).Get("error.code").Raw, "-32602")
		}
		back := r.connect(peer{kind: k, capabilities: takesTasks})
		status, outcome := back.finish(task)
		equal(t, status+" "+outcome.Get("result.content.0.text").Str, "completed slept")
		time.Sleep(time.Hour)
		equal(t, r.connect(peer{kind: k, capabilities: takesTasks}).request("tasks/get", task).Get("error.code").Raw, "-32602")
	})
}

func TestTasksAreBoundedInNumberAndBytes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newTaskRig(t, legacy, config.Config{Home: t.TempDir(), Gateway: config.Gateway{MaxTasks: 8, MaxClientBytes: 1 << 20}})
		p := r.join(kind{"stream", legacy})
		first, second := p.begin("s__slow_compute", `{"seconds":10,"bytes":2000000}`), p.begin("s__slow_compute", `{"seconds":10,"bytes":2000000}`)
		contains(t, p.request("tools/call", `{"name":"s__slow_compute","task":{}}`).Raw, "max_tasks", "not sent")
		r.connect(peer{kind: kind{"http", legacy}}).begin("s__slow_compute", "{}")
		time.Sleep(time.Minute)
		for range 2 {
			_, outcome := p.finish(second)
			equal(t, len(outcome.Get("result.content.0.text").Str), 2000004)
		}
		equal(t, len(p.request("tasks/list", "{}").Get("result.tasks").Array()), 2)
		p.begin("s__slow_compute", "{}")
		equal(t, p.request("tasks/get", first).Get("error.code").Raw, "-32602")
	})
}

func TestAListenHearsOfItsOwnTasks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := newTaskRig(t, modern, config.Config{}).connect(peer{kind: kind{"http", modern}, capabilities: takesTasks})
		id := jsontest.Get(p.begin("s__slow_compute", `{"seconds":2}`), "taskId").Raw
		p.start("subscriptions/listen", `{"notifications":{"taskIds":[`+id+`,"upstream-0"]}}`)
		equal(t, p.next().Get("params.notifications.taskIds").Raw, "["+id+"]")
		time.Sleep(time.Minute)
		news := p.news("notifications/tasks")
		equal(t, news[len(news)-1].Get("params.result.content.0.text").Str, "done")
	})
}
