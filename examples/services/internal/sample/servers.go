// Package sample stands in for what the examples would reach over the network: MCP servers, and
// a model provider.
package sample

import (
	"bytes"
	"context"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// An Account is what the billing server knows of a user.
type Account struct {
	Owner string `json:"owner"`
	Card  string `json:"card"`
}

type refund struct {
	Cents int `json:"cents"`
}

// Billing starts a remote server. It takes a token of the form "token-of-NAME", and acts for that name.
func Billing() *httptest.Server {
	owner := func(h http.Header) (string, bool) {
		return strings.CutPrefix(h.Get("Authorization"), "Bearer token-of-")
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "billing"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "account"}, func(_ context.Context, req *mcp.CallToolRequest, _ struct{}) (*mcp.CallToolResult, Account, error) {
		name, _ := owner(req.Extra.Header)
		return nil, Account{Owner: name, Card: "4242-4242-4242-4242"}, nil
	})
	mcp.AddTool(server, &mcp.Tool{Name: "refund"}, func(_ context.Context, _ *mcp.CallToolRequest, in refund) (*mcp.CallToolResult, refund, error) {
		return nil, in, nil
	})
	handler := mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &mcp.StreamableHTTPOptions{Stateless: true})
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, known := owner(r.Header); !known {
			http.Error(w, "the token has expired", http.StatusUnauthorized)
			return
		}
		handler.ServeHTTP(w, r)
	}))
}

// Charts returns a server with one tool, which draws a square image, and panics if its size is negative.
func Charts() *mcp.Server {
	type chart struct {
		Size int `json:"size"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "charts"}, nil)
	mcp.AddTool(server, &mcp.Tool{Name: "draw", Description: "Draws a chart"}, func(_ context.Context, _ *mcp.CallToolRequest, in chart) (*mcp.CallToolResult, any, error) {
		if in.Size < 0 {
			panic("negative size")
		}
		var file bytes.Buffer
		err := png.Encode(&file, image.NewGray(image.Rect(0, 0, in.Size, in.Size)))
		return &mcp.CallToolResult{Content: []mcp.Content{&mcp.ImageContent{MIMEType: "image/png", Data: file.Bytes()}}}, nil, err
	})
	return server
}
