package gateway

import (
	"cmp"
	"net/http"
	"time"

	"github.com/hermes-mcp/hermes-mcp/gateway/internal/calllog"
	"github.com/hermes-mcp/hermes-mcp/gateway/internal/metrics"
	"github.com/hermes-mcp/hermes-mcp/gateway/internal/page"
	"github.com/hermes-mcp/hermes-mcp/internal/util/logfile"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// callLogBytes is the size at which the call log is rotated.
const callLogBytes = 64 << 20

// A monitor is what lets an operator see into a gateway.
type monitor struct {
	calls metrics.Calls
	log   *calllog.Log // nil unless asked for
	page  http.Handler // nil without an admin token
}

func (m *monitor) start(g *Gateway) {
	opts := &g.opts
	if opts.CallLog != "" {
		secrets := []string{opts.AdminToken}
		for _, t := range opts.Tokens {
			secrets = append(secrets, t.Secret)
		}
		m.log = calllog.Start(logfile.Writer{Path: opts.CallLog, MaxBytes: callLogBytes},
			calllog.Options{Arguments: opts.CallLogArguments, Secrets: secrets, Logger: opts.Logger})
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
}

// record counts a finished call, and logs it.
func (m *monitor) record(r *request, req *messages.Request, began time.Time, res messages.Result, err error) {
	e, took := r.client.endpoint, time.Since(began)
	server, outcome := metrics.Classify(res, err)
	m.calls.Record(e.profile, e.view, server, outcome, took)
	if m.log != nil {
		m.log.Record(calllog.Call{
			Began: began, Duration: took, Config: e.view.Config(), Profile: e.profile,
			Token: r.client.owner.name, Client: r.client.key, ClientName: cmp.Or(r.state.name, jsonrpc.GetString(r.meta.info, "name")),
			Method: r.method, Server: server, Name: req.Name, Arguments: req.Arguments, Outcome: outcome.String(),
		})
	}
}
