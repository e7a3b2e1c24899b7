package transparent

import (
	"encoding/json"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// Options describe a Session.
type Options struct {
	// Allows reports whether a tool may be listed. It returns nil while all may.
	Allows func() func(tool string) bool
	// Cache, if not nil, answers the handshake and the lists while no process runs.
	Cache Cache
	// ProbeTimeout bounds each step of [Session.Restore] that the client can do without.
	ProbeTimeout time.Duration
}

// A Session is one conversation, which outlives the server's processes. It is safe for
// concurrent use. This file has the way of messages through it.
type Session struct {
	client Client
	opts   Options

	// These are read by the server's actor, which must not wait for mu.
	established, subscribed, closed atomic.Bool
	tools                           atomic.Int64
	questions                       questions
	tasks                           tasks

	mu sync.Mutex
	// channels are the connections that are not known to have ended. There are two while one
	// process takes over from another.
	channels []Channel
	// underway counts the frames between [Session.Begin] and [Session.End].
	underway int
	setup    setup
	answers  answers
	// pings have been sent and not answered.
	pings []*Frame
}

// NewSession returns the session of a client that has yet to say anything.
func NewSession(client Client, opts Options) *Session {
	return &Session{client: client, opts: opts, answers: answers{cache: opts.Cache}}
}

// Established reports whether the client has had an answer of the server's, live or cached.
func (s *Session) Established() bool { return s.established.Load() }

// Subscribed reports whether the client relies on a running process to hear of changes.
func (s *Session) Subscribed() bool { return s.subscribed.Load() }

// Tools returns how many tools the client got when it last listed them.
func (s *Session) Tools() int { return int(s.tools.Load()) }

// Close marks the session as over, so that no more processes are started for it.
func (s *Session) Close() { s.closed.Store(true) }

// Closed reports whether Close has been called.
func (s *Session) Closed() bool { return s.closed.Load() }

// AskedUntil returns when the server last had a question open, which may be now.
func (s *Session) AskedUntil(now time.Time) time.Time { return s.questions.openUntil(now) }

// NewFrame returns the frame of a client's request or notification.
func (s *Session) NewFrame(m *jsonrpc.Message) *Frame {
	f := &Frame{Message: *m, Session: s}
	if f.ID != nil && (f.Method == ping || f.Method == listen) {
		f.ended = make(chan struct{})
	}
	return f
}

// Begin reports whether a frame must go to the server, and then End must follow. One that
// need not start a process has been answered here.
func (s *Session) Begin(f *Frame) (forward bool) {
	s.mu.Lock()
	stopped := s.underway == 0 && !slices.ContainsFunc(s.channels, func(c Channel) bool { return c.Context().Err() == nil })
	var local []byte
	if stopped {
		local, stopped = s.answerWhileStopped(f)
	}
	if !stopped {
		s.underway++
	}
	s.mu.Unlock()
	switch {
	case local == nil:
	case f.Method == listen:
		s.client.Send(f, local)
	default:
		f.answer(local, jsonrpc.Get(local, "error") != nil)
	}
	return !stopped
}

// End follows a Begin that returned true.
func (s *Session) End() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.underway--
}

// answerWhileStopped returns what to send the client, which may be nothing, or else false.
func (s *Session) answerWhileStopped(f *Frame) (message []byte, ok bool) {
	s.answers.open(f)
	switch cached := s.answers.get(f); {
	case cached != nil && f.Method == listen:
		s.setup.listens = append(s.setup.listens, &openListen{frame: f, granted: cached.Result})
		return jsonrpc.AppendNotification(nil, acknowledged, tagged(jsonrpc.Set(nil, "notifications", cached.Result), f.ID)), true
	case cached != nil:
		reply := cached.reply(f.ID)
		s.note(f, cached)
		return s.filtered(f, reply), true
	case !s.Established():
		return nil, false
	case f.ID == nil:
		s.setup.notified(f)
		return nil, true
	case f.Method == ping && s.setup.legacy(), f.Method == setLevel && s.setup.logs:
		s.note(f, &Answer{Result: []byte("{}")})
		return jsonrpc.AppendResult(nil, f.ID, nil), true
	default:
		return nil, false
	}
}

// note records what a request's answer has set up.
func (s *Session) note(f *Frame, a *Answer) {
	if a.Error == nil || !IsHandshake(f.Method) {
		s.established.Store(true)
	}
	s.setup.answered(f, a)
	s.subscribed.Store(s.setup.watchesResources())
}

// Sent is told that a posted frame is about to be written.
func (s *Session) Sent(f *Frame) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case f.ID == nil:
		s.setup.notified(f)
	case f.Method == ping:
		s.pings = append(s.pings, f)
	default:
		s.setup.listens = append(s.setup.listens, &openListen{frame: f})
		s.subscribed.Store(s.setup.watchesResources())
	}
}

