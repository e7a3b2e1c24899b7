package messages

import "encoding/json"

// A Catalog is everything that one profile's servers offer at one moment, in a
// stable order: servers as configured, items as each server lists them. It is
// immutable.
type Catalog struct {
	Servers   []Offer
	Tools     []Tool
	Prompts   []Prompt
	Resources []Resource
	Templates []Resource
	// Utilities are the tools that let a model list and read a server's
	// resources and prompts. They are called like any other.
	Utilities []Tool
	// AppTools are those that only a server's views may call, in the MCP Apps extension. They are
	// called like any other, and must never be offered to a model.
	AppTools []Tool
}

// An Offer is what one enabled server says of itself.
type Offer struct {
	Server string
	// Prefix stands for the server in names, and is unique in the catalog.
	Prefix string
	// Starting is true until the server's first attempt to connect has ended.
	// Meanwhile its items come from the cache, if there is one.
	Starting bool
	// Listed is false while the server's items are unknown, or it is parked.
	Listed bool
	// Revision is the protocol revision in use, such as "2025-11-25".
	Revision string
	// Info and Capabilities are the server's serverInfo and capabilities.
	Info, Capabilities json.RawMessage
	Instructions       string
}

// A Tool is one callable tool.
type Tool struct {
	// Name is unique in the catalog and acceptable to model providers.
	Name   string `json:"name"`
	Server string `json:"server"`
	// Original is the server's own name for the tool.
	Original    string `json:"tool"`
	Description string `json:"description"`
	// InputSchema is always an object schema; an unusable one is repaired.
	InputSchema json.RawMessage `json:"inputSchema"`
	// ReadOnly reports whether the server's readOnlyHint is exactly true.
	ReadOnly bool `json:"readOnly"`
	// View is the URI of the MCP App that shows the tool's result, or empty. AppOnly marks one of [Catalog.AppTools].
	View    string `json:"-"`
	AppOnly bool   `json:"-"`
	// TaskSupport is "optional" or "required" if a legacy server can run the tool as a task. A
	// caller need not know: it gets the result either way.
	TaskSupport string `json:"-"`
	// Raw is the server's whole definition, under the original name.
	Raw json.RawMessage `json:"-"`
}

// A Prompt is one prompt template.
type Prompt struct {
	// Name is unique among the catalog's prompts.
	Name   string `json:"name"`
	Server string `json:"server"`
	// Original is the server's own name for the prompt.
	Original    string `json:"prompt"`
	Description string `json:"description"`
	// Raw is the server's whole definition, under the original name.
	Raw json.RawMessage `json:"-"`
}

// A Resource is one resource, or one resource template.
type Resource struct {
	Server string `json:"server"`
	// URI is the server's own URI or URI template. Two servers may use the same.
	URI         string `json:"uri"`
	Name        string `json:"name"`
	Description string `json:"description,omitempty"`
	MIMEType    string `json:"mimeType,omitempty"`
	// Raw is the server's whole definition.
	Raw json.RawMessage `json:"-"`
}
