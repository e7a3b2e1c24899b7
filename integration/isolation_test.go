//go:build unix

package integration_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Promise 5: a broken server costs only its own tools, a stalled caller only
// itself, and nothing reaches the wrong caller.

func TestBrokenServersCostOnlyTheirOwnTools(t *testing.T) {
	t.Parallel()
	h := launch(t, &config.Config{Servers: []config.Server{
		{Name: "empty"},
		{Name: "missing", Command: "no-such-command"},
		{Name: "badurl", URL: "ftp://localhost"},
		child(t, "mute", faulty("mute")).Server,
		child(t, "frozen", faulty("freeze")).Server,
		child(t, "flap", faulty("flap")).Server,
		child(t, "flood", faulty("notification-flood:count=20000")).Server,
		child(t, "good", faults.Script{}).Server,
	}}, actors.Options{})
	// This is more than a pipe holds, and the frozen server reads none of it.
	big := encode(map[string]string{"text": strings.Repeat("x", 1<<20)})
	for _, server := range []string{"mute", "frozen", "frozen", "flap", "flood"} {
		h.begin(h.ctx, request(server, "echo", big))
	}
	for n := range 50 {
		equal(t, "the count", h.call("good", "counter", ""), strconv.Itoa(n+1))
	}
	equal(t, "the good tools are listed", h.offers("good", "echo"), true)
	equal(t, "the mute server", h.status("mute").State, messages.Connecting)
}

func TestAStalledCallerCostsOnlyItself(t *testing.T) {
	t.Parallel()
	h := start(t, child(t, "s", faults.Script{}).Server)
	h.Events(h.ctx) // never read
	stalled, resume := make(chan struct{}), make(chan struct{})
	req := request("s", "sleep", `{"steps":2000}`)
	stall := sync.OnceFunc(func() {
		close(stalled)
		<-resume
	})
	req.Caller.Progress = func(messages.Progress) { stall() }
	done := h.begin(h.ctx, req)
	<-stalled
	h.call("s", "echo", "")
	close(resume)
	must(t, <-done)
}

func TestProgressReachesOnlyItsCaller(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		s := on(faults.Script{})
		s.Parallel = true
		h := start(t, s.Server)
		together(20, func(i int) {
			name := fmt.Sprint("caller ", i)
			req := request("s", "sleep", fmt.Sprintf(`{"ms":30,"steps":3,"text":%q}`, name))
			req.Meta = json.RawMessage(`{"progressToken":1}`)
			var heard []string
			req.Caller.Progress = func(p messages.Progress) { heard = append(heard, p.Message) }
			res, err := h.Do(h.ctx, req)
			if err != nil || res.Text() != name || !slices.Equal(heard, []string{name, name, name}) {
				t.Errorf("%s heard %q, and got %q, %v", name, heard, res.Text(), err)
			}
		})
	})
}

func TestAQuestionReachesItsCallerOrNobody(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		s := on(faults.Script{})
		s.Parallel = true
		h := startWith(t, actors.Options{Gateway: true}, s.Server)
		bystander := request("s", "sleep", forever)
		bystander.Caller.Ask = func(context.Context, messages.Question) (json.RawMessage, error) {
			t.Error("the question reached another caller")
			return nil, errors.New("not mine")
		}
		h.begin(h.ctx, bystander)
		s.await(t, 1, faults.Called, "sleep")

		asker := request("s", "ask", "")
		asker.Caller.Ask = func(context.Context, messages.Question) (json.RawMessage, error) {
			return json.RawMessage(`{"action":"accept","content":{"colour":"teal"}}`), nil
		}
		res, err := h.Do(h.ctx, asker)
		must(t, err)
		// Without a stream or a result to carry it, a question could be either caller's.
		traceable := res.Modern || s.Kind() == config.HTTP
		equal(t, "answered", strings.Contains(res.Text(), "teal"), traceable)
	})
}

func TestCredentialsReachOnlyTheirServer(t *testing.T) {
	t.Setenv("HOST_API_KEY", "of-the-host")
	a, b := child(t, "a", faults.Script{}), child(t, "b", faults.Script{})
	a.PassEnv = []string{"HOST_API_KEY"}
	elsewhere := remote(t, "elsewhere", faults.Script{})
	moved := config.Server{
		Name: "moved", Headers: map[string]string{"X-Api-Key": "of-the-origin"},
		URL: serve(t, http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect)),
	}
	h := start(t, a.Server, b.Server, moved)
	equal(t, "with pass_env", h.call("a", "env", `{"name":"HOST_API_KEY"}`), "value=of-the-host")
	equal(t, "without", h.call("b", "env", `{"name":"HOST_API_KEY"}`), "value=")
	equal(t, "after a redirect", h.call("moved", "header", `{"name":"X-Api-Key"}`), "value=")
}

func TestTwoSystemsShareNothing(t *testing.T) {
	t.Parallel()
	for name, opts := range map[string]actors.Options{"apart": {}, "in one actor system": {ActorSystem: actorSystem(t)}} {
		t.Run(name, func(t *testing.T) {
			s := child(t, "s", faults.Script{})
			a, b := startWith(t, opts, s.Server), startWith(t, opts, s.Server)
			pid := b.pid("s")
			equal(t, "one process serves both", a.pid("s") == pid, false)
			for range 3 {
				_, err := a.try("s", "fail", "")
				must(t, err)
			}
			a.fails(messages.BreakerOpen, "s", "fail", "")
			_, err := b.try("s", "fail", "")
			must(t, err)
			equal(t, "the other's process", b.pid("s"), pid)
			must(t, a.sys.Close())
			equal(t, "the other's process after Close", b.pid("s"), pid)
		})
	}
}