// Withdraw ends a posted request that the client no longer wants.
func (s *Session) Withdraw(f *Frame) {
	s.mu.Lock()
	open, channels := s.takePosted(f.ID) != nil, slices.Clone(s.channels)
	s.mu.Unlock()
	if own := f.cancellation.Load(); open && own != nil {
		for _, channel := range channels {
			channel.Post(Cancelled, *own)
		}
	}
}

func (s *Session) takePosted(id json.RawMessage) (f *Frame) {
	if i := slices.IndexFunc(s.pings, func(f *Frame) bool { return jsonrpc.SameID(f.ID, id) }); i >= 0 {
		f = s.pings[i]
		s.pings = slices.Delete(s.pings, i, i+1)
	} else if l := s.setup.listen(id); l != nil {
		f, s.setup.listens = l.frame, slices.DeleteFunc(s.setup.listens, func(other *openListen) bool { return other == l })
		s.subscribed.Store(s.setup.watchesResources())
	}
	return f
}

// Replied takes the server's reply to a frame.
func (s *Session) Replied(from Channel, f *Frame, reply *jsonrpc.Message) {
	if !s.Established() || f.IsSetup() || f.Method == subscribe || f.Method == unsubscribe {
		a := &Answer{Result: reply.Result, Error: reply.Error}
		s.mu.Lock()
		s.note(f, a)
		s.answers.open(f)
		save := s.answers.put(f, a)
		s.mu.Unlock()
		save()
	}
	f.answer(s.filtered(f, s.tasks.replied(from, f, reply)), reply.Error != nil)
}

// filtered returns a reply without the tools that the entry leaves out, and counts the rest.
func (s *Session) filtered(f *Frame, reply []byte) []byte {
	if f.Method != listTools {
		return reply
	}
	allows, result := s.opts.Allows(), jsonrpc.Get(reply, "result")
	if result == nil {
		return reply
	}
	tools := slices.DeleteFunc(slices.Collect(jsonrpc.Elements(jsonrpc.Get(result, "tools"))), func(tool json.RawMessage) bool {
		return allows != nil && !allows(jsonrpc.GetString(tool, "name"))
	})
	if jsonrpc.GetString(f.Params, "cursor") == "" {
		s.tools.Store(0)
	}
	s.tools.Add(int64(len(tools)))
	if allows == nil {
		return reply
	}
	return jsonrpc.Set(reply, "result", jsonrpc.Set(result, "tools", jsonrpc.Array(tools...)))
}

// Receive takes a message of the server's that is not the reply to a call.
func (s *Session) Receive(from Channel, related *Frame, m *jsonrpc.Message) {
	message := m.Raw
	switch {
	case m.Method == "" && !jsonrpc.IsNull(m.ID):
		s.mu.Lock()
		f := s.takePosted(m.ID)
		s.mu.Unlock()
		if f != nil { // Otherwise the request has had its one answer.
			f.answer(message, m.Error != nil)
		}
		return
	case m.Method != "" && !jsonrpc.IsNull(m.ID):
		if m.Method == messages.ListRoots {
			s.noteRoots()
		}
		message = s.questions.add(from, m)
	case m.Method == Cancelled:
		message = s.questions.withdraw(from, m)
	case m.Method == acknowledged && !s.noteGranted(m.Params):
		return
	}
	s.client.Send(related, message)
}

func (s *Session) noteRoots() {
	s.mu.Lock()
	save := s.answers.setAsksForRoots()
	s.mu.Unlock()
	save()
}

// noteGranted reports whether an acknowledgement is news to the client. That of a listen
// which was made again is not.
func (s *Session) noteGranted(params json.RawMessage) (news bool) {
	s.mu.Lock()
	l := s.setup.listen(jsonrpc.Get(jsonrpc.Get(params, "_meta"), revision.MetaSubscriptionID))
	if l == nil || l.granted != nil {
		s.mu.Unlock()
		return l == nil
	}
	l.granted = append(json.RawMessage{}, jsonrpc.Get(params, "notifications")...)
	save := s.answers.put(l.frame, &Answer{Result: l.granted})
	s.mu.Unlock()
	save()
	return true
}

// Answer takes the client's response to a request of the server's.
func (s *Session) Answer(m *jsonrpc.Message) { s.questions.answer(m) }

// ListChanged sends the client that notification, in the way of its era.
func (s *Session) ListChanged(method string) {
	s.mu.Lock()
	notifications := s.setup.listChanges(method)
	s.mu.Unlock()
	for _, message := range notifications {
		s.client.Send(nil, message)
	}
}
