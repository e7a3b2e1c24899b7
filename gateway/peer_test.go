package gateway_test

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hermes-mcp/hermes-mcp/gateway"
	"github.com/hermes-mcp/hermes-mcp/internal/testenv/jsontest"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/mcpheader"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/revision"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/sse"
)

const allCapabilities = `{"elicitation":{"form":{},"url":{}},"sampling":{},"roots":{}}`

// A peer is a client of any kind. Whatever it is sent arrives in one inbox.
type peer struct {
	kind
	server, capabilities, token, name, dir string
	// answer is its reply to any question, and logLevel its modern level.
	answer, logLevel string

	t       *testing.T
	rig     *rig
	ctx     context.Context
	hangUp  context.CancelFunc
	stdin   io.WriteCloser
	ended   chan error // takes the outcome of ServeStream
	session string
	lastID  int
	inbox   chan jsontest.Value
	heard   []jsontest.Value // notifications and questions
	pace    *pace
}

// A pace is how a peer reads, from all its connections.
type pace struct {
	stalled atomic.Pointer[chan struct{}]
	delay   atomic.Int64 // for each read
}

// stall stops the peer's reading, until resume is called or it hangs up.
func (p *peer) stall() (resume func()) {
	synctest.Wait()
	resumed := make(chan struct{})
	p.pace.stalled.Store(&resumed)
	return func() { close(resumed) }
}

type pacedReader struct {
	io.Reader
	*pace
	hungUp <-chan struct{}
}

func (r pacedReader) Read(buf []byte) (int, error) {
	n, err := r.Reader.Read(buf)
	if resumed := r.stalled.Load(); resumed != nil {
		select {
		case <-*resumed:
		case <-r.hungUp:
		}
	}
	time.Sleep(time.Duration(r.delay.Load()))
	return n, err
}

func (r *rig) join(k kind) *peer { return r.connect(peer{kind: k}) }

func (r *rig) connect(p peer) *peer {
	p.t, p.rig, p.pace, p.inbox = r.t, r, new(pace), make(chan jsontest.Value, 1<<14)
	p.capabilities, p.token = cmp.Or(p.capabilities, allCapabilities), cmp.Or(p.token, token)
	p.answer = cmp.Or(p.answer, `{"action":"accept","content":{"colour":"teal"}}`)
	p.ctx, p.hangUp = context.WithCancel(r.t.Context())
	if p.transport == "stream" {
		p.openStream()
	}
	if p.revision == modern {
		return &p
	}
	hello := fmt.Sprintf(`{"protocolVersion":%q,"capabilities":%s}`, p.revision, p.capabilities)
	if p.transport == "stream" {
		p.request("initialize", hello)
		return &p
	}
	p.session = p.do(http.MethodPost, `{"id":0,"method":"initialize","params":`+hello+`}`).header.Get(mcpheader.SessionID)
	go p.pump(p.build(http.MethodGet, ""))
	return &p
}

func (p *peer) openStream() {
	requests, stdin := io.Pipe()
	stdout, replies := io.Pipe()
	p.stdin, p.ended = stdin, make(chan error, 1)
	go func() {
		p.ended <- p.rig.gw.ServeStream(p.ctx, requests, replies, gateway.Scope{Server: p.server, Dir: p.dir})
		requests.Close()
		replies.Close()
	}()
	lines := bufio.NewReader(pacedReader{stdout, p.pace, p.ctx.Done()})
	go func() {
		for {
			line, err := lines.ReadBytes('\n')
			if err != nil {
				return
			}
			p.deliver(line)
		}
	}()
}

func (p *peer) deliver(message []byte) {
	if !json.Valid(message) {
		p.t.Errorf("the gateway sent what is not JSON: %.300s", message)
	}
	p.inbox <- jsontest.Parse(message)
}

