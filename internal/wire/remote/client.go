package remote

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/failure"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// An UnsentError is a failure that provably came before the other process took a request.
type UnsentError struct{ error }

// A LostError says that the other process may have taken a request, and did not answer it.
type LostError struct {
	// Silent reports that it let the server's timeout pass. Otherwise the connection failed.
	Silent bool
	peer   string
	cause  error
}

func (e LostError) Error() string {
	return fmt.Sprintf("%s had the request, and no answer came: %v", e.peer, e.cause)
}

// Explain returns the error for the caller.
func (e LostError) Explain(call *backend.Call) error {
	explained := failure.MayHaveRun(messages.OutcomeUnknown, call.Entry.Name, e.Error())
	if e.Silent {
		explained.Kind = messages.Timeout
	}
	if call.Harmless() {
		explained.RetrySafe, explained.Next = true, "Try again."
	}
	return explained
}

// A Client is the [backend.Handler] of another process. Its errors may also be an
// [UnsentError] or a [LostError].
type Client struct {
	// Name is what errors call the other process.
	Name      string
	Transport http.RoundTripper
	// URL has its scheme and host. Header goes with every request.
	URL    url.URL
	Header http.Header
	// Closed ends every request when it ends.
	Closed context.Context

	reporters reporters
}

// Do implements [backend.Handler].
func (c *Client) Do(ctx context.Context, call *backend.Call) (messages.Result, error) {
	return c.roundTrip(ctx, pathCall, call)
}

// Wake implements [backend.Handler], but for the lists, which come another way.
func (c *Client) Wake(ctx context.Context, call *backend.Call) error {
	_, err := c.roundTrip(ctx, pathWake, call)
	return err
}

// Restart implements [backend.Handler].
func (c *Client) Restart(ctx context.Context, call *backend.Call) error {
	_, err := c.roundTrip(ctx, pathRestart, call)
	return err
}

// Release implements [backend.Handler]. If it fails, the instance stops when it has idled.
func (c *Client) Release(ctx context.Context, call *backend.Call) {
	c.notify(ctx, pathRelease, newRequest(call))
}

// Subscribe implements [backend.Handler].
func (c *Client) Subscribe(ctx context.Context, call *backend.Call) (backend.Subscription, error) {
	x := c.newExchange(ctx, call)
	if _, err := x.start(pathWatch); err != nil {
		x.close()
		return nil, err
	}
	return func(updated func(json.RawMessage)) error {
		defer x.close()
		for {
			f, err := x.next()
			if err != nil || f.Updated == nil {
				return err
			}
			updated(f.Updated)
		}
	}, nil
}

func (c *Client) roundTrip(ctx context.Context, path string, call *backend.Call) (messages.Result, error) {
	x := c.newExchange(ctx, call)
	defer x.close()
	f, err := x.start(path)
	if err != nil {
		return messages.Result{}, err
	}
	r := cmp.Or(f.Result, &result{})
	return messages.Result{Server: call.Entry.Name, Raw: r.Raw, IsError: r.IsError, InputRequired: r.InputRequired, Modern: r.Modern}, nil
}

func (c *Client) notify(ctx context.Context, path string, body any) {
	if s, err := c.Post(ctx, path, body); err == nil {
		s.Close()
	}
}

// A Stream is a response.
type Stream struct {
	io.Closer
	lines *jsonrpc.LineReader
}

// Next reads the next value into v.
func (s *Stream) Next(v any) error {
	line, err := s.lines.Next()
	if err != nil {
		return err
	}
	return decode(line, v)
}

// Post sends a request to a path that [Handle] serves, and returns when it has been taken.
func (c *Client) Post(ctx context.Context, path string, v any) (*Stream, error) {
	body, err := encode(v)
	if err != nil {
		return nil, UnsentError{err}
	}
	var connected atomic.Bool
	req := &http.Request{
		Method: http.MethodPost, URL: &url.URL{Scheme: c.URL.Scheme, Host: c.URL.Host, Path: path}, Header: c.Header,
		Body: io.NopCloser(bytes.NewReader(body)), ContentLength: int64(len(body)),
		// HTTP/2 asks for the body again only when the other end has turned it away.
		GetBody: func() (io.ReadCloser, error) {
			connected.Store(false)
			return io.NopCloser(bytes.NewReader(body)), nil
		},
	}
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	resp, err := c.Transport.RoundTrip(req.WithContext(httptrace.WithClientTrace(ctx, trace)))
	switch {
	case err != nil && !connected.Load():
		return nil, UnsentError{err}
	case err != nil:
		return nil, err
	case resp.StatusCode != http.StatusOK:
		// Any other status is sent before the request is acted on.
		defer resp.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 300))
		return nil, UnsentError{fmt.Errorf("HTTP %d: %s", resp.StatusCode, printable.Line(string(bytes.TrimSpace(text))))}
	}
	return &Stream{Closer: resp.Body, lines: jsonrpc.NewLineReader(resp.Body, maxFrame)}, nil
}
