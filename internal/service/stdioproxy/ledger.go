package stdioproxy

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	initialize   = "initialize"
	discover     = "server/discover"
	listen       = "subscriptions/listen"
	setLevel     = "logging/setLevel"
	subscribe    = "resources/subscribe"
	unsubscribe  = "resources/unsubscribe"
	cancelled    = "notifications/cancelled"
	acknowledged = "notifications/subscriptions/acknowledged"
)

// A ledger is what must outlive a gateway: what the client has set up, and what it
// is waiting for. It does no I/O.
type ledger struct {
	// replayID is the id of our own requests, whose replies the client never sees.
	replayID json.RawMessage

	handshake, level json.RawMessage // the params that the gateway accepted
	subscriptions    map[string]bool // by URI
	// renewed says that the client has yet to hear of the present gateway.
	renewed bool

	// open has the requests by id, oldest first, since a client may repeat one.
	open   map[string][]*request
	serial int

	// Every gateway numbers its questions from 1, so the client is given numbers of
	// ours: its late answer to one gateway must not approve a call on the next.
	questions    map[string]json.RawMessage
	lastQuestion int

	// ended says that the client will send nothing more.
	ended bool
}

// A request has been sent and not answered.
type request struct {
	id     json.RawMessage
	method string
	params json.RawMessage // only of those that are replayed
	serial int
	batch  int // the same in the members of one, and otherwise zero
	// granted says that the client has had a listen's acknowledgement.
	granted bool
	modern  bool
}

func newLedger(replayID json.RawMessage) *ledger {
	return &ledger{
		replayID: replayID, subscriptions: map[string]bool{},
		open: map[string][]*request{}, questions: map[string]json.RawMessage{},
	}
}

// keyOf is the same for every spelling of an id.
func keyOf(id json.RawMessage) string {
	if bytes.IndexByte(id, '\\') >= 0 {
		text, _ := jsonrpc.String(id)
		return `"` + text + `"`
	}
	return string(id)
}

func isRequest(m jsonrpc.Message) bool {
	return m.Method != "" && len(m.ID) > 0 && (m.ID[0] == '"' || m.ID[0] == '-' || '0' <= m.ID[0] && m.ID[0] <= '9')
}

// sent notes a line of the client's, and returns what to pass on, or nil. What is
// malformed is the gateway's to refuse.
func (l *ledger) sent(line []byte) []byte {
	if !jsonrpc.IsArray(line) || jsonrpc.Validate(line, 0) != nil {
		return l.sentOne(line, 0)
	}
	var members [][]byte
	batch, dropped := l.serial+1, false
	for member := range jsonrpc.Elements(line) {
		if member = l.sentOne(member, batch); member != nil {
			members = append(members, member)
		} else {
			dropped = true
		}
	}
	if dropped && len(members) == 0 {
		return nil
	}
	return jsonrpc.Array(members...)
}

func (l *ledger) sentOne(data []byte, batch int) []byte {
	m, err := jsonrpc.Parse(data, 0)
	switch {
	case err != nil:
	case isRequest(m):
		l.begin(m, batch)
	case m.Method == cancelled:
		delete(l.open, keyOf(jsonrpc.Get(m.Params, "requestId")))
	case m.Method == "" && (m.Result != nil || m.Error != nil):
		key := string(bytes.Trim(m.ID, `"`))
		theirs := l.questions[key]
		if theirs == nil {
			return nil
		}
		delete(l.questions, key)
		return jsonrpc.Set(data, "id", theirs)
	}
	return data
}

func (l *ledger) begin(m jsonrpc.Message, batch int) {
	l.serial++
	r := &request{id: bytes.Clone(m.ID), method: m.Method, serial: l.serial, batch: batch}
	switch m.Method {
	case initialize, discover, listen, setLevel:
		r.params = m.Params
	case subscribe:
		r.params, l.subscriptions[uriOf(m.Params)] = m.Params, true
	case unsubscribe:
		delete(l.subscriptions, uriOf(m.Params))
	case string(messages.CallTool):
		r.modern = l.handshake == nil && jsonrpc.Get(jsonrpc.Get(m.Params, "_meta"), revision.MetaProtocolVersion) != nil
	}
	key := keyOf(m.ID)
	l.open[key] = append(l.open[key], r)
}

