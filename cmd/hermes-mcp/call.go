package main

import (
	"context"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/content"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/util/redact"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

type callFlags struct {
	json        *bool
	render, yes bool
}

func (a *app) callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call SERVER TOOL [key=value | key:=json]...",
		Short: "Call a tool",
		Long: `Call a tool, and print its result.

key=value takes its type from the tool's schema, and a repeated key adds to an
array. key:=json is sent as it is. Both are laid over --args. Missing arguments
and bounds are left to the server.

Images and audio are printed as notes; --json has their data. On a terminal, the
server can ask you to fill in a form.`,
		Example: `  hermes-mcp call files read_text_file path=notes.txt head=10
  hermes-mcp call memory create_entities --args @entities.json
  hermes-mcp call echo message=hello -- npx -y @modelcontextprotocol/server-everything`,
		Args: serverAnd(true, "TOOL"),
	}
	f := &callFlags{json: jsonFlag(cmd)}
	argsFlag(cmd)
	cmd.Flags().BoolVar(&f.render, "render", false, "print the outcome as a model would be given it")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "approve the call on an untrusted server")
	cmd.MarkFlagsMutuallyExclusive("json", "render")
	a.runRequest(cmd, messages.CallTool, func(ctx context.Context, s *oneshot.Session, tool string, given params.Arguments) error {
		return a.call(ctx, f, s, tool, given)
	})
	return cmd
}

func (a *app) call(ctx context.Context, f *callFlags, s *oneshot.Session, tool string, given params.Arguments) (err error) {
	redactor := s.Redactor(s.Servers[0])
	req := messages.Request{Name: tool, Caller: messages.Caller{Approve: a.approver(f.yes, redactor)}}
	// For a tool that is not offered, the supervisor's refusal says why.
	tools := slices.Concat(s.Catalog().Tools, s.Catalog().AppTools)
	if i := slices.IndexFunc(tools, func(t messages.Tool) bool { return t.Original == req.Name }); i >= 0 {
		if req.Arguments, err = a.encodeArguments(given, req.Name, params.Of(tools[i].InputSchema)); err != nil {
			return err
		}
		if s.Servers[0].Untrusted && !tools[i].ReadOnly && req.Caller.Approve == nil {
			return &messages.Error{
				Kind: messages.NeedsApproval, Server: tools[i].Server, Name: req.Name, RetrySafe: true,
				Cause: "the server is untrusted, and the tool is not read-only", Next: "Add --yes, or call it on a terminal.",
			}
		}
	}
	result, err := s.Request(ctx, req)

	switch {
	case f.render:
		a.stdout.Line(renderer(s.Config.Home).Render(s.Catalog(), result, err))
	case err != nil:
	case *f.json:
		err = a.stdout.RawJSON(result.Raw)
	default:
		err = a.printToolResult(result)
	}
	if err == nil && result.IsError {
		return a.toolFailed(tool, result, redactor)
	}
	return err
}

// printToolResult prints the content, or the structured content if that is all there is.
func (a *app) printToolResult(result messages.Result) error {
	blocks := content.OfTool(result.Raw)
	if structured := jsonrpc.Get(result.Raw, "structuredContent"); len(blocks) == 0 && structured != nil {
		return a.stdout.RawJSON(structured)
	}
	for _, block := range blocks {
		a.stdout.Line(block.String())
	}
	return nil
}

// toolFailed quotes the start of what the tool said, unless it is on the screen already.
func (a *app) toolFailed(tool string, result messages.Result, redactor *redact.Redactor) error {
	const quoted = 200
	said := ""
	if text := result.Text(); text != "" && !a.stdout.IsTerminal() {
		said = ": " + terminal.Clip(firstLine(redactor.String(text)), quoted)
	}
	return fmt.Errorf("server %q: %q: the tool reports an error%s", result.Server, tool, said)
}

// renderer saves media under the profile, if there is one.
func renderer(home string) model.Renderer {
	if home == "" {
		return model.Renderer{}
	}
	return model.Renderer{MediaDir: filepath.Join(home, "hermes-mcp", "cache", "media")}
}

// approver returns what decides whether an untrusted tool may run, or nil if nothing can.
func (a *app) approver(yes bool, redactor *redact.Redactor) func(context.Context, messages.Approval) (bool, error) {
	switch {
	case yes:
		return func(context.Context, messages.Approval) (bool, error) { return true, nil }
	case !a.prompter.Interactive():
		return nil
	}
	return func(ctx context.Context, ask messages.Approval) (bool, error) {
		a.notef("Server %q is untrusted, and its tool %q is not read-only.", ask.Tool.Server, ask.Tool.Original)
		a.stderr.Printf("  arguments: %s\n", printable.Line(string(redactor.JSON(ask.Arguments))))
		return a.prompter.Confirm(ctx, "Call it?"), nil
	}
}
