package main

import (
	"os"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// mirrorServer answers a call with its arguments, at as little cost as it can.
func mirrorServer() {
	for lines := jsonrpc.NewLineReader(os.Stdin, 0); ; {
		line, err := lines.Next()
		if err != nil {
			return
		}
		m, _ := jsonrpc.Parse(line, 0)
		result := jsonrpc.Get(m.Params, "arguments")
		switch m.Method {
		case "initialize":
			result = []byte(`{"protocolVersion":"2025-11-25","capabilities":{"tools":{}},"serverInfo":{"name":"mirror","version":"1"}}`)
		case "tools/list":
			result = []byte(`{"tools":[{"name":"mirror","inputSchema":{"type":"object"}}]}`)
		}
		if m.ID != nil {
			_, _ = os.Stdout.Write(append(jsonrpc.AppendResult(nil, m.ID, result), '\n'))
		}
	}
}