func uriOf(params json.RawMessage) string {
	uri := jsonrpc.GetString(params, "uri")
	return uri
}

// received notes a line of the gateway's, which is valid. It returns the lines to
// give the client, each with its line break.
func (l *ledger) received(line []byte) []byte {
	if jsonrpc.IsArray(line) {
		for member := range jsonrpc.Elements(line) {
			l.end(jsonrpc.Get(member, "id"), jsonrpc.Get(member, "error") == nil)
		}
		return line
	}
	var m jsonrpc.Message
	for key, value := range jsonrpc.Members(line) {
		switch key {
		case "id":
			m.ID = value
		case "method":
			m.Method, _ = jsonrpc.String(value)
		case "params":
			m.Params = value
		case "error":
			m.Error = value
		}
	}
	switch {
	case m.Method == "":
		return l.replied(line, m)
	case m.ID != nil:
		l.lastQuestion++
		ours := strconv.Itoa(l.lastQuestion)
		l.questions[ours] = bytes.Clone(m.ID)
		return append(jsonrpc.AppendRequest(nil, []byte(ours), m.Method, m.Params), '\n')
	case m.Method == cancelled:
		for ours, theirs := range l.questions {
			if bytes.Equal(theirs, jsonrpc.Get(m.Params, "requestId")) {
				delete(l.questions, ours)
				return notify(nil, cancelled, jsonrpc.Set(m.Params, "requestId", []byte(ours)))
			}
		}
		return nil
	case m.Method == acknowledged:
		return l.acknowledged(line, m.Params)
	default:
		return line
	}
}

func (l *ledger) replied(line []byte, m jsonrpc.Message) []byte {
	if bytes.Equal(m.ID, l.replayID) {
		if !l.renewed {
			return nil
		}
		l.renewed = false
		return changes(nil, func(string) bool { return true }, slices.Sorted(maps.Keys(l.subscriptions)))
	}
	// A gateway ends a listen when it stops. It is kept for the next one.
	if open := l.open[keyOf(m.ID)]; len(open) > 0 && open[0].granted && m.Error == nil && !l.ended {
		return nil
	}
	l.end(m.ID, m.Error == nil)
	return line
}

func (l *ledger) end(id json.RawMessage, succeeded bool) {
	key := keyOf(id)
	open := l.open[key]
	switch len(open) {
	case 0:
		return
	case 1:
		delete(l.open, key)
	default:
		l.open[key] = open[1:]
	}
	switch r := open[0]; {
	case r.method == initialize && succeeded:
		l.handshake = append(json.RawMessage{}, r.params...)
	case r.method == setLevel && succeeded:
		l.level = r.params
	case r.method == subscribe && !succeeded:
		delete(l.subscriptions, uriOf(r.params))
	}
}

// acknowledged turns the second acknowledgement of a listen into news of what it covers.
func (l *ledger) acknowledged(line []byte, params json.RawMessage) []byte {
	meta, filter := jsonrpc.Get(params, "_meta"), jsonrpc.Get(params, "notifications")
	open := l.open[keyOf(jsonrpc.Get(meta, revision.MetaSubscriptionID))]
	if len(open) == 0 {
		return line
	}
	if !open[0].granted {
		open[0].granted = true
		return line
	}
	var uris []string
	for raw := range jsonrpc.Elements(jsonrpc.Get(filter, "resourceSubscriptions")) {
		uri, _ := jsonrpc.String(raw)
		uris = append(uris, uri)
	}
	return changes(jsonrpc.Set(nil, "_meta", meta), func(list string) bool { return jsonrpc.Get(filter, list+"ListChanged") != nil }, uris)
}

