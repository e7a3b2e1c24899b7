package cluster

import (
	"errors"
	"flag"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // The command line may still choose another.
	goleak.VerifyTestMain(m)
}

func TestWhenAForwardedCallIsSentAgain(t *testing.T) {
	says := func(line string) http.HandlerFunc {
		return func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, line+"\n") }
	}
	breaks := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }
	for name, c := range map[string]struct {
		// first answers the first request. A second gets a result.
		first    http.HandlerFunc
		harmless bool
		timeout  time.Duration
		// want is empty if the call is sent again.
		want messages.ErrorKind
	}{
		"not the owner":         {first: says(`{"moved":{}}`)},
		"turned away":           {first: http.NotFound},
		"lost":                  {first: breaks, want: messages.OutcomeUnknown},
		"lost, and harmless":    {first: breaks, harmless: true},
		"garbled":               {first: says(`{"result":`), want: messages.OutcomeUnknown},
		"ended without a word":  {first: says(`{"log":{}}`), want: messages.OutcomeUnknown},
		"unknown at its owner":  {first: says(`{"error":{"kind":"outcome unknown"}}`), want: messages.OutcomeUnknown},
		"silent past a timeout": {first: func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }, timeout: time.Millisecond, want: messages.Timeout},
	} {
		t.Run(name, func(t *testing.T) {
			var requests atomic.Int32
			owner := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if requests.Add(1) == 1 {
					c.first(w, r)
				} else {
					says(`{"result":{"raw":{}}}`)(w, r)
				}
			}))
			owner.EnableHTTP2 = true
			owner.StartTLS()
			defer owner.Close()
			n := &Node{times: schedule(DefaultLease), ctx: t.Context(), transport: owner.Client().Transport.(*http.Transport)}
			n.dir = newDirectory(n)
			n.dir.peers["b"] = &peer{name: "b", client: n.clientFor("b", owner.Listener.Addr().String()), claims: map[string]int64{"s": 1}}
			entry := new(config.Config).Resolve(config.Server{Name: "s", Command: "x", Policy: config.Policy{Timeout: c.timeout}})

			call := &backend.Call{Began: time.Now(), Target: backend.Target{Entry: &entry, Tool: &messages.Tool{ReadOnly: c.harmless}}}
			_, err := (&ownerBackend{node: n, key: backend.Key{Server: "s"}, entry: &entry}).Do(t.Context(), call)
			e, _ := errors.AsType[*messages.Error](err)
			if c.want == "" && (err != nil || requests.Load() != 2) || c.want != "" && (e == nil || e.Kind != c.want || e.RetrySafe || requests.Load() > 1) {
				t.Errorf("%d requests ended in %v", requests.Load(), err)
			}
		})
	}
}
