package transports

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	whitespace = " \t\r\n"
	// filler is what may stand between messages without being noise. A batch is
	// thus just several messages in a row.
	filler = whitespace + "[],\uFEFF"
)

var (
	errCutShort = errors.New("it ends before its JSON does")

	// replyShape matches the start of a reply, and trailingID an id at the end of one.
	replyShape = lazy.Regexp(`^\{\s*"(jsonrpc|result|id)"`)
	trailingID = lazy.Regexp(`"id"\s*:\s*("?[0-9.]+"?)\s*(,\s*"jsonrpc"\s*:\s*"2\.0"\s*)?\}[\s\]]*$`)
)

// A decoder finds the messages in one stream, and dispatches them. Text that is not
// JSON-RPC, such as a log line, is noise.
type decoder struct {
	conn    *Conn
	related *call // the call whose HTTP response the stream is, or nil

	// afterNoise is true while other text came before a message on its first line.
	afterNoise bool

	// A message that began on an earlier line.
	partial []byte
	nesting jsonrpc.Nesting
	stalled *time.Timer // fails the message's call if no more of it comes
}

// events takes an event stream, and returns why it ended.
func (d *decoder) events(events *sse.Reader) error {
	for {
		event, err := events.Next()
		large, tooLarge := errors.AsType[*jsonrpc.TooLargeError](err)
		switch {
		case tooLarge:
			d.tooLarge(large, events.Skip)
		case err != nil:
			// Some servers leave out the blank line after their last event.
			if jsonrpc.Validate(event.Data, 0) == nil {
				d.whole(event.Data)
			}
			return err
		case event.Name == "" || jsonrpc.Get(event.Data, "jsonrpc") != nil:
			d.whole(event.Data)
		}
	}
}

// whole takes text that no later text continues: an HTTP body or an event.
func (d *decoder) whole(text []byte) {
	d.line(text)
	d.failPartial(errCutShort)
}

// line takes one line, and may keep its bytes.
func (d *decoder) line(text []byte) {
	if d.conn.relay != nil && d.partial == nil {
		// What the client would have been given is for the client to judge.
		if m, ok := jsonrpc.Scan(text); ok && (isMessage(&m) || m.Method != "" && m.ID != nil) {
			d.dispatch(&m)
			return
		}
	}
	text, valid := validUTF8(text)
	if !valid {
		d.conn.warnings.report(faultEncoding, "replaced invalid UTF-8 in the server's output", nil)
	}
	if d.partial != nil {
		if d.continues(text) {
			d.extendPartial(text)
			return
		}
		d.failPartial(errCutShort)
	}
	d.afterNoise = false
	if m, err := d.parse(text); err == nil && isMessage(&m) {
		d.dispatch(&m)
		return
	}
	d.extract(text)
}

func (d *decoder) parse(text []byte) (jsonrpc.Message, error) {
	maxDepth := d.conn.server.Policy.MaxDepth
	m, err := jsonrpc.Parse(text, maxDepth)
	if errors.Is(err, jsonrpc.ErrTooDeep) {
		return jsonrpc.Parse(withoutDeepItems(d.conn, text, d.conn.pending.get(d.conn.idOf(m.ID))), maxDepth)
	}
	return m, err
}

// extract takes the messages out of text that is not just one. It never looks
// inside an object, where a tool's data could pass for another call's reply.
func (d *decoder) extract(text []byte) {
	for {
		start := objectStart(text)
		if len(bytes.Trim(text[:start], filler)) > 0 {
			d.afterNoise = true
			d.noise(text[:start])
		}
		if start == len(text) {
			return
		}
		object, rest := jsonrpc.Cut(text[start:])
		if object == nil {
			d.startPartial(text[start:])
			return
		}
		switch m, err := d.parse(object); {
		case err != nil:
			d.malformed(object, text[start:], err)
			if !bytes.HasPrefix(bytes.TrimLeft(rest, filler), []byte(`{"jsonrpc"`)) && replyShape().Match(object) {
				return // where it really ends is not known
			}
		case !isMessage(&m), d.afterNoise && m.Method != "" && !isServerMethod(m.Method): // our own request, logged
			d.noise(object)
		default:
			d.dispatch(&m)
		}
		text = rest
	}
}

// objectStart returns the index of the first brace that can open a message, or
// else the length of text.
func objectStart(text []byte) int {
	for i := 0; ; i++ {
		n := bytes.IndexByte(text[i:], '{')
		if n < 0 {
			return len(text)
		}
		i += n
		if next := bytes.TrimLeft(text[i+1:], whitespace); len(next) == 0 || next[0] == '"' {
			return i
		}
	}
}

func (d *decoder) noise(text []byte) {
	d.conn.warnings.report(faultNoise, "ignored output that is not JSON-RPC", text)
	d.throttle()
}

// startPartial keeps an object that its line leaves open.
func (d *decoder) startPartial(text []byte) {
	d.nesting = jsonrpc.Nesting{}
	d.nesting.Pass(text)
	if d.nesting.InString {
		d.malformed(text, text, errCutShort)
		return
	}
	d.partial = text
	// Indented JSON has a lone brace here. More than that is likelier to be cut off.
	if cl := d.owner(text, nil); cl != nil {
		d.stalled = time.AfterFunc(replyGrace, func() { d.conn.complete(cl, nil, badReply(errCutShort)) })
	}
}

