package faults

import (
	"encoding/json"
	"fmt"
	"slices"
)

// A Script describes a server. The zero value is a healthy one that offers everything.
type Script struct {
	// Name is the name in serverInfo, and appears in the text of prompts and resources.
	// Empty means "faults".
	Name string `json:"name,omitempty"`
	// Revisions are the protocol revisions that it speaks. Those before 2026-07-28 need
	// initialize, and the rest are stateless. Empty means all from 2024-11-05 to 2026-07-28.
	Revisions []string `json:"revisions,omitempty"`
	// Capabilities is the JSON object that it advertises; methods outside it are not found.
	// Empty means tools, prompts, resources, subscriptions, completions and logging.
	Capabilities string `json:"capabilities,omitempty"`
	// Instructions are sent in the handshake.
	Instructions string `json:"instructions,omitempty"`

	// Tools picks from the built-in tools. Empty means all of them.
	Tools []string `json:"tools,omitempty"`
	// Prefix goes before the name of each built-in tool.
	Prefix string `json:"prefix,omitempty"`
	// RawTools are further definitions, listed byte for byte however broken they are.
	// A call to one answers "called NAME".
	RawTools []string `json:"raw_tools,omitempty"`
	// AnyTool answers a call to a tool that it does not have in that way too, not with an error.
	AnyTool bool `json:"any_tool,omitempty"`
	// Filler adds this many tools, named filler1, filler2 and so on.
	Filler int `json:"filler,omitempty"`
	// PageSize is the most items on a page of any list. Zero means one page.
	PageSize int `json:"page_size,omitempty"`
	// TTLMillis is the ttlMs of stateless results that may be cached.
	TTLMillis int `json:"ttl_ms,omitempty"`

	// JSONReplies answers a POST with application/json unless something must precede the reply.
	JSONReplies bool `json:"json_replies,omitempty"`
	// NoGETStream refuses the optional GET stream of Streamable HTTP with 405.
	NoGETStream bool `json:"no_get_stream,omitempty"`

	// NoMemory leaves [Server.Ledger] empty, so that a long run does not grow.
	NoMemory bool `json:"no_memory,omitempty"`

	// Faults, Seed and Ledger are as in [Plan].
	Faults []Fault `json:"faults,omitempty"`
	Seed   uint64  `json:"seed,omitempty"`
	Ledger string  `json:"ledger,omitempty"`
}

// A Plan is the misbehaviour to put in front of a server.
type Plan struct {
	// Faults that fire on the same message act in this order.
	Faults []Fault `json:"faults,omitempty"`
	// Seed decides every random choice: the same seed and messages give the same faults.
	Seed uint64 `json:"seed,omitempty"`
	// Ledger is the file to record in; see [ReadLedger]. Processes that share it also share
	// the count of starts and of fired faults. Without it only a [Server] keeps a record.
	Ledger string `json:"ledger,omitempty"`
	// Board holds further faults, which come and go while the server runs.
	Board Board `json:"board,omitempty"`
	// Tally, if not nil, can say afterwards which faults fired.
	Tally *Tally `json:"-"`
}

const firstStateless = "2026-07-28"

func stateless(revision string) bool { return revision >= firstStateless }

func (s Script) plan() Plan { return Plan{Faults: s.Faults, Seed: s.Seed, Ledger: s.Ledger} }

// resolve checks the script and fills in its defaults.
func (s Script) resolve() (*Script, error) {
	if s.Name == "" {
		s.Name = "faults"
	}
	if len(s.Revisions) == 0 {
		s.Revisions = []string{"2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", firstStateless}
	}
	s.Revisions = slices.Sorted(slices.Values(s.Revisions))
	if s.Capabilities == "" {
		s.Capabilities = `{"tools":{"listChanged":true},"prompts":{"listChanged":true},` +
			`"resources":{"subscribe":true,"listChanged":true},"completions":{},"logging":{}}`
	}
	if err := json.Unmarshal([]byte(s.Capabilities), new(capabilities)); err != nil {
		return nil, fmt.Errorf("capabilities must be a JSON object: %w", err)
	}
	if s.PageSize < 0 || s.Filler < 0 || s.TTLMillis < 0 {
		return nil, fmt.Errorf("page_size %d, filler %d and ttl_ms %d must not be negative", s.PageSize, s.Filler, s.TTLMillis)
	}
	all := builtins()
	for _, name := range s.Tools {
		if !slices.ContainsFunc(all, func(t builtin) bool { return t.name == name }) {
			return nil, fmt.Errorf("no built-in tool is named %q", name)
		}
	}
	return &s, s.plan().validate()
}

func (p Plan) validate() error {
	for _, f := range p.Faults {
		if err := f.validate(); err != nil {
			return err
		}
	}
	return nil
}

// validateProcess also refuses what a process cannot know without a ledger.
func (p Plan) validateProcess() error {
	for _, f := range p.Faults {
		if f.Start != (Range{}) && p.Ledger == "" {
			return fmt.Errorf("fault %q: a process needs a ledger file to know which start it is", f)
		}
	}
	return p.validate()
}

// capabilities is a capabilities object of either side.
type capabilities map[string]json.RawMessage
