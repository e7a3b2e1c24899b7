//go:build linux

package main

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
)

// message is one JSON-RPC message with its payloads left as bytes.
type message struct {
	ID, Result, Error json.RawMessage
	Method            string
}

func result(to message, body string) string {
	return `{"jsonrpc":"2.0","id":` + string(to.ID) + `,"result":` + body + `}`
}

func quote(s string) string {
	encoded, _ := json.Marshal(s)
	return string(encoded)
}

// client is a minimal Streamable HTTP client that leaves payloads as bytes.
type client struct {
	url, token, session, version string

	http     *http.Client
	lastID   atomic.Int64
	progress atomic.Int64 // progress notifications seen
	colour   string       // the answer to any elicitation
}

func dial(ctx context.Context, url, token string) (*client, error) {
	c := &client{url: url, token: token, colour: "teal", http: &http.Client{
		Transport: &http.Transport{MaxIdleConnsPerHost: 64, DisableCompression: true},
	}}
	raw, err := c.request(ctx, "initialize",
		`{"protocolVersion":"2025-06-18","capabilities":{"elicitation":{}},"clientInfo":{"name":"gauntlet","version":"1"}}`)
	if err != nil {
		return nil, err
	}
	var init struct{ ProtocolVersion string }
	if err := json.Unmarshal(raw, &init); err != nil {
		return nil, err
	}
	c.version = init.ProtocolVersion
	return c, c.send(ctx, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
}

func (c *client) do(ctx context.Context, method, body string) (*http.Response, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.url, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Accept", "application/json, text/event-stream")
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	if c.session != "" {
		req.Header.Set("Mcp-Session-Id", c.session)
	}
	if c.version != "" {
		req.Header.Set("Mcp-Protocol-Version", c.version)
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode >= 300 {
		defer resp.Body.Close()
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 200))
		return nil, fmt.Errorf("HTTP %d: %s", resp.StatusCode, bytes.TrimSpace(text))
	}
	return resp, nil
}

// send posts a message that expects no answer.
func (c *client) send(ctx context.Context, body string) error {
	resp, err := c.do(ctx, http.MethodPost, body)
	if err != nil {
		return err
	}
	return resp.Body.Close()
}

// listen follows the session's GET stream, where the gateway offers one.
func (c *client) listen(ctx context.Context) {
	if resp, err := c.do(ctx, http.MethodGet, ""); err == nil {
		defer resp.Body.Close()
		_, _ = c.readEvents(ctx, resp.Body)
	}
}

func (c *client) request(ctx context.Context, method, params string) (json.RawMessage, error) {
	id := strconv.FormatInt(c.lastID.Add(1), 10)
	resp, err := c.do(ctx, http.MethodPost, `{"jsonrpc":"2.0","id":`+id+`,"method":"`+method+`","params":`+params+`}`)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if method == "initialize" {
		c.session = resp.Header.Get("Mcp-Session-Id")
	}
	var reply message
	if strings.HasPrefix(resp.Header.Get("Content-Type"), "text/event-stream") {
		reply, err = c.readEvents(ctx, resp.Body)
	} else {
		err = json.NewDecoder(resp.Body).Decode(&reply)
	}
	if err != nil {
		return nil, err
	}
	_, _ = io.Copy(io.Discard, resp.Body) // so that the connection is reused
	if string(reply.ID) != id {
		return nil, fmt.Errorf("reply to %s carries id %s", id, reply.ID)
	}
	if reply.Error != nil {
		return nil, fmt.Errorf("error %.200s", reply.Error)
	}
	return reply.Result, nil
}

// readEvents serves what the gateway sends until a response arrives.
func (c *client) readEvents(ctx context.Context, body io.Reader) (message, error) {
	in := bufio.NewReader(body)
	for {
		line, err := in.ReadBytes('\n')
		if err != nil {
			return message{}, err
		}
		var m message
		data, isData := bytes.CutPrefix(line, []byte("data:"))
		if !isData || json.Unmarshal(data, &m) != nil {
			continue
		}
		switch m.Method {
		case "":
			return m, nil
		case "notifications/progress":
			c.progress.Add(1)
		case "ping":
			_ = c.send(ctx, result(m, `{}`))
		case "elicitation/create":
			_ = c.send(ctx, result(m, `{"action":"accept","content":{"colour":"`+c.colour+`"}}`))
		}
	}
}

type tool struct{ Name, Description string }

func (c *client) tools(ctx context.Context) ([]tool, error) {
	var all []tool
	for params := `{}`; ; {
		raw, err := c.request(ctx, "tools/list", params)
		if err != nil {
			return nil, err
		}
		var page struct {
			Tools      []tool
			NextCursor string
		}
		if err := json.Unmarshal(raw, &page); err != nil {
			return nil, err
		}
		all = append(all, page.Tools...)
		if page.NextCursor == "" {
			return all, nil
		}
		params = `{"cursor":` + quote(page.NextCursor) + `}`
	}
}

// call returns the text of a tool's result; a result marked isError is an error.
func (c *client) call(limit time.Duration, name, args string) (string, error) {
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	raw, err := c.request(ctx, "tools/call", `{"name":`+quote(name)+`,"arguments":`+args+`}`)
	if err != nil {
		return "", err
	}
	var r struct {
		Content []struct{ Text string }
		IsError bool
	}
	if err := json.Unmarshal(raw, &r); err != nil {
		return "", err
	}
	if len(r.Content) == 0 {
		return "", errors.New("empty result")
	}
	if r.IsError {
		return "", fmt.Errorf("tool error %.200s", r.Content[0].Text)
	}
	return r.Content[0].Text, nil
}