// changes says that lists and resources may have changed while there was no gateway.
func changes(params json.RawMessage, wanted func(list string) bool, uris []string) (lines []byte) {
	for _, list := range []string{"tools", "prompts", "resources"} {
		if wanted(list) {
			lines = notify(lines, "notifications/"+list+"/list_changed", params)
		}
	}
	for _, uri := range uris {
		lines = notify(lines, "notifications/resources/updated", jsonrpc.Set(params, "uri", jsonrpc.Quote(uri)))
	}
	return lines
}

func notify(lines []byte, method string, params json.RawMessage) []byte {
	return append(jsonrpc.AppendNotification(lines, method, params), '\n')
}

// waiting returns the open requests in the order in which they were sent.
func (l *ledger) waiting() []*request {
	all := slices.Concat(slices.Collect(maps.Values(l.open))...)
	slices.SortFunc(all, func(a, b *request) int { return cmp.Compare(a.serial, b.serial) })
	return all
}

// replay returns the lines that set a new gateway up as the last one was.
func (l *ledger) replay() (lines []byte) {
	ask := func(id json.RawMessage, method string, params json.RawMessage) {
		lines = append(jsonrpc.AppendRequest(lines, id, method, params), '\n')
	}
	if l.renewed = l.handshake != nil; l.renewed {
		ask(l.replayID, initialize, l.handshake)
		lines = notify(lines, "notifications/initialized", nil)
	}
	if l.level != nil {
		ask(l.replayID, setLevel, l.level)
	}
	for _, uri := range slices.Sorted(maps.Keys(l.subscriptions)) {
		ask(l.replayID, subscribe, fmt.Appendf(nil, `{"uri":%s}`, jsonrpc.Quote(uri)))
	}
	for _, r := range l.waiting() {
		ask(r.id, r.method, r.params)
	}
	return lines
}

// isSetup reports whether a request only sets the connection up, and so can be
// put to another gateway.
func (r *request) isSetup() bool {
	return r.batch == 0 && (r.method == initialize || r.method == discover || r.method == listen)
}

// abandon withdraws the gateway's questions, and answers the open requests with
// why, except for those that keep accepts.
func (l *ledger) abandon(why *messages.Error, keep func(*request) bool) (lines []byte) {
	for _, ours := range slices.Sorted(maps.Keys(l.questions)) {
		lines = notify(lines, cancelled, fmt.Appendf(nil, `{"requestId":%s}`, ours))
	}
	clear(l.questions)

	waiting := l.waiting()
	clear(l.open)
	var members [][]byte
	for i, r := range waiting {
		if keep(r) {
			l.open[keyOf(r.id)] = append(l.open[keyOf(r.id)], r)
			continue
		}
		if r.method == subscribe {
			delete(l.subscriptions, uriOf(r.params))
		}
		if r.batch == 0 {
			lines = append(append(lines, r.failure(why)...), '\n')
		} else if members = append(members, r.failure(why)); i+1 == len(waiting) || waiting[i+1].batch != r.batch {
			lines, members = append(append(lines, jsonrpc.Array(members...)...), '\n'), nil
		}
	}
	return lines
}

// failure is a result for a tool call, which the model can then act on.
func (r *request) failure(why *messages.Error) []byte {
	switch r.method {
	case "ping":
		return jsonrpc.AppendResult(nil, r.id, nil) // we are alive, and it is no reason to start a gateway
	case string(messages.CallTool):
		result := fmt.Appendf(nil, `{"content":[{"type":"text","text":%s}],"isError":true}`, jsonrpc.Quote(why.Error()))
		if r.modern {
			result = jsonrpc.Set(result, "resultType", []byte(`"complete"`))
		}
		return jsonrpc.AppendResult(nil, r.id, result)
	default:
		return jsonrpc.AppendError(nil, r.id, jsonrpc.CodeInternalError, why.Error(), nil)
	}
}
