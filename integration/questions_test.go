//go:build unix

package integration_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/hermes-mcp/hermes-mcp/actors"
	"github.com/hermes-mcp/hermes-mcp/config"
	"github.com/hermes-mcp/hermes-mcp/integration/faults"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// sampler returns options whose model gives that reply.
func sampler(reply func(context.Context, *mcp.CreateMessageWithToolsParams) mcp.Content) actors.Options {
	return actors.Options{Sample: func(ctx context.Context, _ string, p *mcp.CreateMessageWithToolsParams) (*mcp.CreateMessageWithToolsResult, error) {
		return &mcp.CreateMessageWithToolsResult{Model: "test", Content: []mcp.Content{reply(ctx, p)}}, nil
	}}
}

func describeRequest(_ context.Context, p *mcp.CreateMessageWithToolsParams) mcp.Content {
	text := fmt.Sprint("tokens ", p.MaxTokens)
	if p.ModelPreferences != nil {
		text += ", model " + p.ModelPreferences.Hints[0].Name
	}
	return &mcp.TextContent{Text: text}
}

// outcome returns what became of a question. An old server is told of a refusal,
// and reports it; on a new one the call fails.
func (h *host) outcome(server, tool, args string) string {
	res, err := h.try(server, tool, args)
	if err != nil {
		return err.Error()
	}
	return res.Text()
}

func samplingOf(model string) string {
	return fmt.Sprintf(`{"params":{"messages":[],"maxTokens":9999,"modelPreferences":{"hints":[{"name":%q}]}}}`, model)
}

func TestSamplingLimits(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		s, fixed := on(faults.Script{}), on(faults.Script{})
		s.Sampling = config.Sampling{MaxTokens: 50, MaxRPM: 2, AllowedModels: []string{"small"}}
		fixed.Name, fixed.Sampling.Model = "fixed", "ours"
		h := startWith(t, sampler(describeRequest), s.Server, fixed.Server)

		contains(t, h.outcome("s", "sample", samplingOf("small")), "tokens 50, model small", "endTurn")
		contains(t, h.outcome("s", "sample", samplingOf("huge")), "allowed_models")
		contains(t, h.outcome("s", "sample", ""), "tokens 50")
		contains(t, h.outcome("s", "sample", ""), "max_rpm")
		equal(t, "the counts", h.status("s").Sampling, messages.Sampling{Requests: 4, Errors: 2, Tokens: 100})
		contains(t, h.outcome("fixed", "sample", samplingOf("huge")), "tokens 4096, model ours")
	})
}

func TestSamplingIsBoundedInTimeAndToolRounds(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		s, slow := on(faults.Script{}), on(faults.Script{})
		s.Sampling.MaxToolRounds = 1
		slow.Name, slow.Sampling = "slow", config.Sampling{Timeout: 20 * time.Millisecond, MaxTokens: 1}
		// An answer at the very deadline could still be in time.
		tooLate := make(chan struct{})
		defer close(tooLate)
		h := startWith(t, sampler(func(ctx context.Context, p *mcp.CreateMessageWithToolsParams) mcp.Content {
			if p.MaxTokens == 1 {
				<-ctx.Done()
				<-tooLate
			}
			return &mcp.ToolUseContent{ID: "1", Name: "search", Input: map[string]any{}}
		}), s.Server, slow.Server)

		contains(t, h.outcome("s", "sample", ""), "toolUse")
		contains(t, h.outcome("s", "sample", ""), "max_tool_rounds")
		contains(t, h.outcome("slow", "sample", ""), "20ms")
	})
}

func TestOnlyWhatCanBeAnsweredIsAdvertised(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		opts := sampler(describeRequest)
		opts.Elicit = func(context.Context, string, *mcp.ElicitParams) (*mcp.ElicitResult, error) {
			return &mcp.ElicitResult{Action: "accept"}, nil
		}
		opts.Approve = func(context.Context, messages.Approval) (bool, error) { return true, nil }
		s := on(faults.Script{})
		untrusted, allowed, quiet := s.Server, s.Server, s.Server
		untrusted.Name, untrusted.Untrusted = "untrusted", true
		allowed.Name, allowed.Untrusted, allowed.Sampling.Enabled = "allowed", true, config.Yes
		quiet.Name, quiet.Elicitation.Disabled = "quiet", true
		h := startWith(t, opts, untrusted, allowed, quiet)
		advertised := func(h *host, server string) [2]bool {
			capabilities := h.call(server, "client", "")
			return [...]bool{strings.Contains(capabilities, "sampling"), strings.Contains(capabilities, "elicitation")}
		}
		equal(t, "with no callbacks", advertised(start(t, s.Server), "s"), [...]bool{false, false})
		equal(t, "untrusted", advertised(h, "untrusted"), [...]bool{false, true})
		equal(t, "untrusted, but allowed", advertised(h, "allowed"), [...]bool{true, true})
		equal(t, "without elicitation", advertised(h, "quiet"), [...]bool{true, false})

		contains(t, h.outcome("untrusted", "sample", `{"force":true}`), "sampling.enabled")
		equal(t, "accepted", strings.Contains(h.outcome("quiet", "ask", `{"force":true}`), "accept"), false)
	})
}

func TestElicitation(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		s, brief := on(faults.Script{}), on(faults.Script{})
		brief.Name, brief.Elicitation.Timeout = "brief", 20*time.Millisecond
		h := startWith(t, actors.Options{Elicit: func(ctx context.Context, server string, p *mcp.ElicitParams) (*mcp.ElicitResult, error) {
			switch {
			case server == "brief":
				<-ctx.Done()
				return nil, ctx.Err()
			case p.Message == "break":
				return nil, errors.New("no terminal")
			}
			return &mcp.ElicitResult{Action: "accept", Content: map[string]any{"colour": ctx.Value(callerKey{})}}, nil
		}}, s.Server, brief.Server)
		h.ctx = context.WithValue(h.ctx, callerKey{}, "teal")

		contains(t, h.call("s", "ask", ""), `"accept"`, `"colour":"teal"`)
		contains(t, h.call("s", "ask", `{"text":"break"}`), `"decline"`)
		contains(t, h.call("s", "ask", `{"params":{"mode":"url","message":"Go here","url":"https://example.com","elicitationId":"1"}}`), `"decline"`)
		contains(t, h.call("brief", "ask", ""), `"cancel"`)
	})
}

func TestACallbackCannotDeadlockItsOwnServer(t *testing.T) {
	t.Parallel()
	var h *host
	inner := make(chan error, 1)
	h = startWith(t, sampler(func(ctx context.Context, _ *mcp.CreateMessageWithToolsParams) mcp.Content {
		_, err := h.Call(ctx, "mcp__s__echo", nil)
		inner <- err
		return &mcp.TextContent{Text: "hello"}
	}), child(t, "s", faults.Script{}).Server)
	contains(t, h.call("s", "sample", ""), "hello")
	wantKind(t, <-inner, messages.Busy)
}

func TestRootsComeFromTheEntry(t *testing.T) {
	t.Parallel()
	onEachWire(t, func(t *testing.T, on wire) {
		s := on(faults.Script{})
		s.Roots = []string{"/srv/my notes"}
		contains(t, start(t, s.Server).call("s", "roots", ""), "file:///srv/my%20notes")
	})
}
