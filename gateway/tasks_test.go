package gateway_test

import (
	"cmp"
	"fmt"
	"net"
	"net/http"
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

func TestTasksWorkThroughAGatewayBehindAGateway(t *testing.T) {
	for hop, protocol := range map[string]config.Protocol{legacy: config.Legacy, modern: config.Stateless} {
		for _, era := range []string{legacy, modern} {
			bubble(t, hop+"-hop-"+era, func(t *testing.T) {
				far := newTaskRig(t, era, config.Config{})
				entry := config.Server{Name: "far", URL: "http://localhost/mcp/s", Protocol: protocol, Headers: map[string]string{"Authorization": "Bearer " + token}}
				near := setup{config: config.Config{Servers: []config.Server{entry}}, http: far.http}.start(t)
				equal(t, near.join(kind{"stream", legacy}).call("far__multi_input", "{}"), "accept accept")

				p := near.connect(peer{kind: kind{"stream", hop}, capabilities: takesTasks})
				status, outcome := p.finish(p.begin("far__multi_input", "{}"))
				equal(t, status+": "+outcome.Get("result.content.0.text").Str, "completed: accept accept")
				slow := p.begin("far__slow_job", `{"seconds":8}`)
				time.Sleep(7 * time.Second)
				equal(t, p.request("tasks/get", slow).Get("result.statusMessage").Str, "second half")
				p.request("tasks/cancel", slow)
				equal(t, far.asked("tasks/cancel"), 1)

				p.begin("far__slow_job", `{"seconds":600}`)
				time.Sleep(time.Second)
				equal(t, near.sys.Close(), nil)
				equal(t, far.asked("tasks/cancel"), 2)
			})
		}
	}
}

func TestATaskOutlivesAFewFailedPolls(t *testing.T) {
	for _, failures := range []int{5, 6} {
		bubble(t, fmt.Sprint(failures), func(t *testing.T) {
			r, s := playModern(t, config.Server{})
			p := r.connect(peer{kind: kind{"stream", modern}, capabilities: takesTasks})
			go s.answers("tools/call", "{'resultType':'task','taskId':'upstream','status':'working'}")
			task := p.begin("s__z", "{}")
			for range failures {
				id := jsontest.Get(strings.ReplaceAll(s.next(), "'", `"`), "id").Raw
				s.say("{'jsonrpc':'2.0','id':" + id + ",'error':{'code':-32603,'message':'the store is away'}}")
			}
			if failures == 5 {
				s.answers("tasks/get", "{'taskId':'upstream','status':'completed','result':{'content':[]}}")
				status, _ := p.finish(task)
				equal(t, status, "completed")
				return
			}
			s.answers("tasks/cancel", "{}")
			_, outcome := p.finish(task)
			contains(t, outcome.Get("error.message").Str, "outcome unknown", "the store is away")
		})
	}
}

func TestATaskIsAwaitedUntilItsOutcomeHasBeenFetched(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := newTaskRig(t, k.revision, config.Config{})
		p := r.connect(peer{kind: k, capabilities: takesTasks})
		task := p.begin("s__slow_compute", `{"seconds":1}`)
		time.Sleep(time.Minute)
		equal(t, r.gw.HasTasks(), true)
		if k.revision == legacy {
			equal(t, len(p.news("notifications/tasks/status")), 1)
		}
		p.finish(task)
		equal(t, r.gw.HasTasks(), false)
	})
}

func TestATaskCanBeFinishedWhileTheGatewayShutsDown(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		r := newTaskRig(t, k.revision, config.Config{})
		p := r.connect(peer{kind: k, capabilities: takesTasks})
		task := p.begin("s__confirm_delete", "{}")
		time.Sleep(time.Second)
		stopped := make(chan error, 1)
		go func() { stopped <- r.gw.Shutdown(t.Context()) }()
		synctest.Wait()
		contains(t, p.request("tools/call", call("s__greet", "{}")).Raw, "shutting down")
		var outcome jsontest.Value
		if k.revision == legacy {
			outcome = p.request("tasks/result", task)
		} else {
			_, outcome = p.finish(task)
		}
		equal(t, outcome.Get("result.content.0.text").Str, "accept")
		equal(t, <-stopped, nil)
	})
}

const (
	taskCall   = "{'name':'z','task':{}}"
	taskHandle = "{'task':{'taskId':'t','status':'working','ttl':600000}}"
	theTask    = "{'taskId':'t'}"
)

func TestATaskKeepsATransparentWorker(t *testing.T) {
	for name, policy := range map[string]config.Policy{"idle": {IdleTimeout: 5 * time.Second}, "lifetime": {MaxLifetime: 5 * time.Second}} {
		begin := func(t *testing.T) *conversation {
			policy.KeepaliveInterval = config.Off
			c := converse(t, "", config.Server{Policy: policy}).shakeHands()
			c.client.tells(c.server, requestOf("1", "tools/call", taskCall))
			time.Sleep(10 * time.Second) // Its lifetime ends during the call.
			c.server.tells(c.client, resultOf("1", taskHandle))
			time.Sleep(5 * time.Minute)
			c.exchange("2", "tasks/get", theTask, "{'taskId':'t','status':'completed'}")
			time.Sleep(9 * time.Minute)
			return c
		}
		bubble(t, name+" until its result is fetched", func(t *testing.T) {
			c := begin(t)
			c.exchange("3", "tasks/result", theTask, "{'content':[]}")
			time.Sleep(30 * time.Second)
			equal(t, c.server.hasEnded(), true)
		})
		bubble(t, name+" until it expires", func(t *testing.T) {
			c := begin(t)
			equal(t, c.server.hasEnded(), false)
			time.Sleep(2 * time.Minute)
			equal(t, c.server.hasEnded(), true)
		})
	}
}

func (e *end) hasEnded() bool {
	synctest.Wait()
	select {
	case _, open := <-e.lines:
		return !open
	default:
		return false
	}
}

func TestATransparentTaskWhoseProcessDiedIsOutcomeUnknown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := converse(t, "", config.Server{}).shakeHands()
		c.exchange("1", "tools/call", taskCall, taskHandle)
		c.server.conn.Close()
		c.restored()
		for method, want := range map[string]string{"tasks/get": "'status':'failed'", "tasks/result": "'error'"} {
			c.client.tells(c.server, requestOf("2", method, theTask))
			c.server.say("{'jsonrpc':'2.0','id':2,'error':{'code':-32602,'message':'no such task'}}")
			contains(t, c.client.next(), want, "outcome unknown")
		}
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

func TestATaskOnAClientsOwnInstanceOutlastsItsConnection(t *testing.T) {
	eachClient(t, func(t *testing.T, k kind) {
		own := server("s", legacy)
		own.Share, own.Policy.TaskAfter = config.ShareClient, time.Second
		r := newRig(t, own)
		p := r.connect(peer{kind: k, capabilities: takesTasks})
		task := p.begin("s__sleep", `{"ms":200000}`)
		if p.session != "" {
			p.do(http.MethodDelete, "")
		}
		p.hangUp()
		time.Sleep(10 * time.Minute)
		_, outcome := r.connect(peer{kind: k, capabilities: takesTasks}).finish(task)
		equal(t, outcome.Get("result.content.0.text").Str+outcome.Get("error").Raw, "slept")
	})
}
