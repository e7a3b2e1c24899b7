package gateway

import (
	"cmp"
	"crypto/sha256"
	"crypto/subtle"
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

func (g *Gateway) startMonitor() {
	m, opts := &g.monitor, &g.opts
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
			System: g.sys, Version: version, Sessions: g.sessions.count, Admin: g.isAdmin,
			Metrics: metrics.Handler(metrics.Sources{
				System: g.sys, Calls: &m.calls, Version: version, Sessions: g.sessions.count, LostRecords: m.log.Lost,
			}),
		})
	}
}

// isAdmin reports whether a request bears the admin token. One that a client also
// holds is no admin token.
func (g *Gateway) isAdmin(r *http.Request) bool {
	token := bearerToken(r)
	got, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(g.opts.AdminToken))
	if subtle.ConstantTimeCompare(got[:], want[:]) == 0 {
		return false
	}
	_, shared := g.keys.find(token)
	return !shared
}

func (g *Gateway) servePage(w http.ResponseWriter, r *http.Request) {
	if header := g.foreign(r); header != "" {
		http.Error(w, "the "+header+" header names a host that is not allowed", http.StatusForbidden)
		return
	}
	// net/http lifts this when the response is over.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(g.limits.WriteTimeout))
	g.monitor.page.ServeHTTP(w, r)
}

func (r *request) account(req *messages.Request, began time.Time, res messages.Result, err error) {
	m, e, took := &r.g.monitor, r.client.endpoint, time.Since(began)
	server, outcome := metrics.Classify(res, err)
	m.calls.Record(e.profile, e.view, server, outcome, took)
	if m.log != nil {
		m.log.Record(calllog.Call{
			Began: began, Duration: took, Config: e.view.Config(), Profile: e.profile,
			Token: r.client.token, Client: r.identity(), ClientName: cmp.Or(r.terms.name, jsonrpc.GetString(r.meta.info, "name")),
			Method: r.method, Server: server, Name: req.Name, Arguments: req.Arguments, Outcome: outcome.String(),
		})
	}
}
