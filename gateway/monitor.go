package gateway

import (
	"cmp"
	"net/http"
	"time"

	"github.com/hermes-mcp/hermes-mcp/gateway/internal/metrics"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/calllog"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/page"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/logfile"
)

// callLogBytes is the size at which the call log is rotated.
const callLogBytes = 64 << 20

// pageAccess gives the command the source of the page, which `hermes-mcp ui` reads too.
type pageAccess = page.Access

// A monitor is what lets an operator see into a gateway.
type monitor struct {
	source *page.Local
	calls  metrics.Calls
	log    *calllog.Log // nil unless asked for
	page   http.Handler // nil without an admin token

	logArguments  bool
	stopObserving func()
}

func (m *monitor) start(g *Gateway) {
	opts := &g.opts
	if opts.CallLog != "" {
		secrets := []string{opts.AdminToken}
		for _, t := range opts.Tokens {
			secrets = append(secrets, t.Secret)
		}
		m.logArguments = opts.CallLogArguments
		m.log = calllog.Start(calllog.Options{Name: "call log", Secrets: secrets, Logger: opts.Logger, Write: func(_ string, lines []byte) error {
			_, err := logfile.Writer{Path: opts.CallLog, MaxBytes: callLogBytes}.Write(lines)
			return err
		}})
	}
	source := page.LocalOf(&g.pageAccess)
	m.source = source
	source.System, source.Version, source.Launched = g.sys, cmp.Or(opts.Version, "dev"), time.Now()
	source.Sessions, source.Stopping = g.sessions.count, g.serving.Done()
	if opts.AdminToken != "" {
		m.page = page.New(page.Options{Source: source, Admin: g.access.isAdmin, Metrics: metrics.Handler(metrics.Sources{
			System: g.sys, Calls: &m.calls, Version: source.Version, Sessions: g.sessions.count, LostRecords: m.log.Lost,
		})})
	}
	m.stopObserving = backend.TreeOf(g.sys).Observe(m.observe)
}

// observe counts a finished call, and logs it.
func (m *monitor) observe(call *backend.Call, end backend.Ending) {
	m.source.CountCall()
	if m.page != nil {
		m.calls.Record(call, end)
	}
	if m.log != nil {
		m.log.Call(call, end, m.logArguments)
	}
}

func (m *monitor) stop() {
	m.stopObserving()
	m.log.Close()
}
