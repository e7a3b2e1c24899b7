package transports

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/auth/httpclient"
	"github.com/hermes-mcp/hermes-mcp/internal/util/ctxvalues"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// linger is how long a response may stay open after its reply. Reading it to
	// the end lets the connection be used again.
	linger = time.Second
	// shutdownWait is given to the last notifications and answers, and again to the DELETE.
	shutdownWait = 2 * time.Second
)

// HTTP connects to a URL by Streamable HTTP or legacy SSE, whichever the entry
// asks for or the server speaks. The client adds credentials and decides on
// redirects; it must have no Timeout, and nil means [http.DefaultClient]. The
// context bounds only connecting.
//
// An HTTP failure fails only its own request, and the Conn lives on.
func HTTP(ctx context.Context, url string, client *http.Client, opts Options) (*Conn, error) {
	opts = opts.withDefaults()
	if client == nil {
		client = http.DefaultClient
	}
	target, err := parseURL(url)
	if err != nil {
		return nil, err
	}
	if opts.Server.Transport == config.SSE && opts.Server.NoSSE {
		return nil, permanent("Turn off strict_redirect_headers, or use Streamable HTTP.",
			errors.New("strict redirects rule out the SSE transport, whose server chooses where messages go"))
	}
	c, err := negotiate(ctx, opts, true, func(ctx context.Context, opts Options, m mode) (*Conn, error) {
		return newHTTPTransport(opts, m, client, target).conn.connect(ctx)
	})
	if err != nil {
		return nil, connectFailure(task.Try(func() error { return diagnose(ctx, client, target, opts, err) }))
	}
	return c, nil
}

func parseURL(text string) (*url.URL, error) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
		// The URL is not quoted, since there is no telling where its secrets are.
		return nil, permanent("Correct the entry's url.", errors.New("the URL needs http:// or https:// and a host"))
	}
	return u, nil
}

// An httpTransport is the transport over Streamable HTTP or legacy SSE. Every frame is a POST.
type httpTransport struct {
	conn    *Conn
	session *httpSession
	sender  *oneWaySender
	stream  *getStream // nil unless the server is a legacy one on Streamable HTTP
	// guessedSSE says that neither the entry nor an earlier connection vouches for legacy SSE.
	guessedSSE bool
}

func newHTTPTransport(opts Options, m mode, client *http.Client, target *url.URL) *httpTransport {
	kind := config.HTTP
	if m == modeSSE {
		kind = config.SSE
	}
	c := newConn(opts, m, kind)
	s := &httpSession{conn: c, client: client, url: target, shownURL: httpclient.Display(target)}
	t := &httpTransport{conn: c, session: s, sender: newOneWaySender(s)}
	if m == modeInitialize {
		t.stream = newGETStream(s)
	}
	t.guessedSSE = opts.Server.Transport != config.SSE && !opts.Memory.connected
	c.transport = t
	return t
}

// sendInitialized puts up with a server that dislikes the frame, since many work
// anyway. Then it opens the GET stream.
func (t *httpTransport) sendInitialized(ctx context.Context, frame []byte, took time.Duration) error {
	began := time.Now()
	err := t.sender.post(ctx, frame)
	status, ok := errors.AsType[*statusError](err)
	if ok && (status.unsupported() || status.code == http.StatusInternalServerError) || errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		t.conn.warnings.report(faultUndelivered, "the server did not take "+methodInitialized, []byte(err.Error()))
		err = nil
	}
	if err == nil && t.stream != nil {
		t.stream.start(took + time.Since(began))
	}
	return err
}

func (t *httpTransport) prepare(cl *call, req *Request) {
	if req != nil {
		cl.values = req.Context
	}
	cl.ctx, cl.stop = context.WithCancel(ctxvalues.With(t.conn.ctx, cl.values))
	cl.header = t.session.postHeader()
	if !t.conn.modern {
		return
	}
	cl.header.Set(mcpheader.Method, cl.method)
	if req != nil && mcpheader.NameKey(cl.method) != "" {
		cl.header.Set(mcpheader.Name, mcpheader.Encode(req.Name))
		bindings, _ := mcpheader.Bindings(req.InputSchema) // List leaves out the invalid ones
		mcpheader.Mirror(cl.header, bindings, req.Arguments)
	}
}

func (t *httpTransport) send(cl *call) {
	t.conn.tasks.Go(func() {
		if relay := t.conn.relay; relay != nil {
			relay.initializing.Wait(cl.ctx)
		}
		// A question that the tool asks on the GET stream is lost until that is open.
		if cl.method == string(messages.CallTool) && t.stream != nil {
			t.stream.start(0) // A transparent client may never have ended its handshake.
			<-t.stream.opening.Done()
		}
		if cl.claim() {
			httpCall{cl, t.conn, t.session, t.stream}.run()
		}
	})
}

