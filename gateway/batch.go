package gateway

import (
	"net/http"
	"sync"

	"github.com/hermes-mcp/hermes-mcp/internal/supervise/budget"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
)

const maxBatch = 1024

// serveBatch starts a batch's messages in order, and lets those that wait overlap. Its
// replies keep that order, but for any that had to wait in a file, which come last.
func (c *client) serveBatch(out responder, batch inbound) response {
	var items []*batchItem
	for element := range jsonrpc.Elements(batch.data) {
		items = append(items, &batchItem{responder: out, data: element})
		if len(items) > maxBatch {
			break
		}
	}
	if len(items) == 0 || len(items) > maxBatch {
		return refusal(failf(jsonrpc.CodeInvalidRequest, "a batch holds 1 to %d messages", maxBatch).withStatus(http.StatusBadRequest))
	}
	c.identified.Do(func() {
		first, _ := jsonrpc.Parse(items[0].data, 0)
		c.identify(first.Method, readMeta(first.Params))
	})
	store := c.account.NewStore()
	var running sync.WaitGroup
	for _, m := range items {
		underway := make(chan struct{})
		m.release = sync.OnceFunc(func() { close(underway) })
		running.Go(func() {
			defer m.release()
			defer c.g.work.Recover()
			m.reply = reply{err: errPanicked}.frame(nil, nil) // unless serve returns
			in := inbound{noRoom: batch.noRoom}
			in.message, in.malformed = jsonrpc.Parse(m.data, c.g.policy.MaxDepth)
			m.keep(store, c.serve(m, in, nil))
		})
		<-underway
	}
	out.yield()
	running.Wait()
	return joinReplies(c.account, store, items)
}

// A batchItem is one message of a batch, and its responder.
type batchItem struct {
	responder
	data    []byte
	release func()
	reply   frame // empty if there is none, or it is in the batch's file
}

func (m *batchItem) yield() { m.release() }

// keep holds a reply until the others have come. In the file, each follows a comma.
func (m *batchItem) keep(store *budget.Store, a response) {
	m.reply = a.frame
	if size := a.size(); size <= smallMessage || store.Hold(size) {
		return
	}
	m.reply = frame{}
	if err := store.Append([]byte(","), a.head, a.body, []byte(a.tail)); err != nil {
		m.reply = dropped(err).frame(nil, a.id)
	}
}

func joinReplies(account *budget.Account, store *budget.Store, items []*batchItem) response {
	var parts [][]byte
	for _, m := range items {
		if f := m.reply; f.size() > 0 {
			parts = append(parts, []byte(","), f.head, f.body, []byte(f.tail))
		}
	}
	if len(parts) > 0 {
		parts = parts[1:]
	} else if !store.Skip(len(",")) {
		store.Close()
		return response{}
	}
	return response{frame: frame{head: []byte("["), tail: "]"}, account: account, rest: parts, store: store}
}