// build returns a well-behaved HTTP request, changed by pairs of header and value.
func (p *peer) build(method, body string, headers ...string) *http.Request {
	req, _ := http.NewRequestWithContext(p.ctx, method, "http://localhost/mcp/"+p.server, strings.NewReader(body))
	all := []string{"Authorization", "Bearer " + p.token, "Accept", "application/json, text/event-stream",
		mcpheader.ProtocolVersion, p.revision, mcpheader.SessionID, p.session}
	if m := jsontest.Parse(body); p.revision == modern {
		name := cmp.Or(m.Get("params.name").Str, m.Get("params.uri").Str, m.Get("params.taskId").Str)
		all = append(all, mcpheader.Method, m.Get("method").Str, mcpheader.Name, mcpheader.Encode(name))
	}
	for pair := range slices.Chunk(append(all, headers...), 2) {
		if req.Header.Set(pair[0], pair[1]); pair[1] == "" {
			req.Header.Del(pair[0])
		}
	}
	req.Host = cmp.Or(req.Header.Get("Host"), req.Host)
	return req
}

type response struct {
	status int
	header http.Header
	body   string
}

func (r response) get(path string) string { return jsontest.Get(r.body, path).Raw }

func (p *peer) do(method, body string, headers ...string) response {
	p.t.Helper()
	resp, err := p.rig.http.Do(p.build(method, body, headers...))
	if err != nil {
		p.t.Fatal(err)
	}
	defer resp.Body.Close()
	data, _ := io.ReadAll(resp.Body)
	return response{resp.StatusCode, resp.Header, string(data)}
}

// pump moves the messages of a response to the inbox.
func (p *peer) pump(req *http.Request) {
	resp, err := p.rig.http.Do(req)
	if err != nil {
		return
	}
	defer resp.Body.Close()
	paced := pacedReader{resp.Body, p.pace, req.Context().Done()}
	if resp.Header.Get("Content-Type") != sse.ContentType {
		if body, err := io.ReadAll(paced); err == nil && len(body) > 0 {
			p.deliver(body)
		}
		return
	}
	for events := sse.NewReader(paced, 1<<30); ; {
		event, err := events.Next()
		if err != nil {
			return
		}
		p.deliver(event.Data)
	}
}

// send sends a message without waiting for an answer.
func (p *peer) send(message string) {
	if p.transport == "stream" {
		_, _ = io.WriteString(p.stdin, message+"\n")
	} else {
		go p.pump(p.build(http.MethodPost, message))
	}
}

// encode returns a request with what the peer's era requires.
func (p *peer) encode(id, method, params string) string {
	if p.revision == modern {
		meta := jsonrpc.Get([]byte(params), "_meta")
		meta = jsonrpc.Set(meta, revision.MetaProtocolVersion, jsonrpc.Quote(modern))
		meta = jsonrpc.Set(meta, revision.MetaClientCapabilities, []byte(p.capabilities))
		meta = jsonrpc.Set(meta, revision.MetaClientInfo, fmt.Appendf(nil, `{"name":%q,"version":"1"}`, p.name))
		if p.logLevel != "" {
			meta = jsonrpc.Set(meta, revision.MetaLogLevel, jsonrpc.Quote(p.logLevel))
		}
		params = string(jsonrpc.Set([]byte(params), "_meta", meta))
	}
	return string(jsonrpc.AppendRequest(nil, []byte(id), method, []byte(params)))
}

// start sends a request and returns its id.
func (p *peer) start(method, params string) string {
	p.lastID++
	id := strconv.Itoa(p.lastID)
	p.send(p.encode(id, method, params))
	return id
}

func (p *peer) next() jsontest.Value {
	p.t.Helper()
	select {
	case m := <-p.inbox:
		return m
	case <-time.After(24 * time.Hour):
		p.t.Error("no message came")
		return jsontest.Value{}
	}
}

