package actors

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/internal/supervise/advice"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/util/suggest"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// This file words the errors that need no knowledge of a server's state.

const checkBeforeRetry = "Check whether it took effect before calling it again."

// named adds what was asked for to an error, which other calls may share.
func named(err error, name string) error {
	e, ok := errors.AsType[*messages.Error](err)
	if !ok || e.Name != "" {
		return err
	}
	own := *e
	own.Name = name
	return &own
}

// refused is the error of a request that was not sent.
func refused(kind messages.ErrorKind, server, cause, next string) *messages.Error {
	return &messages.Error{Kind: kind, Server: server, Cause: cause, RetrySafe: true, Next: next}
}

// unfinished is the error of a request that may have had an effect.
func unfinished(server string, kind messages.ErrorKind, cause string) *messages.Error {
	return &messages.Error{Kind: kind, Server: server, Cause: cause, Next: checkBeforeRetry}
}

func stoppedMidCall(server string) error {
	return unfinished(server, messages.OutcomeUnknown, "the server was stopped while the call was running")
}

func crashed(server string) error { return crashedWith(server, false) }

func crashedWith(server string, sent bool) error {
	const cause = "an actor of hermes-mcp panicked, and was restarted"
	if sent {
		return unfinished(server, messages.OutcomeUnknown, cause)
	}
	return refused(messages.Unavailable, server, cause, "Try again; the log has the stack.")
}

func invalidRequest(server, cause string) error {
	return refused(messages.InvalidRequest, server, cause, "Correct the request.")
}

func unsupported(server, what string) error {
	return refused(messages.Unsupported, server, "it does not offer "+what, "")
}

func queueFull(server string, limit int) error {
	cause := fmt.Sprintf("%d calls are already waiting", limit)
	if limit <= 0 {
		cause = "it cannot take the call now, and max_queued_calls lets none wait"
	}
	return refused(messages.Busy, server, cause, "Try again later, or set supports_parallel_tool_calls or max_queued_calls.")
}

func wouldDeadlock(server string) error {
	return refused(messages.Busy, server, "it takes one call at a time, and is waiting for this callback's answer",
		"Answer the question first, or set supports_parallel_tool_calls.")
}

func changedSinceVetted(profile, server string) error {
	return refused(messages.NeedsApproval, server, "the tool's definition has changed",
		fmt.Sprintf("Run %s to see the difference.", advice.Command("approve", profile, server)))
}

func disabled(s *config.Server) error {
	return refused(messages.Unavailable, s.Name, "it is disabled", "Set enabled: true"+inFile(s)+".")
}

func invalidConfig(s *config.Server) *messages.Error {
	return refused(messages.InvalidConfig, s.Name, redact.New(s.Secrets).String(s.Err.Error()), "Correct its entry"+inFile(s)+".")
}

func inFile(s *config.Server) string {
	if s.Source == "" {
		return ""
	}
	return " in " + s.Source
}

func unknownProfile(name string) error {
	return refused(messages.UnknownServer, "", fmt.Sprintf("there is no profile %q", name), "")
}

// unknownServer explains that p, which may be nil, has no such server.
func (p *page) unknownServer(name string) error {
	var names []string
	if p != nil {
		for _, e := range p.entries {
			names = append(names, e.server.Name)
		}
	}
	return refused(messages.UnknownServer, name, "no server of that name is configured", didYouMean(suggest.Nearest(name, names), "List the servers to see their names."))
}

// unknownName explains why a request names nothing. r is the server that it was
// meant for, or nil.
func (p *page) unknownName(r *row, req *messages.Request) error {
	var server string
	if r != nil {
		server = r.server.Name
	}
	if req.Method == messages.ReadResource {
		return unsupported(server, "resources")
	}
	if why, ok := p.withheld(r, req); ok {
		if slices.Contains(r.pinned, why) {
			return refused(messages.NeedsApproval, server, why.Reason, "")
		}
		return refused(messages.Unsupported, server, why.Reason, "")
	}
	what := "tool"
	if req.Method == messages.GetPrompt {
		what = "prompt"
	}
	return refused(messages.UnknownName, server, "there is no such "+what, didYouMean(p.nearest(req), "List the "+what+"s to see their names."))
}

// nearest returns the names, in the form that req uses, that it may have meant.
func (p *page) nearest(req *messages.Request) []string {
	if req.Method == messages.CallTool && req.Server == "" {
		return p.index.Suggest(req.Name)
	}
	var names []string
	add := func(server, name, original string) {
		switch req.Server {
		case "":
			names = append(names, name)
		case server:
			names = append(names, original)
		}
	}
	if req.Method == messages.GetPrompt {
		for _, prompt := range p.index.Catalog().Prompts {
			add(prompt.Server, prompt.Name, prompt.Original)
		}
	} else {
		for _, tool := range p.index.Catalog().Tools {
			add(tool.Server, tool.Name, tool.Original)
		}
	}
	return suggest.Nearest(req.Name, names)
}

func (p *page) withheld(r *row, req *messages.Request) (messages.Withheld, bool) {
	switch {
	case r == nil || req.Method != messages.CallTool:
	case req.Server == "":
		return p.index.Withheld(req.Name)
	default:
		for _, w := range r.section.Withheld() {
			if w.Tool == req.Name {
				return w, true
			}
		}
	}
	return messages.Withheld{}, false
}

func didYouMean(names []string, otherwise string) string {
	if len(names) == 0 {
		return otherwise
	}
	return fmt.Sprintf("Did you mean %s?", strings.Join(names, " or "))
}
