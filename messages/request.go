package messages

import (
	"context"
	"encoding/json"
)

// A Method is an MCP method that is relayed to a server.
type Method string

// The methods that a [Request] can have.
const (
	CallTool     Method = "tools/call"
	GetPrompt    Method = "prompts/get"
	ReadResource Method = "resources/read"
	Complete     Method = "completion/complete"
)

// A Request is one MCP request for a server.
type Request struct {
	// Method is CallTool when empty.
	Method Method
	// Server names the server, and makes Name the server's own. When it is
	// empty, Name is a tool's or a prompt's name in the [Catalog].
	// ReadResource and Complete need it.
	Server string
	// Name is the tool, the prompt or the resource's URI. Complete has none.
	Name string
	// Arguments is a JSON object, or empty.
	Arguments json.RawMessage
	// Meta is the request's _meta object, or empty. The progress token and the
	// protocol's own keys are replaced.
	Meta json.RawMessage
	// Extra is a JSON object of any other parameters, or empty. Complete has its
	// "ref" and "argument" here.
	Extra json.RawMessage

	Caller Caller
}

// A Caller says who makes a request, and takes what the server sends while it
// runs. The zero value is an anonymous caller who only wants the result.
type Caller struct {
	// ID tells one client from another. It selects the instance of a server
	// with "share: client", and lets calls of one client share its questions.
	ID string
	// Dir is the caller's working directory. It selects the instance of a
	// server with "share: project".
	Dir string
	// Capabilities is the caller's clientCapabilities object. It goes with Ask.
	Capabilities json.RawMessage
	// LogLevel is the least severe MCP log level that Log wants.
	LogLevel string

	// Progress and Log run on the calling goroutine, before the call returns.
	// One that falls far behind misses some; it never holds up the server.
	Progress func(Progress)
	Log      func(params json.RawMessage)
	// Waiting is for a caller that makes requests concurrently and wants them
	// queued in order: it holds back the next until Waiting has run or the call
	// has returned. It runs on the calling goroutine, maybe more than once, when
	// the request has its place in the queue or has to wait for anything else.
	Waiting func()

	// Ask answers the server's questions in place of the System's callbacks. It
	// runs on a goroutine of its own, and its context ends with the call. An
	// [*RPCError] reaches the server as it is.
	Ask func(context.Context, Question) (json.RawMessage, error)
	// Approve decides in place of the System's callback.
	Approve func(context.Context, Approval) (bool, error)
	// TakesInputRequired returns an input_required result to the caller, who
	// answers it in a new request. Otherwise it is answered through Ask.
	TakesInputRequired bool
}

// Progress is one progress notification.
type Progress struct {
	Progress float64
	// Total is zero when unknown.
	Total   float64
	Message string
	// Raw is the notification's params, with our token in place of the caller's.
	Raw json.RawMessage
}

// The methods that a [Question] can have.
const (
	Elicit    = "elicitation/create"
	Sample    = "sampling/createMessage"
	ListRoots = "roots/list"
)

// A Question is something that a server asks its client.
type Question struct {
	Server string
	Method string
	Params json.RawMessage
}

// An Approval asks whether a tool of an untrusted server may run.
type Approval struct {
	Profile   string
	Tool      Tool
	Arguments json.RawMessage
}

// A Result is a server's answer to a request.
type Result struct {
	// Server is the server that answered.
	Server string
	// Raw is the result object as the server wrote it.
	Raw json.RawMessage
	// IsError reports that the tool ran and says that it failed.
	IsError bool
	// InputRequired reports a result that asks for input in place of an answer.
	InputRequired bool
	// Modern reports that the server speaks revision 2026-07-28 or later.
	Modern bool
}
