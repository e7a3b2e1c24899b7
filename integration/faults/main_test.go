package faults_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"testing"

	"go.uber.org/goleak"

	"github.com/hermes-mcp/hermes-mcp/integration/faults"
)

func TestMain(m *testing.M) {
	faults.Main()
	goleak.VerifyTestMain(m)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func newServer(t *testing.T, script faults.Script) *faults.Server {
	t.Helper()
	server, err := faults.New(script)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	return server
}

func with(texts ...string) faults.Script { return faults.Script{Faults: faults.MustParse(texts...)} }

const (
	initialize = `{"protocolVersion":"2025-06-18","capabilities":{}}`
	modernMeta = `"_meta":{"io.modelcontextprotocol/protocolVersion":"2026-07-28","io.modelcontextprotocol/clientCapabilities":{}}`
)

func frame(id int, method, params string) string {
	return fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":%q,"params":%s}`, id, method, params)
}

func call(tool, args string) string { return fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, args) }

// A peer is a client that deals in raw lines.
type peer struct {
	out    io.Writer
	in     *bufio.Reader
	lastID int
}

func newPeer(in io.Reader, out io.Writer) *peer { return &peer{in: bufio.NewReader(in), out: out} }

// dial returns a peer that has not shaken hands.
func dial(server *faults.Server) *peer {
	stream := server.Dial()
	return newPeer(stream, stream)
}

func (p *peer) shake() *peer {
	p.request("initialize", initialize)
	return p
}

func (p *peer) send(method, params string) {
	p.lastID++
	fmt.Fprintln(p.out, frame(p.lastID, method, params))
}

// read returns the next line, or what there was of it and then "EOF".
func (p *peer) read() string {
	line, err := p.in.ReadString('\n')
	if err != nil {
		return line + "EOF"
	}
	return strings.TrimSuffix(line, "\n")
}

func (p *peer) request(method, params string) string {
	p.send(method, params)
	return p.read()
}

// call returns the text of a tool's result, or the whole line if it is anything else.
func (p *peer) call(tool, args string) string {
	line := p.request("tools/call", call(tool, args))
	var reply struct {
		Result struct{ Content []struct{ Text string } }
	}
	if json.Unmarshal([]byte(line), &reply) != nil || len(reply.Result.Content) == 0 {
		return line
	}
	return reply.Result.Content[0].Text
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %v, want %v", got, want)
	}
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%.400q lacks %q", got, want)
		}
	}
}
