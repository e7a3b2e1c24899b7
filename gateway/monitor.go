package gateway

import (
	"cmp"
	"net/http"

	"github.com/hermes-mcp/hermes-mcp/gateway/internal/metrics"
	"github.com/hermes-mcp/hermes-mcp/gateway/internal/page"
	"github.com/hermes-mcp/hermes-mcp/internal/monitor/calllog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/util/logfile"
)

// callLogBytes is the size at which the call log is rotated.
const callLogBytes = 64 << 20

// A monitor is what lets an operator see into a gateway.
type monitor struct {
	calls metrics.Calls
	log   *calllog.Log // nil unless asked for
	page  http.Handler // nil without an admin token

	logArguments  bool
	stopObserving func() // nil if there is neither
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
	if opts.AdminToken != "" {
		version := cmp.Or(opts.Version, "dev")
		m.page = page.New(g.running, page.Options{
			System: g.sys, Version: version, Sessions: g.sessions.count, Admin: g.access.isAdmin, Panicked: g.logPanic,
			Metrics: metrics.Handler(metrics.Sources{
				System: g.sys, Calls: &m.calls, Version: version, Sessions: g.sessions.count, LostRecords: m.log.Lost,
			}),
		})
	}
	if m.log != nil || m.page != nil {
		m.stopObserving = backend.TreeOf(g.sys).Observe(m.observe)
	}
}

// observe counts a finished call, and logs it.
func (m *monitor) observe(call *backend.Call, end backend.Ending) {
	m.calls.Record(call, end)
	if m.log != nil {
		m.log.Call(call, end, m.logArguments)
	}
}

func (m *monitor) stop() {
	if m.stopObserving != nil {
		m.stopObserving()
	}
	m.log.Close()
}
