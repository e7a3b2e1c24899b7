// Package remote carries a [backend.Handler] from one process to another: between the nodes
// of a cluster, and from a command to a running gateway.
//
// Both speak HTTP/2. A request's body is one JSON object, and its response is a stream of
// them, one a line. What crosses is a request as the pipeline takes it and not MCP, so that
// nothing is translated twice and errors keep their type. Unknown fields are ignored.
package remote

import (
	"bytes"
	"encoding/json"
	"errors"
	"time"

	fastjson "github.com/segmentio/encoding/json"

	"github.com/hermes-mcp/hermes-mcp/internal/catalog"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/backend"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/extension"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

const (
	pathCall    = "/v1/call"
	pathAnswer  = "/v1/answer"
	pathWake    = "/v1/wake"
	pathRestart = "/v1/restart"
	pathWatch   = "/v1/watch"
	pathRelease = "/v1/release"
	pathReport  = "/v1/report"
)

// maxFrame only guards memory. Each entry's own limits are applied by the pipeline.
const maxFrame = 1 << 30

// A request is a [backend.Call], with the server's own names.
type request struct {
	Profile   string          `json:"profile"`
	Server    string          `json:"server,omitempty"`
	Method    messages.Method `json:"method,omitempty"`
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Meta      json.RawMessage `json:"meta,omitempty"`
	Extra     json.RawMessage `json:"extra,omitempty"`
	Approved  []byte          `json:"approved,omitempty"`
	// Waited is how much of its timeout the request has used.
	Waited     time.Duration `json:"waited,omitempty"`
	Timeout    time.Duration `json:"timeout,omitempty"`
	MaxTimeout time.Duration `json:"maxTimeout,omitempty"`

	Caller             string          `json:"caller,omitempty"`
	Dir                string          `json:"dir,omitempty"`
	Capabilities       json.RawMessage `json:"capabilities,omitempty"`
	LogLevel           string          `json:"logLevel,omitempty"`
	Logs               bool            `json:"logs,omitempty"`
	Asks               bool            `json:"asks,omitempty"`
	TakesInputRequired bool            `json:"takesInputRequired,omitempty"`

	Tasks   backend.TaskMode `json:"tasks,omitempty"`
	Handle  bool             `json:"handle,omitempty"`
	Open    bool             `json:"open,omitempty"`
	Notices bool             `json:"notices,omitempty"`

	Client report `json:"client"`
	Token  string `json:"token,omitempty"`
}

func newRequest(call *backend.Call) *request {
	req, c := &call.Request, &call.Request.Caller
	return &request{
		Profile: call.Profile, Server: call.Entry.Name, Method: req.Method, Name: call.Name,
		Arguments: req.Arguments, Meta: req.Meta, Extra: req.Extra, Approved: call.Approved,
		Waited: time.Since(call.Began), Timeout: call.Timeout, MaxTimeout: call.MaxTimeout,
		Caller: c.ID, Dir: c.Dir, Capabilities: c.Capabilities, LogLevel: c.LogLevel,
		Logs: c.Log != nil, Asks: c.Ask != nil, TakesInputRequired: c.TakesInputRequired,
		Tasks: call.Tasks, Handle: call.TaskChanged != nil, Open: call.Open, Notices: call.Notified != nil,
		Client: presenceReport(call.Client.Key, call.Client.Presence), Token: call.Client.Token,
	}
}

// call undoes newRequest, but for the caller's callbacks, account and presence.
func (r *request) call() *backend.Call {
	return &backend.Call{
		Profile: r.Profile, Approved: r.Approved, Began: time.Now().Add(-r.Waited), Timeout: r.Timeout, MaxTimeout: r.MaxTimeout,
		Client: backend.Client{Key: r.Client.Key, Token: r.Token}, Tasks: r.Tasks, Open: r.Open,
		Request: messages.Request{
			Method: r.Method, Server: r.Server, Name: r.Name, Arguments: r.Arguments, Meta: r.Meta, Extra: r.Extra,
			Caller: messages.Caller{ID: r.Caller, Dir: r.Dir, Capabilities: r.Capabilities, LogLevel: r.LogLevel, TakesInputRequired: r.TakesInputRequired},
		},
	}
}

// A frame is one thing that is said about a request. One field is set, and Times in the last.
type frame struct {
	Progress   json.RawMessage `json:"progress,omitempty"`
	Log        json.RawMessage `json:"log,omitempty"`
	Question   *question       `json:"question,omitempty"`
	Withdrawn  string          `json:"withdrawn,omitempty"` // a question's id
	Task       *extension.Task `json:"task,omitempty"`
	Notice     *notice         `json:"notice,omitempty"`
	Subscribed bool            `json:"subscribed,omitempty"`
	Updated    json.RawMessage `json:"updated,omitempty"`

	// One of these ends the stream.
	Result *result         `json:"result,omitempty"`
	Error  *messages.Error `json:"error,omitempty"`
	Moved  *moved          `json:"moved,omitempty"`

	Times *backend.Times `json:"times,omitempty"`
}

type notice struct {
	Method string          `json:"method"`
	Params json.RawMessage `json:"params,omitempty"`
}

type result struct {
	Raw           json.RawMessage `json:"raw,omitempty"`
	IsError       bool            `json:"isError,omitempty"`
	InputRequired bool            `json:"inputRequired,omitempty"`
	Modern        bool            `json:"modern,omitempty"`
}

// moved stands for [backend.ErrNotOwner]. Extra holds the answers of any rounds of input
// that were finished.
type moved struct {
	Extra json.RawMessage `json:"extra,omitempty"`
}

// A question goes to the caller on the call's own stream. Its answer comes back as a
// request, and a later frame withdraws it, answered or not.
type question struct {
	ID     string          `json:"id"`
	Method string          `json:"method"`
	Params json.RawMessage `json:"params,omitempty"`
}

type answer struct {
	ID      string             `json:"id"`
	Result  json.RawMessage    `json:"result,omitempty"`
	RPC     *messages.RPCError `json:"rpc,omitempty"`
	Failure string             `json:"failure,omitempty"`
}

// An Entry is what a process says of one of its servers.
type Entry struct {
	Key      backend.Key       `json:"key"`
	Starting bool              `json:"starting,omitempty"`
	Parked   bool              `json:"parked,omitempty"`
	Status   []messages.Status `json:"status"`
	// Lists are the new lists, if Relisted. They are then nil if there are none.
	Relisted bool         `json:"relisted,omitempty"`
	Lists    *catalog.Raw `json:"lists,omitempty"`
}

// NewEntry describes a server. It has the lists only if relisted is set.
func NewEntry(key backend.Key, offer backend.Offer, status []messages.Status, relisted bool) Entry {
	e := Entry{Key: key, Starting: offer.Starting, Parked: offer.Parked, Status: status, Relisted: relisted}
	if relisted && offer.Listing != nil {
		e.Lists = new(offer.Listing.Raw())
	}
	return e
}

// Offer parses the entry's lists, if it has any.
func (e *Entry) Offer() backend.Offer {
	offer := backend.Offer{Starting: e.Starting, Parked: e.Parked}
	if raw := e.Lists; raw != nil {
		for _, member := range []*json.RawMessage{&raw.Info, &raw.Capabilities} {
			if jsonrpc.IsNull(*member) {
				*member = nil
			}
		}
		offer.Listing = catalog.Parse(e.Key.Server, *raw)
	}
	return offer
}

// encode returns one line. Raw members keep their bytes, but for line breaks.
func encode(v any) ([]byte, error) {
	line, err := fastjson.Append(nil, v, 0)
	jsonrpc.Flatten(line)
	return append(line, '\n'), err
}

// decode leaves raw members as slices of data.
func decode(data []byte, v any) error {
	rest, err := fastjson.Parse(data, v, fastjson.DontCopyRawMessage)
	if err == nil && len(bytes.TrimSpace(rest)) > 0 {
		err = errors.New("there is more than one value")
	}
	return err
}
