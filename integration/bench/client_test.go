//go:build linux

package bench

import (
	"bytes"
	"fmt"
	"net/http"
	"testing"
)

const (
	revision    = "2025-11-25"
	handshake   = `{"protocolVersion":"` + revision + `","capabilities":{},"clientInfo":{"name":"bench","version":"1"}}`
	initialized = `{"jsonrpc":"2.0","method":"notifications/initialized"}`
)

// A client does the least that MCP allows, so that it adds little to either side of a ratio.
type client struct {
	b *testing.B
	// exchange sends a request, and appends the reply to buf.
	exchange       func(request, buf []byte) []byte
	id             int
	request, reply []byte
}

// ask returns a reply, which is valid until the next.
func (c *client) ask(method, params string) []byte {
	c.id++
	c.request = fmt.Appendf(c.request[:0], `{"jsonrpc":"2.0","id":%d,"method":"%s","params":%s}`+"\n", c.id, method, params)
	c.reply = c.exchange(c.request, c.reply[:0])
	return c.reply
}

// caller returns a function that makes one call, which must succeed.
func (c *client) caller(tool string, l load) func() {
	params := callParams(tool, l.arguments)
	return func() {
		if reply := c.ask("tools/call", params); len(reply) < l.bytes || failed(reply) {
			c.b.Fatalf("%s answered %.500s", tool, reply)
		}
	}
}

func callParams(tool, arguments string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments)
}

// failed looks only at the ends of a reply, so that a large one costs no more.
func failed(reply []byte) bool {
	return !bytes.Contains(reply[:min(len(reply), 64)], []byte(`"result"`)) ||
		bytes.Contains(reply[max(0, len(reply)-64):], []byte(`"isError":true`))
}

// overStdio shakes hands with a process.
func overStdio(p *process) *client {
	c := &client{b: p.b, exchange: func(request, buf []byte) []byte {
		_, err := p.in.Write(request)
		check(p.b, err)
		for {
			if buf = p.line(buf[:0]); !bytes.Contains(buf[:min(len(buf), 32)], []byte(`"method"`)) {
				return buf
			}
		}
	}}
	c.ask("initialize", handshake)
	_, err := fmt.Fprintln(p.in, initialized)
	check(p.b, err)
	return c
}

// A session is a client on Streamable HTTP.
type session struct {
	client
	http   *http.Client
	url    string
	header http.Header
}

func newHTTPClient(b *testing.B) *http.Client {
	c := &http.Client{Transport: &http.Transport{}}
	b.Cleanup(c.CloseIdleConnections)
	return c
}

// overHTTP shakes hands with a URL.
func overHTTP(b *testing.B, c *http.Client, url string) *session {
	s := &session{http: c, url: url, header: http.Header{
		"Authorization":        {"Bearer " + token},
		"Accept":               {"application/json, text/event-stream"},
		"Content-Type":         {"application/json"},
		"Mcp-Protocol-Version": {revision},
	}}
	s.client = client{b: b, exchange: s.post}
	s.ask("initialize", handshake)
	s.post([]byte(initialized), nil)
	return s
}

func (s *session) do(method string, body []byte) *http.Response {
	req, err := http.NewRequest(method, s.url, bytes.NewReader(body))
	check(s.b, err)
	req.Header = s.header
	resp, err := s.http.Do(req)
	check(s.b, err)
	if resp.StatusCode >= http.StatusMultipleChoices {
		s.b.Fatalf("%s %.100s: %s", method, body, resp.Status)
	}
	return resp
}

func (s *session) post(request, buf []byte) []byte {
	resp := s.do(http.MethodPost, request)
	defer resp.Body.Close()
	if id := resp.Header.Get("Mcp-Session-Id"); id != "" {
		s.header.Set("Mcp-Session-Id", id)
	}
	body := bytes.NewBuffer(buf)
	_, err := body.ReadFrom(resp.Body)
	check(s.b, err)
	return body.Bytes()
}

// listen opens the stream of notifications, and returns what closes it.
func (s *session) listen() func() error {
	return s.do(http.MethodGet, nil).Body.Close //nolint:bodyclose // the caller does
}
