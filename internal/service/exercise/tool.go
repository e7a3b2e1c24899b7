package exercise

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/hermes-mcp/hermes-mcp/internal/service/exercise/arguments"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/schema/validate"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// A tool is one that is called, and what has been learnt of it.
type tool struct {
	messages.Tool
	count Called
	maker *arguments.Maker
	// ladders are made with its other arguments, and tried later.
	ladders []arguments.Ladder
	// hasOutput says that it has an outputSchema, and output is nil unless that can be applied.
	hasOutput bool
	output    *validate.Schema

	// ordinary is a call that it answered, with success if any had that. Its arguments are
	// nil until there is one.
	ordinary timedCall
	// declined are valid arguments that it refused, and refusal what it said.
	declined json.RawMessage
	refusal  string
	// slow is the call that is best to interrupt, and slowGrown that among those with large values.
	slow, slowGrown timedCall
	// longest is the most that an answer has taken.
	longest time.Duration
	// fewRepeats, unless it is zero, is how many repeated calls there was time for, which was too few.
	fewRepeats int
	// failures counts the crashes and hangs that it has caused.
	failures int
}

type timedCall struct {
	args json.RawMessage
	took time.Duration
	ok   bool
}

// betterThan prefers the slower call, or of two that are long enough the quicker.
func (c timedCall) betterThan(other timedCall) bool {
	if c.took >= longEnough && other.took >= longEnough {
		return c.took < other.took
	}
	return c.took > other.took
}

func newTool(t messages.Tool, seed uint64, scratch arguments.Scratch) *tool {
	made := &tool{Tool: t, count: Called{Tool: t.Original}, maker: arguments.New(t, seed, scratch)}
	if schema := jsonrpc.Get(t.Raw, "outputSchema"); jsonrpc.IsObject(schema) {
		made.hasOutput = true
		made.output, _ = validate.Compile(schema) // The strict check tells of an invalid one.
	}
	return made
}

// dropped reports that the tool fails too readily for more checks to show anything new.
func (t *tool) dropped() bool { return t.failures > 1 }

// call returns the step of one call, or of several at once.
func (t *tool) call(args ...json.RawMessage) step { return step{tool: t, args: args} }

// learn takes in the answer to a call that was made alone.
func (t *tool) learn(s step, got reply) {
	call := timedCall{s.args[0], got.took, got.outcome == succeeded}
	t.longest = max(t.longest, call.took)
	if call.args == nil {
		return
	}
	switch {
	case !call.ok:
	case s.grown && call.betterThan(t.slowGrown):
		t.slowGrown = call
	case !s.grown && call.betterThan(t.slow):
		t.slow = call
	}
	switch {
	case slices.Equal(call.args, t.ordinary.args):
		t.ordinary.took = min(t.ordinary.took, call.took) // The first call often loads something.
	case t.ordinary.args == nil, call.ok && !t.ordinary.ok && t.maker.Class(call.args) == arguments.Valid:
		t.ordinary = call
	}
}

// finding returns one about the tool, whose name starts its text.
func (t *tool) finding(kind string, severity Severity, args json.RawMessage, text string, evidence ...string) Finding {
	return Finding{
		ID: kind + ":" + t.Original, Severity: severity, Tool: t.Original, Text: t.Original + " " + text,
		Arguments: args, Evidence: evidence, repetition: Repetition{Tool: t.Original},
	}
}
