package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A session is one client's view of an instance: a stream, an HTTP session, or a stateless POST.
type session struct {
	*instance
	ctx      context.Context
	listener listener
	wedged   atomic.Bool

	state       sync.Mutex
	initialized bool
	declared    json.RawMessage // the client's capabilities
	logLevel    string
	running     map[string]func()        // what cancels each slow request, by id
	questions   map[string]chan *message // where each answer goes, by id
	asked       int
}

// newSession takes the way to send notifications that belong to no request.
func (in *instance) newSession(ctx context.Context, notify func([]byte)) *session {
	return &session{
		instance: in, ctx: ctx, listener: listener{interests: interests{Tools: true}, send: notify},
		logLevel: "debug", running: map[string]func(){}, questions: map[string]chan *message{},
	}
}

func (s *session) handle(r *request) {
	r.session = s
	switch {
	case s.wedged.Load():
		<-r.ctx.Done()
	case r.malformed:
		r.fail(codeParse, "not a JSON-RPC message")
	case r.Method == "":
		s.takeAnswer(r.message)
	case r.Method == methodCancelled:
		s.cancel(r.params.RequestID)
	case r.ID == nil:
	case r.Method == methodInitialize:
		s.initialize(r)
	case s.admit(r):
		s.dispatch(r)
	}
}

func (s *session) initialize(r *request) {
	old := slices.DeleteFunc(slices.Clone(s.script.Revisions), stateless)
	if len(old) == 0 {
		r.refuseRevision(r.params.ProtocolVersion)
		return
	}
	revision := r.params.ProtocolVersion
	if !slices.Contains(old, revision) {
		revision = slices.Max(old)
	}
	s.state.Lock()
	first := !s.initialized
	s.initialized, s.declared = true, r.params.Capabilities
	s.state.Unlock()
	if first {
		context.AfterFunc(s.ctx, s.listen(&s.listener))
	}
	r.reply(`"protocolVersion":`, quote(revision), `,"serverInfo":`, s.serverInfo(), s.offer())
}

func (in *instance) serverInfo() string {
	return `{"name":` + quote(in.script.Name) + `,"version":"1"}`
}

// offer returns the members that initialize and server/discover have in common.
func (in *instance) offer() string {
	members := `,"capabilities":` + oneLine(in.script.Capabilities)
	if in.script.Instructions != "" {
		members += `,"instructions":` + quote(in.script.Instructions)
	}
	return members
}

func (in *instance) speaksStateless() bool {
	return slices.ContainsFunc(in.script.Revisions, stateless)
}

// admit settles the era of a request, or refuses it.
func (s *session) admit(r *request) bool {
	meta := &r.params.Meta
	if r.isStateless() && s.speaksStateless() {
		switch {
		case !stateless(meta.Revision) || !slices.Contains(s.script.Revisions, meta.Revision):
			r.refuseRevision(meta.Revision)
		case meta.Capabilities == nil:
			r.fail(codeInvalidParams, "_meta lacks clientCapabilities")
		default:
			r.modern = true
		}
		return r.modern
	}
	s.state.Lock()
	meta.Capabilities, meta.LogLevel = s.declared, s.logLevel
	initialized := s.initialized
	s.state.Unlock()
	switch {
	case initialized:
		return true
	case stateless(s.script.Revisions[0]):
		r.fail(codeInvalidParams, "_meta lacks protocolVersion")
	case r.Method == "ping", r.Method == "server/discover":
		return true
	default:
		r.fail(codeInvalidRequest, "initialize must come first")
	}
	return false
}

func (s *session) dispatch(r *request) {
	family, _, _ := strings.Cut(r.Method, "/")
	if family == "completion" {
		family = "completions"
	}
	method := r.Method
	switch family {
	case "tools", "prompts", "resources", "completions", "logging":
		if s.offered[family] == nil {
			method = ""
		}
	}
	switch {
	case method == methodCall:
		s.call(r)
	case method == methodListTools:
		r.page("tools", s.toolDefinitions())
	case method == "prompts/list":
		r.page("prompts", []string{greetPrompt})
	case method == "prompts/get":
		getPrompt(r)
	case method == "resources/list":
		r.page("resources", []string{noteResource, bytesResource})
	case method == "resources/templates/list":
		r.page("resourceTemplates", []string{itemTemplate})
	case method == "resources/read":
		readResource(r)
	case method == "completion/complete":
		complete(r)
	case r.modern && method == "server/discover":
		r.replyCacheable(`"supportedVersions":`, encode(s.script.Revisions), s.offer(),
			`,"_meta":{"io.modelcontextprotocol/serverInfo":`, s.serverInfo(), `}`)
	case r.modern && method == methodListen:
		subscribe(r)
	case !r.modern && method == "ping":
		r.reply()
	case !r.modern && method == "logging/setLevel":
		s.state.Lock()
		s.logLevel = r.params.Level
		s.state.Unlock()
		r.reply()
	case !r.modern && (method == "resources/subscribe" || method == "resources/unsubscribe"):
		s.watch(r.params.URI, method == "resources/subscribe")
		r.reply()
	default:
		r.fail(codeMethodNotFound, "method not found: "+r.Method)
	}
}

func (s *session) call(r *request) {
	t, found := s.tool(r.params.Name)
	if !found && s.script.AnyTool {
		t = tool{run: sayCalled, verbatim: true}
	} else if !found {
		r.fail(codeInvalidParams, "unknown tool: "+r.params.Name)
		return
	}
	var args arguments
	if !t.verbatim && r.params.Arguments != nil {
		if err := json.Unmarshal(r.params.Arguments, &args); err != nil {
			r.fail(codeInvalidParams, fmt.Sprintf("arguments of %s: %v", r.params.Name, err))
			return
		}
	}
	s.countInFlight(1)
	r.counted.Store(true)
	t.run(r, args)
}

func (s *session) watch(uri string, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listener.URIs = slices.DeleteFunc(s.listener.URIs, func(other string) bool { return other == uri })
	if on {
		s.listener.URIs = append(s.listener.URIs, uri)
	}
}

func (s *session) cancel(id json.RawMessage) {
	s.state.Lock()
	stop := s.running[idKey(id)]
	s.state.Unlock()
	if stop != nil {
		stop()
	}
}

// subscribe serves subscriptions/listen until it is cancelled.
func subscribe(r *request) {
	to := &listener{
		interests: r.params.Notifications,
		meta:      `"_meta":{"io.modelcontextprotocol/subscriptionId":` + string(r.ID) + `}`,
	}
	// The listener is in place before the client hears so, and yet nothing overtakes that news.
	acknowledged := make(chan struct{})
	to.send = func(frame []byte) {
		<-acknowledged
		r.send(frame)
	}
	stop := r.session.listen(to)
	r.send(notificationFrame("notifications/subscriptions/acknowledged", `{"notifications":`+encode(to.interests)+`,`+to.meta+`}`))
	close(acknowledged)
	r.slowly(func(ctx context.Context) {
		<-ctx.Done()
		stop()
	})
}
