package transports

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/util/lazy"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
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

// A decoder finds the messages in one stream, and dispatches them.
type decoder struct {
	conn    *Conn
	carrier *call // whose HTTP response the stream is, or nil

	// noisy is true while other text came before a message on its first line.
	noisy bool

	// A message that began on an earlier line.
	partial []byte
	nesting jsonrpc.Nesting
	stalled *time.Timer // fails the message's call if no more of it comes
}

// whole takes text that no later text continues: an HTTP body or an event.
func (d *decoder) whole(text []byte) {
	d.line(text)
	d.abandon(errCutShort)
}

// line takes one line, and keeps it.
func (d *decoder) line(text []byte) {
	text, valid := validUTF8(text)
	if !valid {
		d.conn.warn(faultEncoding, "replaced invalid UTF-8 in the server's output", nil)
	}
	if d.partial != nil {
		if d.continues(text) {
			d.extend(text)
			return
		}
		d.abandon(errCutShort)
	}
	d.noisy = false
	if m, err := d.parse(text); err == nil && isMessage(&m) {
		d.conn.dispatch(&m, d.carrier)
		return
	}
	d.salvage(text)
}

func (d *decoder) parse(text []byte) (jsonrpc.Message, error) {
	maxDepth := d.conn.server.Policy.MaxDepth
	m, err := jsonrpc.Parse(text, maxDepth)
	if errors.Is(err, jsonrpc.ErrTooDeep) {
		return jsonrpc.Parse(d.conn.withoutDeepItems(text, d.conn.lookup(parseID(m.ID))), maxDepth)
	}
	return m, err
}

// salvage takes the messages out of text that is not just one. It never looks
// inside an object, where a tool's data could pass for another call's reply.
func (d *decoder) salvage(text []byte) {
	for {
		start := objectStart(text)
		if len(bytes.Trim(text[:start], filler)) > 0 {
			d.noisy = true
			d.noise(text[:start])
		}
		if start == len(text) {
			return
		}
		object, rest := jsonrpc.Cut(text[start:])
		if object == nil {
			d.begin(text[start:])
			return
		}
		switch m, err := d.parse(object); {
		case err != nil:
			d.malformed(object, text[start:], err)
			if !bytes.HasPrefix(bytes.TrimLeft(rest, filler), []byte(`{"jsonrpc"`)) && replyShape().Match(object) {
				return // where it really ends is not known
			}
		case !isMessage(&m), d.noisy && m.Method != "" && !isServerMethod(m.Method): // our own request, logged
			d.noise(object)
		default:
			d.conn.dispatch(&m, d.carrier)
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
	d.conn.warn(faultNoise, "ignored output that is not JSON-RPC", text)
	d.conn.pace()
}

// begin keeps an object that its line leaves open.
func (d *decoder) begin(text []byte) {
	d.nesting = jsonrpc.Nesting{}
	if d.nesting.Pass(text); d.nesting.InString {
		d.malformed(text, text, errCutShort)
		return
	}
	d.partial = text
	// Indented JSON has a lone brace here. More than that is likelier to be cut off.
	if cl := d.owner(text, nil); cl != nil {
		d.stalled = time.AfterFunc(doubtWait, func() { d.conn.settle(cl, nil, badReply(errCutShort)) })
	}
}

// continues reports whether a line can belong to the open message.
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

func (d *decoder) extend(text []byte) {
	if len(bytes.TrimLeft(text, whitespace)) == 0 {
		return
	}
	if d.stalled != nil {
		d.stalled.Reset(doubtWait)
	}
	d.nesting.Pass(text)
	d.partial = append(append(d.partial, '\n'), text...)
	switch {
	case d.nesting.InString:
		d.abandon(errCutShort)
	case len(d.partial) > d.conn.maxBytes:
		d.abandon(&jsonrpc.TooLargeError{Limit: d.conn.maxBytes})
	case d.nesting.Depth <= 0:
		d.salvage(d.release())
	}
}

// abandon gives up on the open message, if there is one.
func (d *decoder) abandon(cause error) {
	if text := d.release(); text != nil {
		d.malformed(text, nil, cause)
	}
}

func (d *decoder) release() []byte {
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
	case cl != nil && d.noisy: // perhaps only a log of the reply's start
		d.conn.doubt(cl, badReply(fmt.Errorf("%w: %s", cause, d.conn.quote(head))))
	case cl != nil:
		d.conn.settle(cl, nil, badReply(fmt.Errorf("%w: %s", cause, d.conn.quote(head))))
	case replyShape().Match(head):
		d.conn.warn(faultMalformed, fmt.Sprintf("ignored a message (%v)", cause), head)
		d.refuse(head, cause)
	default:
		d.noise(head)
	}
}

// tooLarge handles a message over the limit. Its end, which skip waits for, is
// read only if its start does not tell whose it is.
func (d *decoder) tooLarge(err *jsonrpc.TooLargeError, skip func() []byte) {
	d.conn.warn(faultOversize, fmt.Sprintf("dropped a message over the limit of %d bytes", err.Limit), nil)
	head := append(d.release(), err.Head...)
	d.noisy = false
	head = head[objectStart(head):]
	if len(head) == 0 {
		d.conn.doubt(d.presumed(), badReply(err))
		return
	}
	cl := d.owner(head, nil)
	if cl == nil {
		cl = d.owner(head, skip())
	}
	if cl == nil {
		d.refuse(head, err)
		return
	}
	d.conn.settle(cl, nil, badReply(err))
}

// owner returns the call that a broken message answers, if that can be told.
func (d *decoder) owner(head, tail []byte) *call {
	m, _ := d.parse(head)
	hasOutcome := bytes.Contains(head, []byte(`"result"`)) || bytes.Contains(head, []byte(`"error"`))
	hasVersion := bytes.Contains(head, []byte(`"jsonrpc"`)) || bytes.Contains(tail, []byte(`"jsonrpc"`))
	if m.Method != "" || d.noisy && !hasOutcome || !hasVersion && (!hasOutcome || !replyShape().Match(head)) {
		return nil
	}
	if !jsonrpc.IsNull(m.ID) {
		return d.conn.lookup(parseID(m.ID))
	}
	if match := trailingID().FindSubmatch(tail[max(0, len(tail)-128):]); match != nil && d.conn.issued(parseID(match[1])) {
		return d.conn.lookup(parseID(match[1]))
	}
	if hasOutcome {
		return d.presumed()
	}
	return nil
}

// presumed returns the call that a reply without an id belongs to, or nil.
func (d *decoder) presumed() *call {
	if d.carrier != nil {
		return d.carrier
	}
	return d.conn.sole()
}

// refuse answers a question that could not be read, so that the server does not wait.
func (d *decoder) refuse(head []byte, cause error) {
	if m, _ := d.parse(head); isQuestion(m.Method) && !jsonrpc.IsNull(m.ID) {
		d.conn.answer(m.ID, nil, &messages.RPCError{Code: jsonrpc.CodeInvalidRequest, Message: cause.Error()})
	}
}
