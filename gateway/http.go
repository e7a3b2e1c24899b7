package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/monitor/page"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// clientHeader lets clients that have no session and share a token tell
// themselves apart.
const clientHeader = "Hermes-Client"

// ServeHTTP serves Streamable HTTP, the health checks and the status page.
func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.ContentLength != 0 {
		// Even a body that we refuse is read by net/http, which also lifts this.
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(g.limits.WriteTimeout))
	}
	path := r.URL.Path
	server, named := strings.CutPrefix(path, "/mcp/")
	switch {
	case path == "/mcp":
		g.serveMCP(w, r, "")
	case named:
		g.serveMCP(w, r, strings.TrimSuffix(server, "/"))
	case path == "/healthz":
		health(w, g.running.Err() == nil && !g.closed())
	case path == "/readyz":
		health(w, g.serving.Err() == nil && !g.closed() && g.ready())
	case g.monitor.page != nil && page.Serves(path):
		g.servePage(w, r)
	default:
		http.Error(w, "not found; MCP is served at /mcp", http.StatusNotFound)
	}
}

func (g *Gateway) servePage(w http.ResponseWriter, r *http.Request) {
	if header := g.access.forbiddenHeader(r); header != "" {
		http.Error(w, "the "+header+" header names a host that is not allowed", http.StatusForbidden)
		return
	}
	// net/http lifts this when the response is over.
	_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(g.limits.WriteTimeout))
	g.monitor.page.ServeHTTP(w, r)
}

func health(w http.ResponseWriter, ok bool) {
	w.Header().Set("Cache-Control", "no-store")
	if ok {
		http.Error(w, "ok", http.StatusOK)
	} else {
		http.Error(w, "unavailable", http.StatusServiceUnavailable)
	}
}

func (g *Gateway) closed() bool {
	select {
	case <-g.sys.Done():
		return true
	default:
		return false
	}
}

// ready reports whether every required server would take a call.
func (g *Gateway) ready() bool {
	lacking := func(s messages.Status) bool {
		usable := (s.State == messages.Ready || s.State == messages.Draining || s.State == messages.Idle) && s.Breaker != messages.BreakerIsOpen
		return s.Required && s.Instance == "" && s.State != messages.Disabled && !usable
	}
	return !slices.ContainsFunc(g.sys.Profiles(), func(profile string) bool {
		return slices.ContainsFunc(g.sys.Profile(profile).Status(), lacking)
	})
}

func (g *Gateway) serveMCP(w http.ResponseWriter, r *http.Request, server string) {
	x := &httpResponder{g: g, w: w, r: r}
	if header := g.access.forbiddenHeader(r); header != "" {
		x.refuse(http.StatusForbidden, "the %s header names a host that is not allowed", header)
		return
	}
	if allowOrigin(w, r) {
		return
	}
	who, ok := g.access.authenticate(r)
	if !ok {
		w.Header().Set("WWW-Authenticate", `Bearer realm="hermes-mcp"`)
		x.refuse(http.StatusUnauthorized, "a valid bearer token is needed")
		return
	}
	x.who = who
	e, err := g.endpoints.get(Scope{Profile: who.profile, Server: server})
	if err != nil {
		x.refuse(http.StatusNotFound, "%.300v", err)
		return
	}
	var s *session
	secret := r.Header.Get(mcpheader.SessionID)
	if secret != "" {
		s = g.sessions.use(secret, who, e)
	}
	if s != nil {
		defer g.sessions.done(s)
	}

	switch {
	case r.Method == http.MethodPost:
		g.post(x, e, s)
	case secret == "" || r.Method != http.MethodGet && r.Method != http.MethodDelete:
		w.Header().Set("Allow", "POST, GET, DELETE")
		x.refuse(http.StatusMethodNotAllowed, "use POST, or GET or DELETE with a session")
	case s == nil:
		x.refuse(http.StatusNotFound, noSession)
	case r.Method == http.MethodGet:
		g.get(x, s)
	default:
		g.sessions.close(s)
		w.WriteHeader(http.StatusNoContent)
	}
}

const noSession = "the session has ended; send initialize for a new one"

// post serves a POST. Its session is nil if it names none that exists.
func (g *Gateway) post(x *httpResponder, e *endpoint, s *session) {
	defer x.releaseBody()
	body, err := x.readBody(s)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		x.finish(refusal(tooLarge(g.policy.MaxMessageBytes)))
		return
	} else if errors.Is(err, errNoRoom) {
		x.finish(refusal(busy("%v", err)))
		return
	} else if err != nil {
		x.refuse(http.StatusBadRequest, "the body was cut short")
		return
	}
	g.work.Add()
	defer g.work.Done()

	in := parseInbound(body, g.policy.MaxDepth)
	if in.message.Method != "initialize" {
		if s != nil {
			x.finish(s.serve(x, in, x.scratch[:0]))
			return
		}
		if x.r.Header.Get(mcpheader.SessionID) != "" && x.r.Header.Get(mcpheader.Method) == "" {
			x.refuse(http.StatusNotFound, noSession)
			return
		}
	}

	// A client without a session lasts for this request, unless it initializes.
	c, who := newClient(g, e), x.who
	c.owner = who
	c.sessionlessKey = x.sessionlessKey()
	detach := context.AfterFunc(x.r.Context(), c.stop)
	a := c.serve(x, in, x.scratch[:0])
	if !detach() || !c.currentState().initialized {
		defer c.stop()
	} else if opened := g.sessions.open(c); opened != nil {
		x.w.Header().Set(mcpheader.SessionID, opened.secret)
		g.opts.Logger.Debug().Str("client", c.id).Str("profile", who.profile).Str("token", printable.Line(who.name)).Msg("session opened")
	} else {
		c.close()
		full := g.sessions.full()
		a = response{frame: full.frame(nil, in.message.ID), status: full.status}
	}
	x.finish(a)
}

// get streams the notifications of a session that belong to no request.
func (g *Gateway) get(x *httpResponder, s *session) {
	if parseAccept(x.r.Header).events == notAccepted {
		x.refuse(http.StatusNotAcceptable, "a GET must accept text/event-stream")
		return
	}
	ctx, stop := context.WithCancel(s.ctx)
	defer stop()
	defer context.AfterFunc(x.r.Context(), stop)()
	g.sessions.listen(s, stop)
	s.streams.Add(1)
	s.listened.Store(true)
	defer s.streams.Add(-1)

	defer x.close()
	if l := s.listing(); !l.partial {
		s.notifier.setBaseline(l)
	}
	x.keepAlive()
	if p := s.passthrough.Load(); p != nil {
		p.routes.listen(x)
	}
	if !s.awaitMediated(ctx) {
		return
	}
	s.notifier.run(ctx, s.client, topics(), func(n notice) bool {
		return x.send(notificationTo(s.account, n.method, n.params)) && x.flush()
	})
}