// continues reports whether a line can belong to the partial message.
func (d *decoder) continues(text []byte) bool {
	next := bytes.TrimLeft(text, whitespace)
	if len(next) == 0 {
		return true
	}
	if bytes.HasPrefix(text, []byte("{")) {
		if m, err := d.parse(text); err == nil && m.Version != nil {
			return false
		}
	}
	if strings.IndexByte(`"}],:`, next[0]) >= 0 {
		return true
	}
	last := d.partial[len(bytes.TrimRight(d.partial, whitespace))-1]
	return strings.IndexByte(":[,", last) >= 0 && strings.IndexByte("{[-0123456789tfn", next[0]) >= 0
}

func (d *decoder) extendPartial(text []byte) {
	if len(bytes.TrimLeft(text, whitespace)) == 0 {
		return
	}
	if d.stalled != nil {
		d.stalled.Reset(replyGrace)
	}
	d.nesting.Pass(text)
	d.partial = append(append(d.partial, '\n'), text...)
	switch {
	case d.nesting.InString:
		d.failPartial(errCutShort)
	case len(d.partial) > d.conn.maxBytes:
		d.failPartial(&jsonrpc.TooLargeError{Limit: d.conn.maxBytes})
	case d.nesting.Depth <= 0:
		d.extract(d.takePartial())
	}
}

// failPartial gives up on the partial message, if there is one.
func (d *decoder) failPartial(cause error) {
	if text := d.takePartial(); text != nil {
		d.malformed(text, nil, cause)
	}
}

func (d *decoder) takePartial() []byte {
	if d.stalled != nil {
		d.stalled.Stop()
	}
	text := d.partial
	d.partial, d.stalled = nil, nil
	return text
}

// malformed fails the call that a broken message answers. The message starts as
// head does, and ends as tail does.
func (d *decoder) malformed(head, tail []byte, cause error) {
	cl := d.owner(head, tail)
	switch {
	case cl != nil && d.afterNoise: // perhaps only a log of the reply's start
		d.failSoon(cl, badReply(fmt.Errorf("%w: %s", cause, d.conn.quote(head))))
	case cl != nil:
		d.conn.complete(cl, nil, badReply(fmt.Errorf("%w: %s", cause, d.conn.quote(head))))
	case replyShape().Match(head):
		d.conn.warnings.report(faultMalformed, fmt.Sprintf("ignored a message (%v)", cause), head)
		d.refuseQuestion(head, cause)
	default:
		d.noise(head)
	}
}

// tooLarge handles a message over the limit. Its end, which skip waits for, is
// read only if its start does not tell whose it is.
func (d *decoder) tooLarge(err *jsonrpc.TooLargeError, skip func() []byte) {
	d.conn.warnings.report(faultOversize, fmt.Sprintf("dropped a message over the limit of %d bytes", err.Limit), nil)
	head := append(d.takePartial(), err.Head...)
	d.afterNoise = false
	head = head[objectStart(head):]
	if len(head) == 0 {
		d.failSoon(d.likelyOwner(), badReply(err))
		return
	}
	cl := d.owner(head, nil)
	if cl == nil {
		cl = d.owner(head, skip())
	}
	if cl == nil {
		d.refuseQuestion(head, err)
		return
	}
	d.conn.complete(cl, nil, badReply(err))
}

// owner returns the call that a broken message answers, if that can be told.
func (d *decoder) owner(head, tail []byte) *call {
	m, _ := d.parse(head)
	hasOutcome := bytes.Contains(head, []byte(`"result"`)) || bytes.Contains(head, []byte(`"error"`))
	hasVersion := bytes.Contains(head, []byte(`"jsonrpc"`)) || bytes.Contains(tail, []byte(`"jsonrpc"`))
	if m.Method != "" || d.afterNoise && !hasOutcome || !hasVersion && (!hasOutcome || !replyShape().Match(head)) {
		return nil
	}
	if !jsonrpc.IsNull(m.ID) {
		return d.conn.pending.get(d.conn.idOf(m.ID))
	}
	if match := trailingID().FindSubmatch(tail[max(0, len(tail)-128):]); match != nil && d.conn.pending.issued(d.conn.idOf(match[1])) {
		return d.conn.pending.get(d.conn.idOf(match[1]))
	}
	if hasOutcome {
		return d.likelyOwner()
	}
	return nil
}

// likelyOwner returns the call that a reply without an id belongs to, or nil.
func (d *decoder) likelyOwner() *call {
	if d.related != nil {
		return d.related
	}
	return d.conn.pending.onlyWritten()
}

// refuseQuestion answers a question that could not be read, so that the server does not wait.
func (d *decoder) refuseQuestion(head []byte, cause error) {
	if m, _ := d.parse(head); isQuestion(m.Method) && !jsonrpc.IsNull(m.ID) {
		d.conn.questions.answer(d.related, m.ID, nil, &messages.RPCError{Code: jsonrpc.CodeInvalidRequest, Message: cause.Error()})
	}
}
