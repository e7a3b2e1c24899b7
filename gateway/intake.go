package gateway

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"time"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

// A request's bytes are held until it is answered, and count in a budget of their own. A
// client that has used that up is not read from until one of its requests ends. Small
// messages do not count, so cancellations and pings pass; maxRequests bounds those.

var errNoRoom = errors.New("this client's running requests hold half of gateway.max_client_bytes; this one was not sent")

func newIntake(limits config.Gateway, dir string) *budget.Budget {
	b := budget.New(max(limits.MaxClientBytes/2, 1), limits.MaxTotalBytes/2)
	b.Dir = dir
	return b
}

// takeIn waits until the client may have another request, and returns the bytes to release
// when that is answered. Nothing else is read meanwhile. So if the client has a question
// to answer, which its running requests may be waiting for, the request is refused instead.
func (s *stream) takeIn(in *inbound) (held int) {
	c, m := s.client, &in.message
	if len(in.data) <= smallMessage || !in.batch && (in.malformed != nil || m.Method == "" || isNotification(*m)) {
		return 0
	}
	switch size := len(in.data); {
	case s.intake.AddUnlessFull(size, nil):
		return size
	case c.g.suspended.issued(jsonrpc.GetString(m.Params, "requestState")): // an answer
		return 0
	case s.intake.AddWhenRoom(c.ctx, size, c.questions.anyOpen()):
		return size
	}
	in.noRoom = true
	return 0
}

// readBody reads the body of a POST, whose session may be nil. Memory is spent on what
// arrives, not on what was announced.
func (x *httpResponder) readBody(s *session) ([]byte, error) {
	size, limit := x.r.ContentLength, int64(x.g.policy.MaxMessageBytes)
	if limit > 0 && size > limit {
		return nil, &http.MaxBytesError{Limit: limit}
	}
	if 0 <= size && size <= smallMessage {
		body := make([]byte, size)
		_, err := io.ReadFull(x.r.Body, body)
		return body, err
	}
	var source io.Reader = x.r.Body
	if limit > 0 {
		source = http.MaxBytesReader(x.w, x.r.Body, limit)
	}
	head, err := io.ReadAll(io.LimitReader(source, smallMessage))
	if err != nil || len(head) < smallMessage {
		x.setReadDeadline(time.Time{})
		return head, err
	}

	// Until a body of unknown length has been read, this much lets four come at once.
	expected := x.g.limits.MaxClientBytes / 8
	if size >= 0 {
		expected = int(size)
	}
	account := x.intakeAccount(s, head)
	if !account.AddUnlessFull(expected, nil) {
		if x.r.ProtoMajor > 1 {
			// A body that is left unread would stop the others on its connection.
			store := account.NewStore()
			defer store.Close()
			if x.copyBody(store, source) != nil {
				return nil, errNoRoom
			}
			source = store.Reader()
		}
		if !account.AddWhenRoom(x.r.Context(), expected, x.g.serving.Done()) {
			return nil, errNoRoom
		}
	}
	x.intake, x.held = account, expected
	body := bytes.NewBuffer(append(make([]byte, 0, min(max(size, smallMessage), budget.ChunkSize)+bytes.MinRead), head...))
	err = x.copyBody(body, source)
	account.Release(expected - body.Len())
	x.held = body.Len()
	return body.Bytes(), err
}

// intakeAccount returns where a body that starts with head counts. An answer counts nowhere.
func (x *httpResponder) intakeAccount(s *session, head []byte) *budget.Account {
	if s == nil {
		return x.g.intake.Account(x.sessionlessKey())
	}
	select {
	case <-s.questions.anyOpen():
		if m, _ := jsonrpc.Parse(head, 0); m.Method == "" {
			return nil
		}
	default:
	}
	return x.g.intake.Account(s.id)
}

// copyBody allows the write timeout for each chunk.
func (x *httpResponder) copyBody(dst io.Writer, source io.Reader) error {
	for {
		x.setReadDeadline(time.Now().Add(x.g.limits.WriteTimeout))
		switch _, err := io.CopyN(dst, source, budget.ChunkSize); {
		case errors.Is(err, io.EOF):
			x.setReadDeadline(time.Time{})
			return nil
		case err != nil:
			return err
		}
	}
}

func (x *httpResponder) setReadDeadline(at time.Time) {
	_ = http.NewResponseController(x.w).SetReadDeadline(at) // a host's middleware may hide it
}

// releaseBody is called once nothing refers to the body.
func (x *httpResponder) releaseBody() {
	x.intake.Release(x.held)
	x.held = 0
}
