package main

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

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

// byteRelay copies bytes to and from the command in its arguments.
func byteRelay() {
	cmd := exec.Command(os.Args[1], os.Args[2:]...)
	// The wrappers keep the descriptors from being handed over or spliced.
	cmd.Stdin, cmd.Stdout = struct{ io.Reader }{os.Stdin}, struct{ io.Writer }{os.Stdout}
	if err := cmd.Run(); err != nil {
		log.Fatal(err)
	}
}

// BenchmarkConnect times a call through connect and the gateway, beside a relay.
func BenchmarkConnect(b *testing.B) {
	home := b.TempDir()
	text := fmt.Sprintf("mcp.environment.PATH = %q\nmcp_servers.m.command = 'mirror'", os.Getenv("PATH"))
	if err := os.WriteFile(filepath.Join(home, "mcp.toml"), []byte(text), 0o600); err != nil {
		b.Fatal(err)
	}
	b.Setenv("HERMES_HOME", home)
	b.Setenv("HERMES_MCP_CONFIG", "")
	b.Cleanup(func() { _ = exec.Command("hermes-mcp", "stop").Run() })
	for _, size := range []int{16, 1 << 20} {
		for _, argv := range [][]string{{"relay", "mirror"}, {"hermes-mcp", "connect", "m"}} {
			b.Run(fmt.Sprintf("%s/%d", argv[0], size), func(b *testing.B) { benchmarkCalls(b, exec.Command(argv[0], argv[1:]...), size) })
		}
	}
}

func benchmarkCalls(b *testing.B, cmd *exec.Cmd, size int) {
	in, _ := cmd.StdinPipe()
	out, _ := cmd.StdoutPipe()
	if err := cmd.Start(); err != nil {
		b.Fatal(err)
	}
	defer func() { _, _ = in.Close(), cmd.Wait() }()
	replies := bufio.NewReaderSize(out, 2<<20)
	ask := func(request []byte) string {
		_, _ = in.Write(request)
		reply, err := replies.ReadSlice('\n')
		if err != nil {
			b.Fatal(err)
		}
		return string(reply[:min(len(reply), 100)])
	}
	ask([]byte(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25"}}` + "\n"))
	call := fmt.Appendf(nil, `{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"mirror","arguments":{"content":[{"type":"text","text":%q}]}}}`+"\n",
		strings.Repeat("x", size))
	if reply := ask(call); !strings.Contains(reply, "xxx") {
		b.Fatal(reply)
	}
	for b.Loop() {
		ask(call)
	}
}

// BenchmarkRun times a small call through run, with the history and without, beside a relay.
func BenchmarkRun(b *testing.B) {
	b.Setenv("HERMES_HOME", b.TempDir())
	for _, subject := range [][]string{
		{"relay", "relay", "mirror"},
		{"history", "hermes-mcp", "run", "--", "mirror"},
		{"no-history", "hermes-mcp", "run", "--set", "history=false", "--", "mirror"},
	} {
		b.Run(subject[0], func(b *testing.B) { benchmarkCalls(b, exec.Command(subject[1], subject[2:]...), 16) })
	}
}
