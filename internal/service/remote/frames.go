// Package remote lends the servers of a running gateway to a command that runs
// once. It has both ends, which exchange gob frames: those keep the bytes of
// arguments and results as they are.
package remote

import (
	"crypto/sha256"
	"encoding/gob"
	"encoding/json"
	"io"
	"sync"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A want opens the exchange.
type want struct {
	// Servers has the fingerprint of each entry, as the command read it.
	Servers map[string]string
	// Wait bounds the wait for those that are starting.
	Wait time.Duration
}

// A loan answers a want. It has no servers if any entry differs.
type loan struct{ Servers []lent }

type lent struct {
	Status messages.Status
	Listed bool
	Lists  catalog.Raw
}

// An order is a frame from the command: a request, or the answer to a question.
type order struct {
	Request *request
	// Question is the number of the one that is answered.
	Question int
	Answer   json.RawMessage
	Refusal  *messages.RPCError
	Approved bool
}

type request struct {
	Method                 messages.Method
	Server, Name           string
	Arguments              json.RawMessage
	CanApprove, CanBeAsked bool
}

// A report is a frame from the gateway, with one of its pointers set.
type report struct {
	Progress *messages.Progress
	Question int
	Ask      *messages.Question
	Approve  *messages.Approval
	Result   *messages.Result
	Error    *messages.Error
}

// A wire takes frames from any goroutine, and gives them to one.
type wire struct {
	*gob.Decoder
	mu      sync.Mutex
	encoder *gob.Encoder
}

func newWire(conn io.ReadWriter) *wire {
	return &wire{Decoder: gob.NewDecoder(conn), encoder: gob.NewEncoder(conn)}
}

func (w *wire) send(frame any) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.encoder.Encode(frame)
}

// fingerprint is the same for two resolved entries that give a caller in dir the
// same server, under the same filters and trust.
func fingerprint(entry *config.Server, dir string) string {
	s := entry.In(dir)
	if s.Err != nil {
		return "unusable"
	}
	s.Source, s.Secrets, s.Lazy, s.Policy = "", nil, false, config.Policy{}
	encoded, _ := json.Marshal(s) // Strings and numbers always encode.
	sum := sha256.Sum256(encoded)
	return string(sum[:])
}
