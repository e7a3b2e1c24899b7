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
	"github.com/hermes-mcp/hermes-mcp/internal/util/printable"
	"github.com/hermes-mcp/hermes-mcp/internal/wire/jsonrpc"
	"github.com/hermes-mcp/hermes-mcp/messages"
	"github.com/hermes-mcp/hermes-mcp/model"
)

type callFlags struct {
	*targetFlags
	json        *bool
	render, yes bool
}

func (a *app) callCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "call SERVER TOOL [key=value | key:=json]...",
		Short: "Call a tool",
		Long: `Call a tool, and print its result.

key=value takes its type from the tool's schema, and a repeated key adds to an
array. key:=json is sent as it is. Both are laid over --args.`,
		Example: `  hermes-mcp call files read_text_file path=notes.txt head=10
  hermes-mcp call memory create_entities --args @entities.json
  hermes-mcp call echo message=hello -- npx -y @modelcontextprotocol/server-everything`,
		Args: serverAnd(true, "TOOL"),
	}
	f := &callFlags{targetFlags: a.newTargetFlags(cmd), json: jsonFlag(cmd)}
	argsFlag(cmd)
	cmd.Flags().BoolVar(&f.render, "render", false, "print the outcome as a model would be given it")
	cmd.Flags().BoolVarP(&f.yes, "yes", "y", false, "approve the call on an untrusted server")
	cmd.MarkFlagsMutuallyExclusive("json", "render")
	cmd.RunE = func(cmd *cobra.Command, args []string) error { return a.call(cmd, f, args) }
	return cmd
}

func (a *app) call(cmd *cobra.Command, f *callFlags, args []string) error {
	ctx := cmd.Context()
	t, args, err := a.target(cmd, f.targetFlags, args)
	if err != nil {
		return err
	}
	given, err := a.arguments(cmd, args[1:])
	if err != nil {
		return err
	}
	s, err := a.connect(ctx, t)
	if err != nil {
		return err
	}
	defer s.end()

	req := messages.Request{Name: args[0], Caller: messages.Caller{Approve: s.approver(f.yes)}}
	// For a tool that is not offered, the supervisor's refusal says why.
	tools := s.Catalog().Tools
	if i := slices.IndexFunc(tools, func(t messages.Tool) bool { return t.Original == req.Name }); i >= 0 {
		if req.Arguments, err = a.typed(given, req.Name, params.Of(tools[i].InputSchema)); err != nil {
			return err
		}
		if t.servers[0].Untrusted && !tools[i].ReadOnly && !f.yes && !a.prompter.Interactive() {
			return &messages.Error{
				Kind: messages.NeedsApproval, Server: tools[i].Server, Name: req.Name, RetrySafe: true,
				Cause: "the server is untrusted, and the tool is not read-only", Next: "Add --yes, or call it on a terminal.",
			}
		}
	}
	result, err := s.request(ctx, req)

	switch {
	case f.render:
		a.stdout.Line(s.renderer().Render(s.Catalog(), result, err))
	case err != nil:
	case *f.json:
		err = a.stdout.RawJSON(result.Raw)
	default:
		err = a.printToolResult(result)
	}
	if err == nil && result.IsError {
		return s.toolFailed(req.Name, result)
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
func (s *session) toolFailed(tool string, result messages.Result) error {
	const quoted = 200
	said := ""
	if text := result.Text(); text != "" && !s.app.stdout.IsTerminal() {
		said = ": " + terminal.Clip(firstLine(s.redactor(s.servers[0]).String(text)), quoted)
	}
	return fmt.Errorf("server %q: %q: the tool reports an error%s", result.Server, tool, said)
}

// renderer saves media under the profile, if there is one.
func (s *session) renderer() model.Renderer {
	if s.config.Home == "" {
		return model.Renderer{}
	}
	return model.Renderer{MediaDir: filepath.Join(s.config.Home, "hermes-mcp", "cache", "media")}
}

// approver returns what decides whether an untrusted tool may run, or nil if nothing can.
func (s *session) approver(yes bool) func(context.Context, messages.Approval) (bool, error) {
	a := s.app
	switch {
	case yes:
		return func(context.Context, messages.Approval) (bool, error) { return true, nil }
	case !a.prompter.Interactive():
		return nil
	}
	return func(ctx context.Context, ask messages.Approval) (bool, error) {
		a.notef("Server %q is untrusted, and its tool %q is not read-only.", ask.Tool.Server, ask.Tool.Original)
		a.stderr.Printf("  arguments: %s\n", printable.Line(string(s.redactor(s.servers[0]).JSON(ask.Arguments))))
		return a.prompter.Confirm(ctx, "Call it?"), nil
	}
}
