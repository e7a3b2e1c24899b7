package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Nodes speak HTTP/2. A request's body is one JSON object, and its response is a
// stream of them, one a line. What crosses is a request as the tree takes it and
// not MCP, so that nothing is translated twice and errors keep their type.
const (
	pathFeed    = "/v1/feed"
	pathCall    = "/v1/call"
	pathAnswer  = "/v1/answer"
	pathWake    = "/v1/wake"
	pathRestart = "/v1/restart"
	pathWatch   = "/v1/watch"
	pathRelease = "/v1/release"
)

// headerTo names the node that a request is for. An address can pass to another
// node, even of another cluster, while etcd still shows the last one there.
const headerTo = "Hermes-Node"

func (n *Node) fullName(node string) string { return n.opts.Cluster + "/" + node }

// maxFrame only guards memory. Each entry's own limits are applied by the tree.
const maxFrame = 1 << 30

// An order asks a server's owner to do something.
type order struct {
	Profile   string          `json:"profile"`
	Server    string          `json:"server,omitempty"`
	Method    messages.Method `json:"method,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Meta      json.RawMessage `json:"meta,omitempty"`
	Extra     json.RawMessage `json:"extra,omitempty"`
	// Approved is the digest of the definition that a person has let run.
	Approved []byte `json:"approved,omitempty"`
	// Waited is how much of its timeout the request has used.
	Waited time.Duration `json:"waited,omitempty"`

	Caller             string          `json:"caller,omitempty"`
	Dir                string          `json:"dir,omitempty"`
	Capabilities       json.RawMessage `json:"capabilities,omitempty"`
	LogLevel           string          `json:"logLevel,omitempty"`
	Logs               bool            `json:"logs,omitempty"`
	Asks               bool            `json:"asks,omitempty"`
	TakesInputRequired bool            `json:"takesInputRequired,omitempty"`
}

// A frame is one thing that an owner says about an order. One field is set.
type frame struct {
	Progress   json.RawMessage `json:"progress,omitempty"`
	Log        json.RawMessage `json:"log,omitempty"`
	Question   *question       `json:"question,omitempty"`
	Withdrawn  string          `json:"withdrawn,omitempty"` // a question's id
	Subscribed bool            `json:"subscribed,omitempty"`
	Updated    json.RawMessage `json:"updated,omitempty"`

	// One of these ends the stream.
	Result *result         `json:"result,omitempty"`
	Error  *messages.Error `json:"error,omitempty"`
	Moved  *moved          `json:"moved,omitempty"`
}

type result struct {
	Raw           json.RawMessage `json:"raw,omitempty"`
	IsError       bool            `json:"isError,omitempty"`
	InputRequired bool            `json:"inputRequired,omitempty"`
	Modern        bool            `json:"modern,omitempty"`
}

// moved says that the node is not the owner, and sent nothing that it has no
// answer to. Extra holds the answers of any rounds of input that were finished.
type moved struct {
	Extra json.RawMessage `json:"extra,omitempty"`
}

func (*moved) Error() string { return "it no longer owns the server" }

// encode returns one line. Raw members keep their bytes, but for line breaks.
func encode(v any) ([]byte, error) {
	line, err := fastjson.Append(nil, v, 0)
	jsonrpc.Flatten(line)
	return append(line, '\n'), err
}

// decode leaves raw members as slices of data.
func decode(data []byte, v any) error {
	rest, err := fastjson.Parse(data, v, fastjson.DontCopyRawMessage)
	if err == nil && len(bytes.TrimSpace(rest)) > 0 {
		err = errors.New("there is more than one value")
	}
	return err
}

// An unsentError is a failure that provably came before the peer took a request.
type unsentError struct{ error }

// A stream is a peer's response.
type stream struct {
	io.Closer
	lines *jsonrpc.LineReader
}

func (s *stream) next(v any) error {
	line, err := s.lines.Next()
	if err != nil {
		return err
	}
	return decode(line, v)
}

// post sends a request to a peer, and returns when the peer has taken it.
func (n *Node) post(ctx context.Context, p *peer, path string, v any) (*stream, error) {
	body, err := encode(v)
	if err != nil {
		return nil, unsentError{err}
	}
	var connected atomic.Bool
	req := &http.Request{
		Method: http.MethodPost, URL: &url.URL{Scheme: "https", Host: p.address, Path: path},
		Header: http.Header{headerTo: {n.fullName(p.name)}}, Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
		// HTTP/2 asks for the body again only when the peer has turned it away.
		GetBody: func() (io.ReadCloser, error) {
			connected.Store(false)
			return io.NopCloser(bytes.NewReader(body)), nil
		},
	}
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	resp, err := n.transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, trace)))
	switch {
	case err != nil && !connected.Load():
		return nil, unsentError{err}
	case err != nil:
		return nil, err
	case resp.StatusCode != http.StatusOK:
		// A node sends any other status before it acts.
		defer resp.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 300))
		return nil, unsentError{fmt.Errorf("HTTP %d: %s", resp.StatusCode, printable.Line(string(bytes.TrimSpace(text))))}
	}
	return &stream{Closer: resp.Body, lines: jsonrpc.NewLineReader(resp.Body, maxFrame)}, nil
}

// A responder writes a response from any goroutine, until its handler returns.
type responder struct {
	mu sync.Mutex
	w  http.ResponseWriter // nil once closed
}

// send writes the values, and whatever is waiting to go. A peer that has gone
// shows in the request's context.
func (r *responder) send(values ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.w == nil {
		return
	}
	for _, v := range values {
		r.write(v)
	}
	_ = http.NewResponseController(r.w).Flush()
}

// close writes a last frame, if there is one, to go with the end of the stream.
func (r *responder) close(last *frame) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if last != nil {
		r.write(last)
	}
	r.w = nil
}

func (r *responder) write(v any) {
	if line, err := encode(v); err == nil {
		_, _ = r.w.Write(line)
	}
}
