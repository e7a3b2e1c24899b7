package gateway

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

func TestURLInputRequired(t *testing.T) {
	const visit = `{"mode":"url","url":"https://example.com/"}`
	err := &messages.RPCError{Data: []byte(`{"elicitations":[` + visit + `]}`)}
	for capabilities, want := range map[string]string{
		`{"elicitation":{}}`:         "",
		`{"elicitation":{"url":{}}}`: `{"resultType":"input_required","inputRequests":{"1":{"method":"elicitation/create","params":` + visit + `}}}`,
	} {
		if got := urlInputRequired(err, []byte(capabilities)); string(got) != want {
			t.Errorf("%s: got %s, want %s", capabilities, got, want)
		}
	}
}

// Whatever object a server returns, its frame is one line that keeps the members.
func FuzzFrame(f *testing.F) {
	for _, seed := range []string{"{}", " {\r\n} ", `{"a":"\n"}`, "{\n\"resultType\":\"input_required\"}", `{"ttlMs":5}`} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, result []byte) {
		if jsonrpc.Validate(result, 100) != nil || !jsonrpc.IsObject(result) {
			return
		}
		parts := modernReply("resources/read", reply{result: result}).frame(nil, []byte("1"))
		line := slices.Concat(parts.head, parts.body, []byte(parts.tail))
		flat := append([]byte(nil), line...)
		if jsonrpc.Flatten(flat); !json.Valid(line) || string(flat) != string(line) {
			t.Fatalf("%q is framed as %q", result, line)
		}
		framed := jsonrpc.Get(line, "result")
		for key := range jsonrpc.Members(jsonrpc.Set(result, "resultType", []byte("0"))) {
			if jsonrpc.Get(framed, key) == nil {
				t.Errorf("%q lacks %q", line, key)
			}
		}
	})
}

func TestUpdatesWithoutRoomKeepOnlyTheirURI(t *testing.T) {
	b, n := budget.New(100, 100), new(notifier)
	n.countIn(t.Context(), b.NewAccount())
	for i := range 10 {
		n.queueUpdate("a", fmt.Appendf(nil, `{"uri":"a/%060d"}`, i))
	}
	var got []int
	n.sendAll(n.take(nil, nil), func(m notice) bool {
		got = append(got, len(m.params))
		return true
	})
	if memory, _ := b.Used(); memory != 0 || !slices.Equal(got, []int{72, 72, len(`{"uri":"a"}`)}) {
		t.Errorf("updates of %v bytes were sent, and %d are still counted", got, memory)
	}
}

func TestTheResultsOfSuspendedCallsCountUntilAbandoned(t *testing.T) {
	const size = 10_000
	b := budget.New(size, size)
	b.Dir = t.TempDir()
	account, done := b.NewAccount(), make(chan struct{})
	close(done)
	calls := []*resumableCall{{done: done, cancel: func() {}}, {done: done, cancel: func() {}}}
	for _, call := range calls {
		call.store, call.result = account.NewStore(), messages.Result{Raw: make([]byte, size)}
		call.keep()
	}
	if memory, onDisk := b.Used(); memory != size || onDisk != size || account.Full(nil) {
		t.Errorf("%d bytes are in memory and %d on disk; full: %v", memory, onDisk, account.Full(nil))
	}
	for _, call := range calls {
		call.abandon()
	}
	if memory, onDisk := b.Used(); memory+onDisk != 0 {
		t.Errorf("%d bytes are left in memory and %d on disk", memory, onDisk)
	}
}
