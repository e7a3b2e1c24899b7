package page

import (
	"context"
	"time"

	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A Source is what the page shows: one gateway, or all that run under a home.
type Source interface {
	// Answer fails only if a restart is refused, or a process does not answer.
	Answer(context.Context, Query) (Answer, error)
	// Histories returns the files that hold the calls.
	Histories() []string
}

// A Kind says what a [Query] asks for.
type Kind string

// The kinds of query. All but the tree and the search are about a Subject.
const (
	ForTree   Kind = "tree"
	ForServer Kind = "server"
	ForTools  Kind = "tools"
	ForSearch Kind = "search"
	ToRestart Kind = "restart"
)

// A Query is one request of the page. It can cross the control socket, as can its Answer.
type Query struct {
	Kind    Kind    `json:"kind"`
	Subject Subject `json:"subject,omitzero"`
	// Words must each be in a tool that a search finds. They are in lower case.
	Words []string `json:"words,omitempty"`
}

// A Subject is a server, or one instance of it.
type Subject struct {
	// Process is the gateway's PID, if the page shows several.
	Process  int    `json:"process,omitempty"`
	Profile  string `json:"profile"`
	Server   string `json:"server"`
	Instance string `json:"instance,omitempty"`
}

// An Answer has the field of its query's kind, unless the subject is Gone.
type Answer struct {
	Gone   bool    `json:"gone,omitempty"`
	Tree   *Tree   `json:"tree,omitempty"`
	Detail *Detail `json:"detail,omitempty"`
	Tools  Tools   `json:"tools,omitzero"`
}

// A Tree is every server, in short.
type Tree struct {
	Version  string    `json:"version"`
	Now      time.Time `json:"now"`
	Launched time.Time `json:"launched"`
	// From is the start of every timeline.
	From     time.Time `json:"from"`
	Sessions int       `json:"sessions"`
	// Calls never falls, as the sum of the servers' own counts does when one of them leaves.
	Calls    int64           `json:"calls"`
	Nodes    []messages.Node `json:"nodes,omitempty"`
	Notices  []Notice        `json:"notices,omitempty"`
	Profiles []Profile       `json:"profiles"`
}

// A Notice is something about a gateway or its config that its operator should know.
type Notice struct {
	Title string `json:"title"`
	Text  string `json:"text"`
	Grave bool   `json:"grave,omitempty"`
}

// A Profile is one profile of one gateway.
type Profile struct {
	Name string `json:"name"`
	// Process and Heading say whose it is, if the page shows several gateways.
	Process int    `json:"process,omitempty"`
	Heading string `json:"heading,omitempty"`
	// Stopping says that its servers take no new calls, whatever their state.
	Stopping bool  `json:"stopping,omitempty"`
	Servers  []Row `json:"servers,omitempty"`
}

// A Row is a server or an instance in the tree.
type Row struct {
	messages.Status
	Timeline []Span `json:"timeline,omitempty"`
}

// A Span is a state that lasts until the next span begins.
type Span struct {
	Since int64          `json:"since"` // in Unix milliseconds
	State messages.State `json:"state"`
}

// A Detail is all that is known of a server, but for its tools.
type Detail struct {
	messages.Status
	// Gist is the line of the Error that names its cause.
	Gist   string   `json:"gist,omitempty"`
	Memory int64    `json:"memoryBytes,omitempty"`
	Events []Event  `json:"events,omitempty"`
	Stderr []string `json:"stderr,omitempty"`
	// ToolsDigest changes when the tools do, so that they are fetched only then.
	ToolsDigest string `json:"toolsDigest"`
}

// An Event has the line of its Cause that says the most.
type Event struct {
	messages.Event
	Gist string `json:"gist,omitempty"`
}

// Tools are those of a server, or the best that a search has found.
type Tools struct {
	List []Tool `json:"list"`
	// More counts those that a search has found and left out.
	More int `json:"more,omitempty"`
}

// A Tool is a definition, as a person reads it.
type Tool struct {
	// Name is what a client calls it by, and Original the server's own name for it.
	Name        string      `json:"name"`
	Original    string      `json:"tool"`
	Of          Subject     `json:"of"`
	Description string      `json:"description"`
	ReadOnly    bool        `json:"readOnly"`
	Parameters  []Parameter `json:"parameters,omitempty"`
	// Rank counts the words of a search that are in its name.
	Rank int `json:"rank,omitempty"`
}

// A Parameter is one property of a tool's input.
type Parameter struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Required    bool   `json:"required,omitempty"`
	Default     string `json:"default,omitempty"`
	Description string `json:"description,omitempty"`
}
