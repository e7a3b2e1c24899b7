package transports

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/backoff"
	"github.com/hermes-mcp/hermes-mcp/internal/util/task"
	"github.com/hermes-mcp/hermes-mcp/internal/util/wait"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	// linger is how long a response may stay open after its reply. Reading it to
	// the end lets the connection be used again.
	linger = time.Second
	// A call waits for the GET stream until openingWait after the GET is written,
	// and longer where the handshake was slow. Some servers answer it only later.
	openingWait, maxOpeningWait = 250 * time.Millisecond, 3 * time.Second

	maxCouriers = 8                // POSTs of frames without a reply run at once
	tellWait    = 10 * time.Second // for one of them
	partingWait = 2 * time.Second  // for the last of them, and again for the DELETE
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
	c, err := negotiate(ctx, opts, true, func(d dialect) (*Conn, error) {
		c := newConn(opts, d)
		l := newHTTPLink(c, client, target)
		l.guessed = opts.Server.Transport != config.SSE && !opts.Memory.connected
		return c.connect(ctx)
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

// show returns a URL without the parts that hold credentials.
func show(u *url.URL) string {
	return (&url.URL{Scheme: u.Scheme, Host: u.Host, Path: u.Path, RawPath: u.RawPath}).String()
}

// An httpLink is the link over Streamable HTTP or legacy SSE. Every frame is a POST.
type httpLink struct {
	conn     *Conn
	client   *http.Client
	url      *url.URL
	shown    string
	endpoint *url.URL // where legacy SSE takes POSTs, or nil
	guessed  bool     // neither the entry nor an earlier connection says that the server speaks legacy SSE
	session  atomic.Pointer[string]
	deaf     chan struct{} // closed once it is known that there is no GET stream
	// opening lasts while the first GET is unanswered and worth waiting for. It is
	// nil without a GET stream.
	opening context.Context
	opened  context.CancelFunc

	// What has no reply may outlive the Conn, so that a last cancellation arrives.
	parting  context.Context
	part     context.CancelFunc
	couriers task.Group

	mu      sync.Mutex
	queue   [][]byte
	backlog int
	running int // couriers
	stopped bool
}

func newHTTPLink(c *Conn, client *http.Client, target *url.URL) *httpLink {
	l := &httpLink{conn: c, client: client, url: target, shown: show(target), deaf: make(chan struct{})}
	l.parting, l.part = context.WithCancel(context.Background())
	l.couriers.Panicked = c.panicked
	c.link = l
	info := c.Info()
	if info.Transport = config.HTTP; info.Memory.dialect == eventSource {
		info.Transport = config.SSE
	}
	c.info.Store(&info)
	return l
}

// header returns the headers of any request.
func (l *httpLink) header(accept string) http.Header {
	h := http.Header{"Accept": {accept}}
	if l.conn.modern {
		h.Set(mcpheader.ProtocolVersion, revision.Latest)
	} else if rev := l.conn.info.Load().Revision; rev != "" {
		h.Set(mcpheader.ProtocolVersion, rev)
	}
	if id := l.session.Load(); id != nil {
		h.Set(mcpheader.SessionID, *id)
	}
	return h
}

func (l *httpLink) postHeader() http.Header {
	h := l.header("application/json, " + sse.ContentType)
	h.Set("Content-Type", "application/json")
	return h
}

// inSession reports whether a request, nil for one without a reply, depends on
// state that the server can forget.
func (l *httpLink) inSession(cl *call) bool {
	return (l.session.Load() != nil || l.endpoint != nil) && (cl == nil || cl.method != methodInitialize)
}

func (l *httpLink) prepare(cl *call, req *Request) {
	cl.ctx, cl.stop = context.WithCancel(l.conn.ctx)
	cl.header = l.postHeader()
	if !l.conn.modern {
		return
	}
	cl.header.Set(mcpheader.Method, cl.method)
	if req != nil && mcpheader.NameKey(cl.method) != "" {
		cl.header.Set(mcpheader.Name, mcpheader.Encode(req.Name))
		bindings, _ := mcpheader.Bindings(req.InputSchema) // List leaves out the invalid ones
		mcpheader.Mirror(cl.header, bindings, req.Arguments)
	}
}

func (l *httpLink) send(cl *call) {
	l.conn.tasks.Go(func() {
		// A question that the tool asks on the GET stream is lost until that is open.
		if cl.method == string(messages.CallTool) && l.opening != nil {
			<-l.opening.Done()
		}
		if cl.begin() {
			l.carry(cl)
		}
	})
}

func (l *httpLink) abort(cl *call) bool {
	// With legacy SSE the reply has another way to come, and may still do so.
	if l.endpoint == nil || cl.done.Load() || cl.stage.Load() != written {
		cl.stop()
	}
	return l.conn.modern
}

func (*httpLink) release(cl *call) {
	if cl.ctx.Err() == nil {
		time.AfterFunc(linger, cl.stop)
	}
}

func (l *httpLink) tell(frame []byte) {
	l.mu.Lock()
	full := l.backlog > maxBacklog
	if !full && !l.stopped {
		l.queue, l.backlog = append(l.queue, frame), l.backlog+len(frame)+frameCost
		if l.running < maxCouriers {
			l.running++
			l.couriers.Go(l.courier)
		}
	}
	l.mu.Unlock()
	if full {
		l.conn.warn(faultBacklog, "dropped answers, because the server is not taking them", nil)
	}
}

// courier posts queued frames until there are none.
func (l *httpLink) courier() {
	for {
		l.mu.Lock()
		if len(l.queue) == 0 || l.parting.Err() != nil {
			l.running--
			l.mu.Unlock()
			return
		}
		frame := l.queue[0]
		l.queue[0], l.queue, l.backlog = nil, l.queue[1:], l.backlog-len(frame)-frameCost
		l.mu.Unlock()
		if err := l.insist(frame); err != nil && l.conn.Err() == nil {
			l.conn.warn(faultUndelivered, "the server did not take an answer or a cancellation", []byte(err.Error()))
		}
	}
}

// insist delivers a frame, and tries again for a while if the server is busy or away.
// A call waits for its answers, and one that arrives twice does no harm.
func (l *httpLink) insist(frame []byte) error {
	retry := backoff.Backoff{First: time.Second, Limit: tellWait}
	for until := time.Now().Add(tellWait); ; {
		err := l.deliver(l.parting, frame)
		if err == nil {
			return nil
		}
		f := failure.Of(err)
		status, refused := errors.AsType[*statusError](err)
		pause := max(retry.Next(0), f.RetryAfter)
		if f.Class != failure.Transient || refused && !status.passing() || pause > time.Until(until) || !wait.Sleep(l.conn.ctx, pause) {
			return err
		}
	}
}

// announce puts up with a server that dislikes the frame, since many work anyway.
func (l *httpLink) announce(ctx context.Context, frame []byte) error {
	err := l.deliver(ctx, frame)
	status, ok := errors.AsType[*statusError](err)
	if ok && (status.refusal() || status.code == http.StatusInternalServerError) || errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		l.conn.warn(faultUndelivered, "the server did not take "+methodInitialized, []byte(err.Error()))
		return nil
	}
	return err
}

// deliver posts a frame that has no reply.
func (l *httpLink) deliver(ctx context.Context, frame []byte) error {
	ctx, cancel := context.WithTimeout(ctx, tellWait)
	defer cancel()
	header := l.postHeader()
	if l.conn.modern {
		if method, ok := jsonrpc.String(jsonrpc.Get(frame, "method")); ok {
			header.Set(mcpheader.Method, method)
		}
	}
	resp, err := l.post(ctx, header, frame)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if !succeeded(resp) {
		return l.readStatus(resp, cancel).failure()
	}
	if resp.ContentLength > 0 {
		excerpt(resp, cancel) // frees the connection for the next request
	}
	return nil
}

func (l *httpLink) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped = true
}

// close ends the session. The server forgets it in time anyway, so a failure is
// not an error.
func (l *httpLink) close() error {
	late := time.AfterFunc(partingWait, l.part)
	l.couriers.Wait(context.Background())
	late.Stop()
	l.part()
	if l.session.Load() == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), partingWait)
	defer cancel()
	if resp, err := l.fetch(ctx, http.MethodDelete, l.header("application/json, "+sse.ContentType)); err == nil {
		resp.Body.Close()
	}
	return nil
}

// fetch makes a request without a body.
func (l *httpLink) fetch(ctx context.Context, method string, header http.Header) (*http.Response, error) {
	resp, err := l.client.Do(newRequest(ctx, method, l.url, header))
	if err != nil {
		return nil, networkFailure(method, l.shown, err, false)
	}
	return resp, nil
}

func newRequest(ctx context.Context, method string, target *url.URL, header http.Header) *http.Request {
	own := *target
	req := http.Request{Method: method, URL: &own, Header: header, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1}
	return req.WithContext(ctx)
}