// response returns the next response, and answers the requests before it.
func (p *peer) response() jsontest.Value {
	p.t.Helper()
	for {
		m := p.next()
		if !m.Get("method").Exists() {
			return m
		}
		p.heard = append(p.heard, m)
		if id := m.Get("id"); id.Exists() {
			p.send(fmt.Sprintf(`{"jsonrpc":"2.0","id":%s,"result":%s}`, id.Raw, p.answer))
		}
	}
}

// once makes one request, even if it comes back for input.
func (p *peer) once(method, params string) jsontest.Value {
	p.t.Helper()
	id := p.start(method, params)
	m := p.response()
	equal(p.t, m.Get("id").Raw, id)
	return m
}

// retry returns params with the answers to an input_required response.
func (p *peer) retry(params string, to jsontest.Value) string {
	responses := []byte("{}")
	for key, question := range to.Get("result.inputRequests").Map() {
		p.heard = append(p.heard, question)
		responses = jsonrpc.Set(responses, key, []byte(p.answer))
	}
	state := jsonrpc.Get([]byte(to.Get("result").Raw), "requestState")
	return string(jsonrpc.Set(jsonrpc.Set([]byte(params), "inputResponses", responses), "requestState", state))
}

// request returns the final response to a request.
func (p *peer) request(method, params string) jsontest.Value {
	p.t.Helper()
	m := p.once(method, params)
	for m.Get("result.resultType").Str == "input_required" && p.revision == modern {
		m = p.once(method, p.retry(params, m))
	}
	return m
}

func call(name, arguments string) string {
	return fmt.Sprintf(`{"name":%q,"arguments":%s}`, name, arguments)
}

// call returns the text of a tool's result, which must not be an error.
func (p *peer) call(name, arguments string) string {
	p.t.Helper()
	m := p.request("tools/call", call(name, arguments))
	if m.Get("error").Exists() || m.Get("result.isError").Bool() {
		p.t.Errorf("%s failed: %s", name, m.Raw)
	}
	return m.Get("result.content.0.text").Str
}

// listen asks for every notification, and for the updates of some resources.
func (p *peer) listen(uris ...string) {
	p.t.Helper()
	if p.revision == modern {
		list, _ := json.Marshal(uris)
		p.start("subscriptions/listen", fmt.Sprintf(
			`{"notifications":{"toolsListChanged":true,"promptsListChanged":true,"resourcesListChanged":true,"resourceSubscriptions":%s}}`, list))
		equal(p.t, p.next().Get("method").Str, "notifications/subscriptions/acknowledged")
		return
	}
	for _, uri := range uris {
		equal(p.t, p.request("resources/subscribe", `{"uri":"`+uri+`"}`).Get("result").Raw, "{}")
	}
}

// news returns, once all is quiet, what has come with that method since last time.
func (p *peer) news(method string) []jsontest.Value {
	synctest.Wait()
	for len(p.inbox) > 0 {
		p.heard = append(p.heard, <-p.inbox)
	}
	var found []jsontest.Value
	p.heard = slices.DeleteFunc(p.heard, func(m jsontest.Value) bool {
		if m.Get("method").Str != method {
			return false
		}
		found = append(found, m)
		return true
	})
	return found
}

// cancel withdraws a request in the way of the peer's kind.
func (p *peer) cancel(id string) {
	if p.kind == (kind{"http", modern}) {
		p.hangUp()
		p.ctx, p.hangUp = context.WithCancel(p.t.Context())
		return
	}
	p.send(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`)
}

func equal[T comparable](t *testing.T, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("got %.500v, want %.500v", fmt.Sprint(got), fmt.Sprint(want))
	}
}

func contains(t *testing.T, got string, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if !strings.Contains(got, want) {
			t.Errorf("%q is not in %.1000s", want, got)
		}
	}
}

func lacks(t *testing.T, got, unwanted string) {
	t.Helper()
	if strings.Contains(got, unwanted) {
		t.Errorf("%q is in %.1000s", unwanted, got)
	}
}
