package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"strconv"
	"syscall"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// A probe is one thing that the prober is asked to try.
type probe struct {
	Action string `json:"action"`
	Target string `json:"target"`
}

// prober is a server whose one tool tries a probe, and fails if that does.
func prober() {
	server := mcp.NewServer(&mcp.Implementation{Name: "prober"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "try"}, func(ctx context.Context, _ *mcp.CallToolRequest, p probe) (*mcp.CallToolResult, any, error) {
		text, err := p.try(ctx)
		if err != nil {
			return nil, nil, fmt.Errorf("%s: %w", text, err)
		}
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: string(text)}}}, nil, nil
	})
	if err := server.Run(context.Background(), &mcp.StdioTransport{}); err != nil {
		log.Fatal(err)
	}
}

func (p probe) try(ctx context.Context) ([]byte, error) {
	switch p.Action {
	case "read":
		return os.ReadFile(p.Target)
	case "write":
		return nil, os.WriteFile(os.ExpandEnv(p.Target), []byte("written"), 0o600)
	case "shell":
		return exec.CommandContext(ctx, "sh", "-c", p.Target).CombinedOutput()
	case "tcp", "udp", "unix":
		conn, err := net.Dial(p.Action, p.Target)
		if err != nil {
			return nil, err
		}
		defer conn.Close()
		if p.Action == "udp" {
			_, err = conn.Write([]byte("sent"))
		}
		return nil, err
	case "listen":
		l, err := net.Listen("tcp", p.Target)
		if err != nil {
			return nil, err
		}
		return nil, l.Close()
	case "get":
		return getByProxy(p.Target)
	case "signal":
		pid, _ := strconv.Atoi(p.Target)
		process, _ := os.FindProcess(pid)
		return nil, process.Signal(syscall.Signal(0))
	}
	return nil, errors.ErrUnsupported
}

// getByProxy obeys the proxy variable for loopback too, which Go's client does not.
func getByProxy(address string) ([]byte, error) {
	var transport http.Transport
	if proxy, _ := url.Parse(os.Getenv("HTTP_PROXY")); proxy.Host != "" {
		transport.Proxy = http.ProxyURL(proxy)
	}
	resp, err := (&http.Client{Transport: &transport}).Get(address)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if resp.StatusCode != http.StatusOK {
		err = errors.New(resp.Status)
	}
	return body, err
}