func (t *httpTransport) abort(cl *call) bool {
	// With legacy SSE the reply has another way to come, and may still do so.
	if t.session.sseEndpoint == nil || cl.done.Load() || cl.stage.Load() != written {
		cl.stop()
	}
	return t.conn.modern
}

func (*httpTransport) release(cl *call) {
	if cl.ctx.Err() == nil {
		time.AfterFunc(linger, cl.stop)
	}
}

func (t *httpTransport) classify(cl *call, rpc *messages.RPCError, hasID bool) error {
	return httpCall{cl, t.conn, t.session, t.stream}.classifyError(rpc, hasID)
}

func (t *httpTransport) sendOneWay(frame []byte, about *call) {
	m := oneWay{frame: frame}
	if about != nil {
		m.values = about.values
	}
	t.sender.enqueue(m)
}

func (*httpTransport) stop() {} // the end of the Conn's context has done it

// close ends the session. The server forgets it in time anyway, so a failure is
// not an error.
func (t *httpTransport) close() error {
	t.sender.close()
	if t.session.id.Load() == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), shutdownWait)
	defer cancel()
	if resp, err := t.session.fetch(ctx, http.MethodDelete, t.session.header("application/json, "+sse.ContentType)); err == nil {
		resp.Body.Close()
	}
	return nil
}

// endpointWait is how long a server that is only suspected of speaking legacy
// SSE has to name its endpoint.
const endpointWait = 5 * time.Second

// open opens the stream of the legacy SSE transport, and waits for the
// endpoint. The Conn then lasts as long as the stream does.
func (t *httpTransport) open(ctx context.Context) error {
	if t.conn.Info().Transport != config.SSE {
		return nil
	}
	if t.guessedSSE {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, endpointWait, wrongModeError{context.DeadlineExceeded})
		defer cancel()
	}
	opened := make(chan error, 1)
	t.conn.tasks.Go(func() {
		ctx, cancel := context.WithCancel(t.conn.ctx)
		defer cancel()
		resp, err := t.session.fetch(ctx, http.MethodGet, t.session.header(sse.ContentType))
		if err != nil {
			opened <- err
			return
		}
		defer resp.Body.Close()
		if !opensStream(resp) {
			opened <- notSSE(t.session.readStatus(resp, cancel))
			return
		}
		events := sse.NewReader(resp.Body, t.conn.maxBytes)
		t.session.sseEndpoint, err = t.readEndpoint(events, resp)
		opened <- err
		if err == nil {
			err = (&decoder{conn: t.conn}).events(events)
			t.conn.fail(fmt.Errorf("the event stream of %s ended: %w", t.session.shownURL, err))
		}
	})
	select {
	case err := <-opened:
		return err
	case <-t.conn.ctx.Done():
		return t.conn.Err()
	case <-ctx.Done():
		return fmt.Errorf("%s named no SSE endpoint: %w", t.session.shownURL, context.Cause(ctx))
	}
}

func notSSE(status *statusError) error {
	if status.code == http.StatusUnauthorized {
		return status.failure()
	}
	return wrongModeError{status.failure()}
}

func (t *httpTransport) readEndpoint(events *sse.Reader, resp *http.Response) (*url.URL, error) {
	for {
		event, err := events.Next()
		if err != nil {
			return nil, wrongModeError{fmt.Errorf("the stream of %s ended without an SSE endpoint: %w", t.session.shownURL, err)}
		}
		if event.Name != "endpoint" {
			continue
		}
		base, origin := t.session.url, httpclient.OriginOf(t.session.url)
		if resp.Request != nil && httpclient.OriginOf(resp.Request.URL) == origin {
			base = resp.Request.URL // after a redirect
		}
		endpoint, err := base.Parse(strings.TrimSpace(string(event.Data)))
		if err != nil {
			return nil, permanent("Report this to the server's maker.", fmt.Errorf("%s named an SSE endpoint that is not a URL", t.session.shownURL))
		}
		if httpclient.OriginOf(endpoint) != origin {
			return nil, permanent("If you trust that origin, put it in the entry's url.",
				fmt.Errorf("%s named an SSE endpoint on another origin: %s", t.session.shownURL, t.conn.quote([]byte(httpclient.Display(endpoint)))))
		}
		endpoint.User = t.session.url.User
		return endpoint, nil
	}
}
