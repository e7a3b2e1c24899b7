package stdioproxy

import (
	"bytes"
	"encoding/json"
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

// A clientState is what must survive a change of gateway: what the client has set up,
// and the requests that it is waiting for. It does no I/O.
type clientState struct {
	// These are the ids of our own requests, whose replies the client never sees. They do not change.
	replayID, pingID json.RawMessage

	handshake, level json.RawMessage // the params that the gateway accepted
	subscriptions    map[string]bool // by URI
	// replayed says that the client has yet to be told that lists may have changed with the gateway.
	replayed bool

	// open has the requests by id, oldest first, since a client may repeat one.
	open   map[string][]*request
	serial int

	// Every gateway numbers its questions from 1, so the client is given ids of our own.
	// Otherwise its late answer to one gateway could approve a call on the next.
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
	// acked says that the client has had the acknowledgement of this subscriptions/listen.
	acked bool
	// modern says that its revision wants a resultType in the result.
	modern bool
}

// newClientState takes a text that no id of the client's holds.
func newClientState(unique string) *clientState {
	return &clientState{
		replayID: jsonrpc.Quote("replay-" + unique), pingID: jsonrpc.Quote("ping-" + unique), subscriptions: map[string]bool{},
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

// fromClient records a line, and returns what to send to the gateway, or nil. A
// malformed line is passed on, for the gateway to refuse.
func (s *clientState) fromClient(line []byte) []byte {
	if !jsonrpc.IsArray(line) || jsonrpc.Validate(line, 0) != nil {
		return s.messageFromClient(line, 0)
	}
	var members [][]byte
	batch, dropped := s.serial+1, false
	for member := range jsonrpc.Elements(line) {
		if member := s.messageFromClient(member, batch); member != nil {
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

func (s *clientState) messageFromClient(data []byte, batch int) []byte {
	m, err := jsonrpc.Parse(data, 0)
	switch {
	case err != nil:
	case isRequest(m):
		s.begin(m, batch)
	case m.Method == cancelled:
		delete(s.open, keyOf(jsonrpc.Get(m.Params, "requestId")))
	case m.Method == "" && (m.Result != nil || m.Error != nil):
		key := string(bytes.Trim(m.ID, `"`))
		theirs := s.questions[key]
		if theirs == nil {
			return nil
		}
		delete(s.questions, key)
		return jsonrpc.Set(data, "id", theirs)
	}
	return data
}

func (s *clientState) begin(m jsonrpc.Message, batch int) {
	s.serial++
	r := &request{id: bytes.Clone(m.ID), method: m.Method, serial: s.serial, batch: batch}
	switch m.Method {
	case initialize, discover, listen, setLevel:
		r.params = m.Params
	case subscribe:
		r.params, s.subscriptions[uriOf(m.Params)] = m.Params, true
	case unsubscribe:
		delete(s.subscriptions, uriOf(m.Params))
	case string(messages.CallTool):
		r.modern = s.handshake == nil && jsonrpc.Get(jsonrpc.Get(m.Params, "_meta"), revision.MetaProtocolVersion) != nil
	}
	key := keyOf(m.ID)
	s.open[key] = append(s.open[key], r)
}

func uriOf(params json.RawMessage) string { return jsonrpc.GetString(params, "uri") }

// fromGateway records a line, which must be valid. It returns the lines to
// give the client, each with its line break.
func (s *clientState) fromGateway(line []byte) []byte {
	if jsonrpc.IsArray(line) {
		for member := range jsonrpc.Elements(line) {
			s.end(jsonrpc.Get(member, "id"), jsonrpc.Get(member, "error") == nil)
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
		return s.replied(line, m)
	case m.ID != nil:
		s.lastQuestion++
		ours := strconv.Itoa(s.lastQuestion)
		s.questions[ours] = bytes.Clone(m.ID)
		return append(jsonrpc.AppendRequest(nil, []byte(ours), m.Method, m.Params), '\n')
	case m.Method == cancelled:
		for ours, theirs := range s.questions {
			if bytes.Equal(theirs, jsonrpc.Get(m.Params, "requestId")) {
				delete(s.questions, ours)
				return notify(nil, cancelled, jsonrpc.Set(m.Params, "requestId", []byte(ours)))
			}
		}
		return nil
	case m.Method == acknowledged:
		return s.acknowledged(line, m.Params)
	default:
		return line
	}
}

func (s *clientState) replied(line []byte, m jsonrpc.Message) []byte {
	if bytes.Equal(m.ID, s.pingID) {
		return nil
	}
	if bytes.Equal(m.ID, s.replayID) {
		if !s.replayed {
			return nil
		}
		s.replayed = false
		return changeNotifications(nil, func(string) bool { return true }, slices.Sorted(maps.Keys(s.subscriptions)))
	}
	// A gateway ends a listen when it stops. It is kept for the next one.
	if open := s.open[keyOf(m.ID)]; len(open) > 0 && open[0].acked && m.Error == nil && !s.ended {
		return nil
	}
	s.end(m.ID, m.Error == nil)
	return line
}

func (s *clientState) end(id json.RawMessage, succeeded bool) {
	key := keyOf(id)
	open := s.open[key]
	switch len(open) {
	case 0:
		return
	case 1:
		delete(s.open, key)
	default:
		s.open[key] = open[1:]
	}
	switch r := open[0]; {
	case r.method == initialize && succeeded:
		s.handshake = append(json.RawMessage{}, r.params...)
	case r.method == setLevel && succeeded:
		s.level = r.params
	case r.method == subscribe && !succeeded:
		delete(s.subscriptions, uriOf(r.params))
	}
}

// acknowledged passes on the first acknowledgement of a listen. A later one comes from
// a new gateway, and becomes notifications that what it covers may have changed.
func (s *clientState) acknowledged(line []byte, params json.RawMessage) []byte {
	meta, filter := jsonrpc.Get(params, "_meta"), jsonrpc.Get(params, "notifications")
	open := s.open[keyOf(jsonrpc.Get(meta, revision.MetaSubscriptionID))]
	if len(open) == 0 {
		return line
	}
	if !open[0].acked {
		open[0].acked = true
		return line
	}
	var uris []string
	for raw := range jsonrpc.Elements(jsonrpc.Get(filter, "resourceSubscriptions")) {
		uri, _ := jsonrpc.String(raw)
		uris = append(uris, uri)
	}
	return changeNotifications(jsonrpc.Set(nil, "_meta", meta), func(list string) bool { return jsonrpc.Get(filter, list+"ListChanged") != nil }, uris)
}

// changeNotifications say that lists and resources may have changed while there was no gateway.
func changeNotifications(params json.RawMessage, wanted func(list string) bool, uris []string) (lines []byte) {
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
