package gateway

import (
	"encoding/json"
	"net/http"
	"slices"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const maxBatch = 1024

// An answer is what goes back for one HTTP body or one line.
type answer struct {
	frame
	status int // as in a reply
	// withdrawn is the id of a request that has no frame because it was cancelled.
	withdrawn json.RawMessage
}

// An inbound is a message or a batch of them, parsed as far as a transport needs.
type inbound struct {
	data      []byte
	batch     bool
	message   jsonrpc.Message
	malformed error
}

func (g *Gateway) parse(data []byte) inbound {
	in := inbound{data: data}
	if jsonrpc.IsArray(data) {
		in.malformed = jsonrpc.Validate(data, g.policy.MaxDepth)
		in.batch = in.malformed == nil
	} else {
		in.message, in.malformed = jsonrpc.Parse(data, g.policy.MaxDepth)
	}
	return in
}

// serve handles what a client sent. The answer's head may lie in scratch.
func (g *Gateway) serve(c *client, out carrier, in inbound, scratch []byte) answer {
	if in.batch {
		return g.serveBatch(c, out, in.data)
	}
	id, r := g.receive(c, out, in.message, in.malformed)
	if r.none() {
		return answer{withdrawn: id}
	}
	return answer{frame: r.frame(scratch, id), status: r.status}
}

func refusal(r reply) answer { return answer{frame: r.frame(nil, nil), status: r.status} }

// serveBatch starts a batch's messages in order, and lets those that wait overlap.
func (g *Gateway) serveBatch(c *client, out carrier, data []byte) answer {
	var members []*member
	for element := range jsonrpc.Elements(data) {
		if members = append(members, &member{carrier: out, data: element}); len(members) > maxBatch {
			break
		}
	}
	if len(members) == 0 || len(members) > maxBatch {
		return refusal(failf(jsonrpc.CodeInvalidRequest, "a batch holds 1 to %d messages", maxBatch).withStatus(http.StatusBadRequest))
	}
	var running sync.WaitGroup
	for _, m := range members {
		underway := make(chan struct{})
		m.release = sync.OnceFunc(func() { close(underway) })
		running.Go(func() {
			defer m.release()
			var in inbound
			in.message, in.malformed = jsonrpc.Parse(m.data, g.policy.MaxDepth)
			m.answer = g.serve(c, m, in, nil)
		})
		<-underway
	}
	out.yield()
	running.Wait()

	members = slices.DeleteFunc(members, func(m *member) bool { return m.answer.size() == 0 })
	if len(members) == 0 {
		return answer{}
	}
	joined := []byte("[")
	for _, m := range members {
		joined = m.answer.appendTo(appendItem(joined, nil))
	}
	return answer{frame: frame{body: joined, tail: "]"}}
}

// A member carries one message of a batch.
type member struct {
	carrier
	data    []byte
	release func()
	answer  answer
}

func (m *member) yield() { m.release() }
