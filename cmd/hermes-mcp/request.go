package main

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/hermes-mcp/hermes-mcp/internal/cli/exit"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/params"
	"github.com/hermes-mcp/hermes-mcp/internal/cli/terminal"
	"github.com/hermes-mcp/hermes-mcp/internal/service/oneshot"
	"github.com/hermes-mcp/hermes-mcp/messages"
)

// runRequest makes a verb send one request to one server. send gets a session on
// that server, the name of the tool, prompt or resource, and its arguments.
func (a *app) runRequest(cmd *cobra.Command, method messages.Method, send func(ctx context.Context, s *oneshot.Session, name string, given params.Arguments) error) {
	flags := a.newTargetFlags(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		t, args, err := a.target(cmd, flags, args)
		if err != nil {
			return err
		}
		given, err := a.arguments(cmd, args[1:])
		if err != nil {
			return err
		}
		s, err := oneshot.Connect(cmd.Context(), t, method, args[0], a.sessionOptions())
		if err != nil {
			return err
		}
		defer s.End()
		// Ctrl-C at a form cancels the form too, and the server's reply to that can come first.
		return cmp.Or(send(cmd.Context(), s, args[0], given), cmd.Context().Err())
	}
}

func argsFlag(cmd *cobra.Command) {
	cmd.Flags().String("args", "", "the arguments as one `JSON` object; - reads stdin, and @FILE a file")
}

// arguments reads --args and the words that are laid over it.
func (a *app) arguments(cmd *cobra.Command, words []string) (params.Arguments, error) {
	var object []byte
	var err error
	switch flag := cmd.Flags().Lookup("args"); {
	case flag == nil || !flag.Changed:
	case flag.Value.String() == "-":
		object, err = terminal.ReadContext(cmd.Context(), func() ([]byte, error) { return io.ReadAll(a.stdin) })
	case strings.HasPrefix(flag.Value.String(), "@"):
		object, err = terminal.ReadContext(cmd.Context(), func() ([]byte, error) { return os.ReadFile(flag.Value.String()[1:]) })
	default:
		object = append([]byte{}, flag.Value.String()...)
	}
	if err != nil {
		return params.Arguments{}, exit.Usagef("--args: %w", err)
	}
	args, err := params.ParseArguments(object, words)
	return args, exit.AsUsage(err)
}

// encodeArguments returns the arguments as JSON, with the types of the parameters.
func (a *app) encodeArguments(args params.Arguments, name string, list []params.Param) (json.RawMessage, error) {
	for _, typo := range args.Typos(list) {
		a.warnf("%s", typo)
	}
	object, err := args.Object(list)
	if err != nil {
		return nil, exit.Usagef("%w\n  %s%s", err, name, params.Signature(list))
	}
	return object, nil
}
