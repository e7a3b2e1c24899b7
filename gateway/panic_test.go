package gateway_test

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rs/zerolog"

	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
)

type panickingStream struct{}

func (panickingStream) Read([]byte) (int, error)  { panic("in Read") }
func (panickingStream) Write([]byte) (int, error) { panic("in Write") }

func TestAPanicInAStreamEndsOnlyItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, server("a", legacy))
		other := r.join(kind{"stream", legacy})
		idle, stdin := io.Pipe()
		defer stdin.Close()
		for want, err := range map[string]error{
			"in Read":  r.gw.ServeStream(t.Context(), panickingStream{}, io.Discard, gateway.Scope{}),
			"in Write": r.gw.ServeStream(t.Context(), io.MultiReader(strings.NewReader(ping+"\n"), idle), panickingStream{}, gateway.Scope{}),
		} {
			if p, ok := errors.AsType[*task.PanicError](err); !ok || p.Value != want {
				t.Errorf("got %v, want the panic %s", err, want)
			}
		}
		equal(t, other.call("a__echo", "{}"), "{}")
	})
}

// A panickingWriter panics once, when it is next asked for its header or written to.
type panickingWriter struct {
	*httptest.ResponseRecorder
	inHeader, inWrite atomic.Bool
}

func (w *panickingWriter) Header() http.Header {
	if w.inHeader.Swap(false) {
		panic("a secret")
	}
	return w.ResponseRecorder.Header()
}

func (w *panickingWriter) Write(p []byte) (int, error) {
	if w.inWrite.Swap(false) {
		panic("a secret")
	}
	return w.ResponseRecorder.Write(p)
}

func loggingRig(t *testing.T) (*rig, *bytes.Buffer) {
	log := new(bytes.Buffer)
	options := gateway.Options{Logger: zerolog.New(zerolog.SyncWriter(log)).Level(zerolog.ErrorLevel)}
	return setup{options: options}.start(t, server("a", legacy)), log
}

func TestAPanicInARequestIsItsError(t *testing.T) {
	const (
		meta = `"_meta":{"progressToken":1,"io.modelcontextprotocol/protocolVersion":"` + modern +
			`","io.modelcontextprotocol/clientCapabilities":{"roots":{}}}`
		listen = `{"id":1,"method":"subscriptions/listen","params":{` + meta + `}}`
	)
	// post returns the response to a request whose first notification panics.
	post := func(p *peer, body string, headers ...string) string {
		w := &panickingWriter{ResponseRecorder: httptest.NewRecorder()}
		w.inHeader.Store(true)
		p.rig.gw.ServeHTTP(w, p.build(http.MethodPost, body, headers...))
		equal(p.t, p.call("a__echo", "{}"), "{}")
		return w.Body.String()
	}
	for name, body := range map[string]string{"alone": listen, "in a batch": "[" + listen + "]"} {
		bubble(t, name, func(t *testing.T) {
			r, log := loggingRig(t)
			got := post(r.join(kind{"http", modern}), body, mcpheader.Method, "subscriptions/listen")
			contains(t, got, `"id":1,"error":{"code":-32603,"message":"the gateway panicked;`)
			equal(t, strings.Contains(got, "a secret"), false)
			contains(t, log.String(), "panic: a secret", "panickingWriter")
		})
	}
	bubble(t, "a call that can be resumed", func(t *testing.T) {
		p := newRig(t, server("a", legacy)).join(kind{"http", modern})
		contains(t, post(p, `{"id":1,"method":"tools/call","params":{"name":"a__sleep","arguments":{"ms":100,"steps":2},`+meta+`}}`), `"id":1,`, "panic")
	})
}

func TestAPanicInAHeartbeatIsLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, log := loggingRig(t)
		p := r.join(kind{"http", legacy})
		synctest.Wait()
		ctx, hangUp := context.WithCancel(t.Context())
		defer hangUp()
		w := &panickingWriter{ResponseRecorder: httptest.NewRecorder()}
		go r.gw.ServeHTTP(w, p.build(http.MethodGet, "").WithContext(ctx))
		synctest.Wait()
		w.inWrite.Store(true)
		time.Sleep(time.Minute)
		synctest.Wait()
		contains(t, log.String(), "panic: a secret")
		equal(t, p.call("a__echo", "{}"), "{}")
	})
}
